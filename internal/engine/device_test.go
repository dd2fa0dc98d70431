package engine

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/device/standin"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// onStandIn returns n bytes of a new stand-in's, which must be left in order.
func onStandIn(t *testing.T, n int) (*standin.Driver, device.Buffer) {
	d := standin.New()
	p, err := d.Alloc(n)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(d.Free(p), d.Close())) })
	return d, device.NewBuffer(d, p, n)
}

// patientLink says nothing after its script, and does not hang up.
type patientLink struct{ scriptedLink }

func (l *patientLink) Recv() (*plugins.Frame, error) {
	f, _ := l.scriptedLink.Recv()
	return f, nil
}

func TestAnOlderPeerLosesTheConnectionWhenAMessageBreaksOff(t *testing.T) {
	const n = 2 * aheadChunks * chunkBytes
	d, b := onStandIn(t, n)
	failure := errors.New("the GPU has failed")
	d.Fail(standin.End, aheadChunks+1, failure)
	pull := frame(wire.Pull, 0, wire.FirstCount+1, wire.AppendLength(nil, n))
	pull.Op |= wire.Op(0, wire.ToDevice, 0)
	link := &patientLink{scriptedLink{frames: []plugins.Frame{pull}}}
	var r *Request
	require.ErrorIs(t, play(t, link, func(c *Conn) []*Request {
		c.Extend()
		r = c.Lane().PostSendDevice(1, b)
		return []*Request{r}
	}), failure)
	require.ErrorIs(t, r.err, failure)
	require.Equal(t, wire.Data, link.lastBulk)
	require.Less(t, link.highest, wire.Share)
}

// watchedLink calls before ahead of each Recv, with the number of frames left.
type watchedLink struct {
	scriptedLink
	before func(left int)
}

func (l *watchedLink) Recv() (*plugins.Frame, error) {
	l.before(len(l.frames))
	return l.scriptedLink.Recv()
}

func TestAnOlderPeersPutIsOnTheGPUBeforeItsNextFrameIsRead(t *testing.T) {
	_, b := onStandIn(t, 64)
	mem, err := standin.Bytes(b.Pointer(), b.Len())
	require.NoError(t, err)
	var seen []byte
	link := &watchedLink{before: func(left int) {
		if left == 1 {
			seen = slices.Clone(mem)
		}
	}}
	require.ErrorContains(t, play(t, link, func(c *Conn) []*Request {
		c.Extend()
		w, err := c.e.ExposeDevice(b, plugins.MayWrite)
		require.NoError(t, err)
		link.frames = []plugins.Frame{frame(wire.Attach, 0, 0, w.Key()), frame(wire.Put, 0, 0, ones(64)), frame(wire.Eager, 0, 1, nil)}
		return nil
	}), "exited")
	require.Equal(t, ones(64), seen)
}

func TestAViolationOfSharingEndsTheConnectionAndNamesTheCause(t *testing.T) {
	type frames = []plugins.Frame
	share := func(n int, handle []byte) plugins.Frame {
		return frame(wire.Share, 0, 7, wire.Shared{Length: n, Domain: "d", Handle: handle}.Append(nil))
	}
	large, whole := announce(1, 7, minShareBytes), share(minShareBytes, ones(8))
	for _, c := range []struct {
		cause  string
		script frames
	}{
		{"GPU memory of 3 bytes", frames{frame(wire.Share, 0, 7, ones(3))}},
		{"a handle of 0", frames{large, share(minShareBytes, nil)}},
		{"not in progress", frames{whole}},
		{"shared out of turn", frames{announce(2, 7, minShareBytes), whole}},
		{"shared out of turn", frames{large, share(minShareBytes+1, ones(8))}},
		{"shared out of turn", frames{large, whole, whole}},
		{"withdrawn after it had begun", frames{large, whole, frame(wire.Withdraw, 0, 7, nil)}},
		{"concluded out of turn", frames{large, frame(wire.Conclude, 0, 7, nil)}},
		{"concluded out of turn", frames{large, whole, frame(wire.Conclude, 0, 7, nil)}},
		{"an answer to no share", frames{frame(wire.Copied, 0, 7, nil)}},
	} {
		_, b := onStandIn(t, minShareBytes)
		require.ErrorContains(t, play(t, &ableLink{scriptedLink: scriptedLink{frames: c.script}}, func(c *Conn) []*Request {
			c.Extend()
			c.AllowDevices(true)
			return []*Request{c.main.space.PostRecvDevice(c.main, Match{Tag: 1}, b)}
		}), c.cause)
	}
}

func TestOnlyTheSameUserOnALinkThatPassesFilesGetsHandles(t *testing.T) {
	require.True(t, (&Conn{passer: &ableLink{}, gpu: deviceTraffic{known: true, sameUser: true}}).mayShare())
	require.False(t, (&Conn{passer: &ableLink{}, gpu: deviceTraffic{known: true}}).mayShare())
	require.False(t, (&Conn{gpu: deviceTraffic{known: true, sameUser: true}}).mayShare())
}

func TestOnlyTheSameUsersHandleOfAWindowIsTaken(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a window's gate is shared memory, which needs Linux")
	}
	attached := wire.Attached{
		Size: 64, Rights: uint8(plugins.MayWrite), OnDevice: true, Route: wire.ByHandle, File: 1,
		Token: wire.Shared{Length: 64, Domain: "d", Handle: ones(8)}.Append(nil),
	}
	for _, sameUser := range []bool{true, false} {
		require.ErrorContains(t, play(t, &scriptedLink{}, func(c *Conn) []*Request {
			c.AllowDevices(sameUser)
			c.e.lock()
			defer c.e.unlock()
			c.passer = &ableLink{}
			w := &RemoteWindow{c: c}
			require.NoError(t, w.acceptAttached(attached.Append(nil)))
			require.Equal(t, sameUser, w.device != nil)
			w.dropRoute()
			c.passer = nil
			return nil
		}), "exited")
	}
}

// It takes the race detector to see a failure.
func TestCancelLeavesARequestAloneOnceItHasCompleted(t *testing.T) {
	require.ErrorContains(t, play(t, &scriptedLink{}, func(c *Conn) []*Request {
		r := c.main.space.PostRecv(c.main, Match{Tag: 1}, nil)
		done, released := r.Done(), make(chan struct{})
		go func() {
			<-done
			r.Release()
			close(released)
		}()
		require.True(t, r.Cancel())
		<-released
		return nil
	}), "exited")
}
