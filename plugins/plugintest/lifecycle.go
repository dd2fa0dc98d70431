package plugintest

import (
	"io"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

func sentBeforeStart(r *rig) {
	a := newAuthor(20)
	for first := range 2 {
		var ends [2]*end
		ends[0], ends[1] = r.unstarted()
		from, to := ends[first], ends[1-first]
		from.start()
		from.requireEmpty()
		script := append(a.frames(20, 256), a.mixed(20)...)
		s := from.sender(script...)
		_, err := advance(s)
		require.NoError(r, err)
		to.start()
		r.together(
			func() error { return from.complete(s) },
			func() error { return to.complete(to.receiver(script...)) },
		)
	}
}

// requireBroken asserts that Recv fails with no frame before, and for good.
func (e *end) requireBroken() {
	r := e.rig
	r.Helper()
	for deadline := time.Now().Add(r.patience); ; {
		f, err := e.link.Recv()
		require.Nil(r, f, "a frame that was not sent")
		if err != nil {
			break
		}
		require.True(r, time.Now().Before(deadline), "Recv does not fail after the peer's Close")
		require.NoError(r, e.sleep(false), "after the peer's Close")
	}
	for range 3 {
		f, err := e.link.Recv()
		require.Error(r, err, "an error from Recv is final")
		require.Nil(r, f)
	}
	require.NoError(r, e.sleep(false), "Recv has an error to return")
}

func flushedOutlivesClose(r *rig) {
	a := newAuthor(21)
	r.eachWay(func(from, to *end) {
		script := append(a.mixed(30), a.frames(20, 256)...)
		s, recv := from.sender(script...), to.receiver(script...)
		// The receiver takes no more than the sender needs to finish.
		require.NoError(r, r.drive(func() (err error) {
			if recv.done() {
				to.requireEmpty()
			} else {
				_, err = recv.step()
			}
			return err
		}, s))
		from.close()
		require.NoError(r, to.complete(recv))
		to.requireBroken()
	})
}

func closeWakesPeer(r *rig) {
	r.eachWay(func(from, to *end) {
		to.armIdle()
		from.close()
		require.NoError(r, to.await())
		to.requireBroken()
	})
}

func closeWakesStalledPeer(r *rig) {
	a := newAuthor(22)
	r.eachWay(func(from, to *end) {
		from.stall(func() item { return a.frame(30000) })
		armed := from.arm(true)
		to.close()
		if armed {
			require.NoError(r, from.await())
		}
		from.requireBroken()
	})
}

func sendOnBrokenLink(r *rig) {
	a := newAuthor(23)
	r.eachWay(func(from, to *end) {
		last := a.frame(100)
		r.poll(to.sender(last))
		to.close()
		for _, it := range a.frames(50, plugins.MaxFrame) {
			from.link.Send(it.header, it.data)
			from.link.SendBulk(it.header, noise()[:1+len(it.data)])
			from.link.Flush()
		}
		require.NoError(r, from.complete(from.receiver(last)), "a frame that arrived before the link broke")
		from.requireBroken()
	})
}

// The end reports a late call of its Waker when the test ends.
func quietAfterClose(r *rig) {
	it := newAuthor(24).frame(8)
	r.eachWay(func(from, to *end) {
		to.armIdle()
		to.close()
		from.link.Send(it.header, it.data)
		from.link.Flush()
		from.close()
	})
}

func closeWithoutStart(r *rig) {
	a, b := r.unstarted()
	a.close()
	b.close()
	// The handshake would now go on to the next plugin.
	const note = "next"
	for _, way := range [][2]*end{{a, b}, {b, a}} {
		require.NoError(r, way[1].conn.SetReadDeadline(time.Now().Add(r.patience)))
		_, err := io.WriteString(way[0].conn, note)
		require.NoError(r, err)
		got := make([]byte, len(note))
		_, err = io.ReadFull(way[1].conn, got)
		require.NoError(r, err)
		require.Equal(r, note, string(got))
	}
}

func closeFailsStartedPeer(r *rig) {
	for first := range 2 {
		var ends [2]*end
		ends[0], ends[1] = r.unstarted()
		started, quitter := ends[first], ends[1-first]
		started.start()
		quitter.close()
		quitter.conn.Close()
		started.requireBroken()
	}
}
