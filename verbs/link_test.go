package verbs

import (
	"context"
	"encoding/binary"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const linkPatience = 20 * time.Second

// sleeper is the Waker of a link whose test waits on the channel itself.
type sleeper struct{ plugins.Waker }

func (sleeper) Watch(int, bool) error { return nil }

func startedLinks(t *testing.T, p plugin) (a, b *link) {
	needDevice(t)
	x, y := plugintest.Pair(t, p, plugintest.Options{})
	for _, l := range []plugins.Link{x, y} {
		l.Start(sleeper{})
		t.Cleanup(func() { assert.NoError(t, l.Close()) })
	}
	return x.(*link), y.(*link)
}

func wokenWithin(t *testing.T, l *link, d time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(l.q.cq.FD()), Events: unix.POLLIN}}, int(d.Milliseconds()))
		if err != unix.EINTR {
			require.NoError(t, err)
			return n > 0
		}
	}
}

// sleepUntil sleeps on the link until done says so.
func sleepUntil(t *testing.T, l *link, done func() bool) {
	for deadline := time.Now().Add(linkPatience); !done(); {
		require.True(t, time.Now().Before(deadline), "the link makes no progress")
		// Arm takes in completions itself, which may be what done waits for.
		if l.Arm(false) {
			require.True(t, done() || wokenWithin(t, l, linkPatience), "the link is not woken")
		}
	}
}

func failureOf(t *testing.T, l *link) (err error) {
	sleepUntil(t, l, func() bool {
		_, err = l.Recv()
		return err != nil
	})
	return err
}

func TestAnIdleLinkIsNotWoken(t *testing.T) {
	a, b := startedLinks(t, plugin{})
	require.Equal(t, plugins.Sent, a.Send(plugins.Header{}, []byte("one")))
	sleepUntil(t, b, func() bool {
		_, err := b.Recv()
		require.NoError(t, err)
		return b.in.tail > 0 && b.q.answered == 1
	})
	require.True(t, a.Arm(false))
	require.True(t, b.Arm(false))
	require.False(t, wokenWithin(t, a, 100*time.Millisecond))
	require.False(t, wokenWithin(t, b, 0))
}

func TestASenderLearnsThatThePeerHasDied(t *testing.T) {
	a, b := startedLinks(t, plugin{})
	require.NoError(t, b.stop(), "what the kernel does for a process that ends")
	a.Send(plugins.Header{}, nil)
	require.ErrorContains(t, failureOf(t, a), "the peer's card does not answer")
}

func TestABadSignalEndsTheLink(t *testing.T) {
	for want, value := range map[string]uint32{"more credit": bellCredit<<24 | 1, "unknown signal": 9 << 24} {
		a, b := startedLinks(t, plugin{})
		a.q.post(ibv.Request{Op: ibv.OpSendImm, Immediate: value})
		require.ErrorContains(t, failureOf(t, b), want)
	}
}

// Here Post's own check of the token is satisfied, so the card must refuse.
func TestTheCardKeepsAPeerToWhatWasRegistered(t *testing.T) {
	for name, claim := range map[string]func(owner *link, mem []byte) token{
		"a right": func(owner *link, mem []byte) token {
			return tokenOf(t, owner, mem, plugins.MayRead)
		},
		"more bytes": func(owner *link, mem []byte) token {
			return tokenOf(t, owner, mem[:4], plugins.MayWrite)
		},
		"our own memory": func(owner *link, _ []byte) token { return token{start: owner.local.Remote()} },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startedLinks(t, plugin{})
			mem := make([]byte, 8)
			wrong := claim(b, mem)
			wrong.rights, wrong.size = plugins.MayWrite, 8
			require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Write, Token: wrong.encode(), Local: []byte("stranger")}))
			require.ErrorContains(t, failureOf(t, a), "refused access")
			require.Zero(t, a.Completed())
			require.Zero(t, binary.LittleEndian.Uint64(mem))
			require.Zero(t, binary.LittleEndian.Uint64(b.out.ring))
		})
	}
}

func tokenOf(t *testing.T, l *link, mem []byte, rights plugins.Rights) token {
	r, err := l.Register(mem, rights)
	require.NoError(t, err)
	parsed, err := parseToken(r.Token())
	require.NoError(t, err)
	return parsed
}

func TestAtomicsAreOfferedOnlyIfTheyAreTheProcessorsToo(t *testing.T) {
	for _, p := range []plugin{{}, {anyAtomics: true}} {
		a, _ := startedLinks(t, p)
		device := a.transport.device
		offered := tokenOf(t, a, make([]byte, 8), plugins.MayAtomic).rights == plugins.MayAtomic
		require.Equal(t, device.GlobalAtomics || p.anyAtomics && device.Atomics, offered)
	}
}

func TestPagesThatAreOnlyReadableCanBeSent(t *testing.T) {
	a, b := startedLinks(t, plugin{})
	const size = 2 * maxBounceBytes
	pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(pages)) }()
	pages[size-1] = 42
	require.NoError(t, unix.Mprotect(pages, unix.PROT_READ))

	written, read := make([]byte, size), make([]byte, size)
	require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Write, Token: tokenOf(t, b, written, plugins.MayWrite).encode(), Local: pages}))
	require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Read, Token: tokenOf(t, b, pages, plugins.MayRead).encode(), Local: read}))
	sleepUntil(t, a, func() bool { return a.Completed() == 2 })
	b.Halt()
	require.Equal(t, []byte{42, 42}, []byte{written[size-1], read[size-1]})
}

// scriptedSession answers with its notes, whatever it is sent.
type scriptedSession struct {
	plugins.Session
	notes [][]byte
}

func (*scriptedSession) Send([]byte, ...*os.File) error { return nil }

func (s *scriptedSession) Recv() (note []byte, _ []*os.File, _ error) {
	note, s.notes = s.notes[0], s.notes[1:]
	return note, nil, nil
}

func TestConnectDeclinesAPortThatItCannotReach(t *testing.T) {
	needDevice(t)
	opened, err := plugin{}.Open(plugins.Env{Logger: zerolog.Nop()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, opened.Close()) }()
	// A queue pair that is never connected drops all packets.
	deaf, err := opened.(*transport).newLink()
	require.NoError(t, err)
	defer func() { assert.NoError(t, deaf.release()) }()

	ctx, cancel := context.WithTimeout(t.Context(), linkPatience)
	defer cancel()
	_, err = opened.Connect(ctx, &scriptedSession{notes: [][]byte{deaf.offer().encode(), {noteConnected}}})
	require.ErrorContains(t, err, "does not reach the peer's")
	require.ErrorContains(t, err, "set the options device, port and gid")
	require.NoError(t, ctx.Err())
}
