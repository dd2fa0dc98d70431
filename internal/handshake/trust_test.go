package handshake

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/plugins"
)

func keyed(t testing.TB) *secure.Config {
	c, err := secure.New("a key of sufficient length", nil)
	require.NoError(t, err)
	return c
}

// The notes all wait in the socket before the first is read.
func TestFilesStayWithTheirNoteUnderTLS(t *testing.T) {
	file, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer file.Close()
	counts := []int{0, 1, 0, 4, 2, 0}
	sent := make(chan struct{}, 1)
	local := Local{Security: keyed(t), Plugins: []Plugin{plugin("a", func(s plugins.Session) (err error) {
		if s.Dialer() {
			for i, n := range counts {
				err = errors.Join(err, s.Send(make([]byte, i%2*plugins.MaxNote/4), []*os.File{file, file, file, file}[:n]...))
			}
			sent <- struct{}{}
			return err
		}
		<-sent
		for _, n := range counts {
			_, files, err := s.Recv()
			assert.NoError(t, err)
			assert.Len(t, files, n)
			local.CloseFiles(files)
		}
		return nil
	})}}
	both(t, func(sock net.Conn, dialer bool) (Result, error) {
		first, err := Run(t.Context(), sock, dialer, local)
		if err != nil {
			return first, err
		}
		assert.True(t, first.Identity.SharedKey)
		assert.True(t, first.Identity.OurUser())
		return Negotiate(t.Context(), first.Socket, dialer, local, first.Peer)
	})
}

func TestFilesThatTheKernelRefusesLeaveTLSInStep(t *testing.T) {
	local := Local{Security: keyed(t), Plugins: []Plugin{plugin("a", func(s plugins.Session) error {
		const notOpen = 1 << 30
		assert.ErrorIs(t, s.(*session).stream.write(frame(kindNote, nil), []int{notOpen}), errFilesRefused)
		_, files, err := s.Recv()
		assert.Empty(t, files)
		return err
	})}}
	both(t, func(sock net.Conn, dialer bool) (Result, error) { return Run(t.Context(), sock, dialer, local) })
}

func TestAPeerOfUnknownUserIsNotOurs(t *testing.T) {
	for _, dialer := range []bool{true, false} {
		sock := scriptedConn{script: strings.NewReader(goodPreamble)}
		_, err := Run(t.Context(), sock, dialer, Local{SameUser: true})
		assert.ErrorIs(t, err, errs.ErrUnauthorized)
	}
}

const keyedPreamble = magic + "\x01\x00\x01\x00\x01\x00\x00\x00"

// A redial gives up on ErrUnauthorized, so a cut must not look like it.
func TestASocketThatEndsWithinTLSIsNotUnauthorized(t *testing.T) {
	for _, dialer := range []bool{true, false} {
		for _, rest := range []string{"", "\x16\x03", "\x16\x03\x03\x01\x00abc"} {
			sock := scriptedConn{script: strings.NewReader(keyedPreamble + rest)}
			_, err := Run(t.Context(), sock, dialer, Local{Security: keyed(t)})
			assert.ErrorContains(t, err, "hung up")
			assert.NotErrorIs(t, err, errs.ErrUnauthorized)
		}
	}
}

func FuzzNoScriptPassesAKey(f *testing.F) {
	for _, s := range scripts() {
		f.Add([]byte(strings.Replace(string(s.input), goodPreamble, keyedPreamble, 1)), false)
	}
	f.Add([]byte(keyedPreamble+"\x15\x03\x03\x00\x02\x02\x2a"), true)
	f.Add([]byte(keyedPreamble+"\x16\x03\x03\x00\x04\x01\x00\x00\x00"), false)
	security := keyed(f)
	f.Fuzz(func(t *testing.T, input []byte, dialer bool) {
		_, err := Run(t.Context(), scriptedConn{script: strings.NewReader(string(input))}, dialer, Local{
			Security: security,
			Progress: func(proven bool) { assert.False(t, proven) },
		})
		require.Error(t, err)
		require.False(t, strings.ContainsFunc(fmt.Sprint(err), func(r rune) bool { return r < ' ' }), "%q", err)
	})
}
