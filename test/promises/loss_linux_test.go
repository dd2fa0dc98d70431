package promises

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestKillLeavesNothingBehindButASocketFile(t *testing.T) {
	scene{Apart: true, Unconnected: true, Config: noTimeout}.Run(t, func(s *side) {
		before := s.Holdings()
		abstract := ""
		var conns []*spindle.Conn
		for _, addr := range harness.Hear[[]string](s.Line, "addresses") {
			c, err := s.Node.Dial(s.Ctx, addr)
			require.NoError(s, err)
			ping(s, c, 8)
			conns = append(conns, c)
			if strings.HasPrefix(addr, "unix:@") {
				abstract = strings.TrimPrefix(addr, "unix:")
			}
		}

		// Shared memory that has a name, in /dev/shm or elsewhere, would outlive the peer.
		// The queues of an RDMA device go with the descriptor.
		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", s.Peers[0].PID()))
		require.NoError(s, err)
		for line := range strings.Lines(string(maps)) {
			if permissions := strings.Fields(line)[1]; strings.HasSuffix(permissions, "s") {
				assert.Regexp(s, `\(deleted\)\n|/dev/infiniband/`, line)
			}
		}

		s.Peers[0].Kill()
		for _, c := range conns {
			assert.ErrorIs(s, recvError(s, c), spindle.ErrPeerLost)
		}
		s.Until("our half of each link to go", func() bool {
			return !slices.ContainsFunc(harness.Added(before, s.Holdings()), func(held string) bool {
				return strings.Contains(held, "socket:") || strings.Contains(held, "/memfd:")
			})
		})
		files, err := filepath.Glob(filepath.Join(os.TempDir(), "*"))
		require.NoError(s, err)
		assert.Equal(s, []string{filepath.Join(os.TempDir(), "socket")}, files)
		again, err := net.Listen("unix", abstract)
		require.NoError(s, err, "the abstract name is free again")
		again.Close()
	}, func(s *side) {
		var addrs []string
		for _, addr := range []string{
			harness.Loopback, "unix:" + filepath.Join(os.TempDir(), "socket"), "unix:@" + os.TempDir(),
		} {
			listener := listen(s, s.Node, addr)
			addrs = append(addrs, listener.Addr())
			s.Go(func() {
				c, err := listener.Accept(s.Ctx)
				require.NoError(s, err)
				pong(s, c, 8)
			})
		}
		harness.Tell(s.Line, "addresses", addrs)
		s.AwaitKill()
	})
}
