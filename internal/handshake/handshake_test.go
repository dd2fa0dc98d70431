package handshake

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type idleLink struct {
	plugins.Link
	closed bool
}

func (l *idleLink) Close() error {
	l.closed = true
	return nil
}

// plugin gives an idleLink unless connect fails.
func plugin(name string, connect func(plugins.Session) error) Plugin {
	return Plugin{Offer{Name: name}, func(_ context.Context, s plugins.Session) (plugins.Link, error) {
		if err := connect(s); err != nil {
			return nil, err
		}
		return &idleLink{}, nil
	}}
}

func agree(plugins.Session) error { return nil }

func socketPair(t *testing.T) (dialer, listener *net.UnixConn) {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		sock, err := net.FileConn(file)
		require.NoError(t, err)
		file.Close()
		t.Cleanup(func() { sock.Close() })
		ends[i] = sock.(*net.UnixConn)
	}
	return ends[0], ends[1]
}

// both runs side on each end of a socket. The dialler's result comes first.
func both(t *testing.T, side func(sock net.Conn, dialer bool) (Result, error)) (results [2]Result) {
	t.Helper()
	a, b := socketPair(t)
	var failures [2]error
	var wg sync.WaitGroup
	for i, sock := range []net.Conn{a, b} {
		wg.Go(func() {
			if results[i], failures[i] = side(sock, i == 0); failures[i] != nil {
				sock.Close()
			}
		})
	}
	wg.Wait()
	require.NoError(t, errors.Join(failures[:]...))
	return results
}

func TestNothingIsReadPastTheLastByte(t *testing.T) {
	local := Local{Name: "n", Plugins: []Plugin{plugin("a", agree)}}
	both(t, func(sock net.Conn, dialer bool) (Result, error) {
		result, err := Run(t.Context(), sock, dialer, local)
		if err != nil {
			return result, err
		}
		buf := []byte("frames")
		_, err = sock.Write(buf)
		assert.NoError(t, err)
		_, err = io.ReadFull(sock, buf)
		assert.Equal(t, "frames", string(buf))
		return result, err
	})
}

func TestNegotiationRunsAgainOnTheSameSocket(t *testing.T) {
	results := both(t, func(sock net.Conn, dialer bool) (Result, error) {
		var worn error
		local := Local{Plugins: []Plugin{plugin("a", func(plugins.Session) error { return worn }), plugin("b", agree)}}
		first, err := Run(t.Context(), sock, dialer, local)
		if err != nil {
			return first, err
		}
		assert.Equal(t, "a", first.Plugin)
		worn = errors.New("worn out")
		return Negotiate(t.Context(), sock, dialer, local, first.Peer)
	})
	for _, r := range results {
		assert.Equal(t, "b", r.Plugin)
		assert.Equal(t, []PassedOver{{"a", "failed here: worn out"}}, r.PassedOver)
	}
}

func TestFilesReachTheirNoteAndUnreadOnesAreClosed(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	local := Local{Plugins: []Plugin{plugin("a", func(s plugins.Session) error {
		if s.Dialer() {
			defer w.Close()
			return errors.Join(s.Send([]byte("bare")), s.Send(nil, w), s.Send([]byte("unread"), w, w, w, w))
		}
		note, files, err := s.Recv()
		assert.NoError(t, err)
		assert.Equal(t, "bare", string(note))
		assert.Empty(t, files)
		if _, files, err = s.Recv(); assert.Len(t, files, 1) {
			defer files[0].Close()
			_, err = files[0].WriteString("through")
		}
		return err
	})}}
	both(t, func(sock net.Conn, dialer bool) (Result, error) { return Run(t.Context(), sock, dialer, local) })

	// The pipe ends only when every copy of its writing end is closed.
	require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, "through", string(got))
}

func TestFilesOutsideANoteAreClosed(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	a, b := socketPair(t)
	require.NoError(t, withDescriptors([]*os.File{w, w}, nil, func(fds []int) {
		for _, part := range [][]byte{[]byte(goodPreamble), frame(kindHello, []byte(`{}`))} {
			require.NoError(t, newStream(a, true).write(part, fds))
		}
	}))
	w.Close()
	_, err = Run(t.Context(), b, false, Local{})
	require.ErrorContains(t, err, "no plugin in common")
	require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(r)
	require.NoError(t, err)
}

func TestAPluginsMisuseOfItsSessionFailsOnlyThatCall(t *testing.T) {
	gone, err := os.Open(os.DevNull)
	require.NoError(t, err)
	gone.Close()
	results := both(t, func(sock net.Conn, dialer bool) (Result, error) {
		var kept plugins.Session
		result, err := Run(t.Context(), sock, dialer, Local{Plugins: []Plugin{plugin("a", func(s plugins.Session) error {
			kept = s
			assert.ErrorContains(t, s.Send(make([]byte, plugins.MaxNote+1)), "limit")
			assert.ErrorContains(t, s.Send(nil, make([]*os.File, plugins.MaxFiles+1)...), "limit")
			assert.ErrorIs(t, s.Send(nil, gone), errFilesRefused)
			if !s.Dialer() {
				_, _, err := s.Recv()
				assert.ErrorIs(t, err, errNoMoreNotes)
			}
			return nil
		})}})
		assert.ErrorIs(t, kept.Send(nil), errSessionOver)
		return result, err
	})
	assert.Equal(t, "a", results[0].Plugin)
}

