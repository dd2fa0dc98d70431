package security

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

const (
	// dialVariable makes the test binary the other user's process.
	dialVariable = "SECURITY_TEST_DIAL"
	otherUser    = 54321
)

func abstractAddress() string { return "unix:@spindle-test-" + rand.Text() }

// dialAsOtherUser returns what the process said of its Dial, and its pid.
func dialAsOtherUser(t *testing.T, addr, key string) (outcome string, pid int) {
	cmd := exec.CommandContext(within(t), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = "/", []string{dialVariable + "=" + addr, "SPINDLE_KEY=" + key}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: otherUser, Gid: otherUser}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	outcome, _, _ = strings.Cut(string(out), "\n")
	return outcome, cmd.Process.Pid
}

func playOtherUser(t *testing.T, addr string) {
	conn, err := open(t, spindle.Config{Key: os.Getenv("SPINDLE_KEY")}).Dial(within(t), addr)
	if err != nil {
		fmt.Println("unauthorized:", errors.Is(err, spindle.ErrUnauthorized), err)
		return
	}
	fmt.Println("connected over", conn.Plugin())
	require.NoError(t, conn.Send(within(t), 1, nil))
}

func TestAnAbstractSocketAdmitsAnotherUserOnlyWithAKey(t *testing.T) {
	if addr := os.Getenv(dialVariable); addr != "" {
		playOtherUser(t, addr)
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	bare := open(t, spindle.Config{})
	l := bare.listen(abstractAddress())
	open(t, spindle.Config{}).connect(l.Addr(), l)
	outcome, _ := dialAsOtherUser(t, l.Addr(), "")
	assert.Contains(t, outcome, "unauthorized: true")
	assert.Contains(t, outcome, "only the same user")
	lines := bare.warnings()
	require.Len(t, lines, 1)
	assert.Contains(t, lines[0], fmt.Sprint("uid ", otherUser))

	l = open(t, spindle.Config{Key: key}).listen(abstractAddress())
	outcome, pid := dialAsOtherUser(t, l.Addr(), key)
	assert.Equal(t, "connected over shm", outcome)
	conn, err := l.Accept(within(t))
	require.NoError(t, err)
	id := conn.PeerIdentity()
	assert.Equal(t, []int{otherUser, otherUser, pid}, []int{id.UID, id.GID, id.PID})
}
