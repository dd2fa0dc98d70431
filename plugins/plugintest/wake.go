package plugintest

import (
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// armIdle arms a link that has no frame coming. A few refusals are allowed, for
// a link that has yet to clear away an old wake-up.
func (e *end) armIdle() {
	e.rig.Helper()
	for range 100 {
		e.requireEmpty()
		if e.arm(false) {
			return
		}
	}
	e.rig.Fatal("an idle link refuses to be armed")
}

// wakeWith sends a small item to an armed link, which must wake and deliver it.
func (r *rig) wakeWith(from, to *end, it item) {
	r.Helper()
	require.NoError(r, from.complete(from.sender(it)))
	require.NoError(r, to.await())
	require.NoError(r, to.complete(to.receiver(it)))
}

func wakesForFrame(r *rig) {
	a := newAuthor(10)
	r.eachWay(func(from, to *end) {
		for range 5 {
			for _, it := range []item{a.frame(0), a.frame(1000), a.bulk(1000)} {
				to.armIdle()
				r.wakeWith(from, to, it)

				to.armIdle()
				to.link.Disarm()
				r.transfer(from, to, it)
			}
		}
	})
}

func armSeesWaitingFrame(r *rig) {
	a := newAuthor(11)
	r.eachWay(func(from, to *end) {
		for range 10 {
			script := append(a.frames(4, 256), a.bulk(100), a.frame(0))
			require.NoError(r, from.complete(from.sender(script...)))
			// Later frames may by now be in the link's own buffer, where no
			// descriptor shows them.
			for _, it := range script {
				require.NoError(r, to.sleep(false))
				require.NoError(r, to.complete(to.receiver(it)))
			}
		}
	})
}

// dither spends a short, random time, to move one goroutine against another.
func (a author) dither() {
	var busy atomic.Int32
	for range a.size(4096) {
		busy.Add(1)
	}
}

// In a ping-pong every wake-up is needed: no later frame makes up for it.
func raceForFrames(r *rig) {
	a, b := r.started()
	script := newAuthor(12).frames(2000, 512)
	play := func(e *end, serves int) func() error {
		jitter := newAuthor(uint64(serves))
		idle := func() error {
			// Polling for a while brings Arm close to the peer's Send.
			if jitter.dither(); jitter.IntN(4) > 0 {
				return nil
			}
			return e.sleep(false)
		}
		return func() (err error) {
			for i := 0; i < len(script) && err == nil; i++ {
				if i%2 == serves {
					jitter.dither()
					err = e.complete(e.sender(script[i]))
				} else {
					err = r.drive(idle, e.receiver(script[i]))
				}
			}
			return err
		}
	}
	r.together(play(a, 0), play(b, 1))
}

func raceForRoom(r *rig) {
	a, jitter := newAuthor(13), newAuthor(14)
	from, to := r.started()
	kinds := []func() item{
		func() item { return a.frame(2000) },
		func() item { return a.frame(30000) },
		func() item { return a.frame(plugins.MaxFrame) },
		func() item { return a.bulk(500000) },
	}
	for round := range 32 {
		s := from.stall(kinds[round%len(kinds)])
		recv := to.receiver(s.script...)
		receive := func() error { return to.complete(recv) }
		if a.IntN(2) == 0 {
			receive = func() error { return r.drive(spin, recv) }
		}
		armed := a.IntN(4) == 0 && from.arm(true)
		r.together(receive, func() error {
			if armed {
				if err := from.await(); err != nil {
					return err
				}
			}
			jitter.dither()
			return from.complete(s)
		})
	}

	script := append(a.frames(5000, 4096), a.mixed(200)...)
	r.together(
		func() error { return from.complete(from.sender(script...)) },
		func() error { return to.complete(to.receiver(script...)) },
	)

	// A link that waits for room still wakes for a frame.
	from.stall(kinds[1])
	it := a.frame(8)
	r.together(
		func() error { return r.drive(func() error { return from.sleep(true) }, from.receiver(it)) },
		func() error { return to.complete(to.sender(it)) },
	)
}