const goodPreamble = magic + "\x01\x00\x01\x00\x00\x00\x00\x00"

// script is what a dialler sends, and what the listener's error then says.
type script struct {
	input []byte
	want  string
}

func scripts() []script {
	start := func(messages ...[]byte) []byte { return append([]byte(goodPreamble), slices.Concat(messages...)...) }
	hello := func(body string) []byte { return frame(kindHello, []byte(body)) }
	good := hello(`{"name":"d","later":[1],"plugins":[{"name":"a"},{"name":"b"}]}`)
	note := frame(kindNote, []byte("note"))
	say := func(body string) []byte { return frame(kindVerdict, []byte(body)) }
	return []script{
		{start(good, note, say(`{"plugin":"a"}`)), ""},
		{start(good, say(`{"plugin":"a","error":"no"}`), note, say(`{"plugin":"b"}`)), ""},
		{nil, ErrProbe.Error()},
		{[]byte("GET /\r\n"), `not a Spindle node: it began with "GET /\r\n"`},
		{[]byte("SPIN"), "hung up"},
		{[]byte(magic + "\x02\x00\x09\x00\x00\x00\x00\x00"), "ours: 1 to 1; theirs: 2 to 9"},
		{[]byte(magic + "\x01\x00\x09\x00\x03\x00\x00\x00"), "security mode"},
		{[]byte(magic + "\x01\x00\x01\x00\x01\x00\x00\x00"), "the peer has a key, and this node has neither"},
		{start([]byte("\xff\xff\xff\xff\x01")), "the limit is 65536"},
		{start(note), "type 3 came in place of type 1"},
		{start(hello(`{"name":`)), "malformed"},
		{start(hello(`{"name":"` + strings.Repeat("x", 256) + `"}`)), "more than 255 bytes"},
		{start(hello(`{"want":"\u001b[2J"}`)), `looking for "\x1b[2J"`},
		{start(hello(`{"plugins":[{"name":"a\n"}]}`)), `"a\n" is no name`},
		{start(hello(`{"plugins":[{"name":"a"},{"name":"a"}]}`)), "twice"},
		{start(hello(`{"plugins":[{"name":"a","unusable":"x\ny"}]}`)), `unusable at the peer: "x\ny"`},
		{start(good, say(`{"plugin":"b"}`)), `tried "b" in place of a`},
		{start(good, []byte("\x01\x40\x00\x00\x03")), "the limit is 16384"},
		{start(good, slices.Repeat(note, maxNotes+1)), "more than 1024 notes"},
		{start(good, say(`{"plugin":"a","error":"`+strings.Repeat("x", 9000)+`"}`), say(`{"plugin":"b","error":"no"}`)), `x..."`},
	}
}

// scriptedConn reads its script, and takes whatever is written.
type scriptedConn struct {
	net.Conn
	script io.Reader
}

func (c scriptedConn) Read(buf []byte) (int, error) { return c.script.Read(buf) }
func (scriptedConn) Write(buf []byte) (int, error)  { return len(buf), nil }

// listenTo also checks what holds for any input: no link is leaked, and the
// error is short and plain text.
func listenTo(t *testing.T, input []byte) error {
	t.Helper()
	var links []*idleLink
	connect := func(_ context.Context, s plugins.Session) (plugins.Link, error) {
		if _, _, err := s.Recv(); err != nil {
			return nil, err
		}
		links = append(links, &idleLink{})
		return links[len(links)-1], nil
	}
	result, err := Run(t.Context(), scriptedConn{script: strings.NewReader(string(input))}, false,
		Local{Name: "l", Plugins: []Plugin{{Offer{Name: "a"}, connect}, {Offer{Name: "b"}, connect}}})
	require.Equal(t, err == nil, result.Link != nil)
	for _, link := range links {
		require.Equal(t, result.Link != plugins.Link(link), link.closed)
	}
	if err != nil {
		require.NotErrorIs(t, err, io.EOF)
		require.Less(t, len(err.Error()), 8<<10)
		require.False(t, strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }), "%q", err)
	}
	return err
}

func TestABadDiallerGetsAnErrorThatNamesTheCause(t *testing.T) {
	for _, s := range scripts() {
		if err := listenTo(t, s.input); s.want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, s.want)
		}
	}
}

func FuzzListener(f *testing.F) {
	for _, s := range scripts() {
		f.Add(s.input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		_ = listenTo(t, input) // any verdict will do
	})
}
