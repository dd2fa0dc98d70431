package gpu

// Where a test is played, and the memory that it is played with.

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cuda"
	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/device/standin"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene  = harness.Scene
	buffer = spindle.DeviceBuffer
)

const (
	kib = 1 << 10
	mib = 1 << 20

	chunk = 256 * kib
	// large is long enough to go by handle, and staged only just is not.
	large  = 4*mib + 3
	staged = 4*mib - 1
	// pool is what a node pins.
	pool = 16 * mib

	readWrite = spindle.AccessRead | spindle.AccessWrite
	// moment is how long a test watches for something that must not happen.
	moment = 15 * time.Millisecond

	tagKey spindle.Tag = 1 << 32

	noGPU = "there is no GPU"
)

var (
	errDriver = errors.New("the GPU has fallen off the bus")

	onShm = scene{Only: []string{"shm"}}
	apart = scene{Apart: true}
)

func tagged(tag spindle.Tag) spindle.Match { return spindle.Match{Tag: tag} }

func errorOf[T any](_ T, err error) error { return err }

// meter counts the bytes that Spindle asks a driver to copy.
type meter struct {
	device.Driver
	toHost, toDevice, moved atomic.Int64

	// Copies to the host do not end before stall is closed, once spared is used up.
	stall  chan struct{}
	spared int
}

// stalled is a copy that does not end before its channel is closed.
type stalled struct {
	device.Copy
	until <-chan struct{}
}

func (c stalled) Wait() error {
	<-c.until
	return c.Copy.Wait()
}

// stallAfter lets so many copies to the host end, and the rest after release.
func (s *side) stallAfter(n int) (release func()) {
	s.meter.stall, s.meter.spared = make(chan struct{}), n
	return func() { close(s.meter.stall) }
}

func (m *meter) ToHost(dst []byte, src uintptr) (device.Copy, error) {
	m.toHost.Add(int64(len(dst)))
	c, err := m.Driver.ToHost(dst, src)
	if m.spared--; m.stall != nil && m.spared < 0 {
		c = stalled{c, m.stall}
	}
	return c, err
}

func (m *meter) ToDevice(dst uintptr, src []byte) (device.Copy, error) {
	m.toDevice.Add(int64(len(src)))
	return m.Driver.ToDevice(dst, src)
}

func (m *meter) Move(dst, src uintptr, n int) (device.Copy, error) {
	m.moved.Add(int64(n))
	return m.Driver.Move(dst, src, n)
}

// copies is a reading of a meter.
type copies struct{ toHost, toDevice, moved int }

// side is a role with a GPU of its own: a stand-in, unless gpu is set.
type side struct {
	*harness.Side
	standIn *standin.Driver
	gpu     *cuda.Device
	meter   meter
	owned   []buffer
}

// play plays a scene on the stand-in and on a GPU.
func play(t *testing.T, sc scene, main, peer func(*side)) {
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) { playOnStandIn(t, sc, main, peer) })
	t.Run("cuda", func(t *testing.T) {
		gpu, err := cuda.Open(0)
		if err != nil {
			t.Skipf("%s: %v", noGPU, err)
		}
		run(t, sc, gpu, main, peer)
	})
}

// playOnStandIn is for a scene that makes the driver fail or stall.
func playOnStandIn(t *testing.T, sc scene, main, peer func(*side)) {
	t.Parallel()
	run(t, sc, nil, main, peer)
}

func run(t *testing.T, sc scene, gpu *cuda.Device, main, peer func(*side)) {
	sc.Run(t, role(gpu, main), role(gpu, peer))
}

// role checks that a closed node has left nothing pinned, mapped or under way.
func role(gpu *cuda.Device, f func(*side)) func(*harness.Side) {
	return func(h *harness.Side) {
		s := &side{Side: h, gpu: gpu}
		if gpu == nil {
			s.standIn = standin.New()
			s.meter.Driver = s.standIn
		}
		f(s)
		s.Wait()
		s.Sync("the end")
		_ = s.Node.Close() // a scene may have lost its peer
		for _, b := range s.owned {
			if gpu != nil {
				assert.NoError(s, gpu.Free(b))
			} else {
				assert.NoError(s, s.standIn.Free(b.Pointer()))
			}
		}
		if gpu == nil {
			assert.NoError(s, s.standIn.Close())
		}
	}
}

