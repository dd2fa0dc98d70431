package compat

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/wire"
)

const dialler, listener = "dialler", "listener"

// A unit is a preamble, a message of the handshake, or a frame, as it was on the socket.
type unit struct {
	From  string `json:"from"`
	What  string `json:"what"`
	Bytes []byte `json:"bytes"`
}

const headerBytes = 16

func frameOf(kind wire.Kind) string { return fmt.Sprint("frame ", uint8(kind)) }

// splitter cuts what one side sends into units, as docs/handshake.md and docs/wire.md say.
type splitter struct {
	socket          io.Reader
	from            string
	greeted, linked bool
}

func (s *splitter) next() (u unit, err error) {
	u.From = s.from
	read := func(n uint32) {
		start := len(u.Bytes)
		u.Bytes = append(u.Bytes, make([]byte, n)...)
		if err == nil {
			_, err = io.ReadFull(s.socket, u.Bytes[start:])
		}
	}
	switch {
	case !s.greeted:
		read(16)
		u.What, s.greeted = "preamble", true
	case !s.linked:
		const verdict, welcome = 4, 5
		read(5)
		read(binary.LittleEndian.Uint32(u.Bytes))
		u.What = fmt.Sprint("message ", u.Bytes[4])
		s.linked = u.Bytes[4] == welcome || s.from == dialler && u.Bytes[4] == verdict
	default:
		const bulk, padded = 1 << 31, 1 << 30
		read(headerBytes)
		length := binary.LittleEndian.Uint32(u.Bytes)
		if length&padded != 0 {
			read(48)
		}
		read(length &^ (bulk | padded))
		u.What = frameOf(wire.Kind(u.Bytes[4]))
	}
	return u, err
}

func listenRaw(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// background runs f until the test's other cleanups have released it.
func background(t *testing.T) func(f func()) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	return running.Go
}

// recordConnection runs both programs through a relay, which notes each unit before it passes
// it on. So whatever a unit answers comes before it.
func recordConnection(t *testing.T, path string) {
	var mu sync.Mutex
	var units []unit
	pass := func(from string, in, out net.Conn) {
		defer out.Close()
		for s := (splitter{socket: in, from: from}); ; {
			u, err := s.next()
			if err != nil {
				return
			}
			mu.Lock()
			units = append(units, u)
			mu.Unlock()
			_, _ = out.Write(u.Bytes) // the programs notice a loss
		}
	}
	require.True(t, t.Run("record", func(t *testing.T) {
		start, relay := background(t), listenRaw(t)
		playListener(t, func(addr string) {
			start(func() { t.Run(dialler, func(t *testing.T) { playDialler(t, relay.Addr().String()) }) })
			near, err := relay.Accept()
			require.NoError(t, err)
			far, err := net.Dial("tcp", addr)
			require.NoError(t, err)
			start(func() { pass(dialler, near, far) })
			start(func() { pass(listener, far, near) })
		})
	}))
	writeLines(t, path, units)
}

// replay stands in for the recorded side, and holds the live one to what its like had sent.
func replay(socket net.Conn, units []unit, live string) error {
	defer socket.Close()
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	// When these are sent is each release's own business.
	free := []string{frameOf(wire.Credit), frameOf(wire.Need), frameOf(wire.Refund), frameOf(wire.Heartbeat)}
	s, unread := splitter{socket: socket, from: live}, map[string][]unit{}
	var key []byte // of the live listener's window, which is random
	for i, u := range units {
		if u.From != live {
			if u.What == frameOf(wire.Attach) {
				u.Bytes = slices.Concat(u.Bytes[:headerBytes+1], key[1:])
			}
			if _, err := socket.Write(u.Bytes); err != nil {
				return fmt.Errorf("line %d: sending %s: %w", i+1, u.What, err)
			}
			continue
		}
		if slices.Contains(free, u.What) {
			continue
		}
		for len(unread[u.What]) == 0 {
			next, err := s.next()
			if err != nil {
				return fmt.Errorf("line %d: waiting for the %s's %s: %w", i+1, live, u.What, err)
			}
			unread[next.What] = append(unread[next.What], next)
		}
		got := unread[u.What][0].Bytes
		unread[u.What] = unread[u.What][1:]
		switch {
		case !slices.ContainsFunc(samples, func(s sample) bool { return frameOf(s.kind) == u.What }):
			// The handshake has random ids, and may gain fields and versions.
		case u.What == frameOf(wire.Eager) && binary.LittleEndian.Uint64(u.Bytes[8:]) == uint64(tagKey) && len(got) == len(u.Bytes):
			key = got[headerBytes:]
		case !slices.Equal(got, u.Bytes):
			return fmt.Errorf("line %d: the %s's %s was %.64x, and is now %.64x", i+1, live, u.What, u.Bytes, got)
		}
	}
	_, _ = io.Copy(io.Discard, socket) // closing with unread bytes would reset the connection
	return nil
}

func TestANodeHoldsEitherEndOfEachReleasesConnection(t *testing.T) {
	eachRelease(t, "connection.jsonl", recordConnection, func(t *testing.T, path string) {
		units := readLines[unit](t, path)
		t.Run("as the listener", func(t *testing.T) {
			start := background(t)
			playListener(t, func(addr string) {
				socket, err := net.Dial("tcp", addr)
				require.NoError(t, err)
				start(func() { assert.NoError(t, replay(socket, units, listener)) })
			})
		})
		t.Run("as the dialler", func(t *testing.T) {
			start, recorded := background(t), listenRaw(t)
			start(func() {
				if socket, err := recorded.Accept(); assert.NoError(t, err) {
					assert.NoError(t, replay(socket, units, dialler))
				}
			})
			playDialler(t, recorded.Addr().String())
		})
	})
}