// alloc returns n bytes from inside a larger allocation, which are those of message id.
func (s *side) alloc(id, n int) buffer {
	const margin = 24
	var whole buffer
	if s.gpu != nil {
		var err error
		whole, err = s.gpu.Alloc(n + 2*margin)
		require.NoError(s, err)
		if s.meter.Driver == nil {
			s.meter.Driver = device.Buffer(whole).Driver()
		}
	} else {
		p, err := s.standIn.Alloc(n + 2*margin)
		require.NoError(s, err)
		whole = buffer(device.NewBuffer(s.standIn, p, n+2*margin))
	}
	s.owned = append(s.owned, whole)
	b := buffer(device.NewBuffer(&s.meter, whole.Pointer()+margin, n))
	s.fill(b, id)
	return b
}

func (s *side) unmetered(b buffer) buffer {
	return buffer(device.NewBuffer(s.meter.Driver, b.Pointer(), b.Len()))
}

func (s *side) fill(b buffer, id int) {
	switch {
	case b.Len() == 0:
	case s.gpu != nil:
		require.NoError(s, s.gpu.CopyToDevice(s.unmetered(b), harness.Payload(id, b.Len())))
	default:
		harness.Fill(s.read(b), id)
	}
}

func (s *side) read(b buffer) (data []byte) {
	var err error
	switch {
	case b.Len() == 0:
	case s.gpu != nil:
		data = make([]byte, b.Len())
		err = s.gpu.CopyToHost(data, s.unmetered(b))
	default:
		data, err = standin.Bytes(b.Pointer(), b.Len())
	}
	require.NoError(s, err)
	return data
}

func (s *side) requireHolds(b buffer, id int) {
	require.NoError(s, harness.Check(s.read(b), id), "message %d of %d bytes", id, b.Len())
}

// requireCopies checks what was copied since the last call.
func (s *side) requireCopies(want copies, args ...any) {
	m := &s.meter
	got := copies{int(m.toHost.Swap(0)), int(m.toDevice.Swap(0)), int(m.moved.Swap(0))}
	require.Equal(s, want, got, fmt.Sprint(args...))
}

func (s *side) shares() bool { return s.Plugin.Name == "shm" }

func (s *side) outcome(r *spindle.Request) error { return errorOf(r.Wait(s.Ctx)) }

func (s *side) briefly() context.Context {
	ctx, cancel := context.WithTimeout(s.Ctx, moment)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func (s *side) requirePending(r *spindle.Request) {
	require.ErrorIs(s, errorOf(r.Wait(s.briefly())), context.DeadlineExceeded, "the request should still be waiting")
}

// awaitCopy waits until a stand-in that is held has a copy under way.
func (s *side) awaitCopy() {
	s.Until("a copy to start", func() bool { return s.standIn.Stats().Copies != 0 })
}

func (s *side) sendDevice(id, n int) {
	require.NoError(s, s.Conn.SendDevice(s.Ctx, spindle.Tag(id), s.alloc(id, n)))
}

func (s *side) send(id, n int) {
	require.NoError(s, s.Conn.Send(s.Ctx, spindle.Tag(id), harness.Payload(id, n)))
}

// recv takes the next message, whatever its tag, into the host's memory.
func (s *side) recv(id, n int) {
	m, err := s.Conn.RecvMessage(s.Ctx, spindle.Match{Ignore: ^spindle.Tag(0)})
	require.NoError(s, err)
	require.Equal(s, [2]int{id, n}, [2]int{int(m.Tag), len(m.Data)})
	require.NoError(s, harness.Check(m.Data, id))
}

// post starts a receive into GPU memory, and tells the other side.
func (s *side) post(id, n int) (*spindle.Request, buffer) {
	b := s.alloc(0, n)
	r := s.Conn.PostRecvDevice(tagged(spindle.Tag(id)), b)
	s.Signal("posted")
	return r, b
}

func (s *side) recvDevice(id, n int) {
	r, b := s.post(id, n)
	require.NoError(s, s.outcome(r))
	s.requireHolds(b, id)
}

func (s *side) offer(w *spindle.Window, err error) *spindle.Window {
	require.NoError(s, err)
	require.NoError(s, s.Conn.Send(s.Ctx, tagKey, w.Key()))
	return w
}

func (s *side) attach() *spindle.RemoteWindow {
	m, err := s.Conn.RecvMessage(s.Ctx, tagged(tagKey))
	require.NoError(s, err)
	w, err := s.Conn.Attach(s.Ctx, m.Data)
	require.NoError(s, err)
	return w
}
