package plugintest

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

func (r *rig) transfer(from, to *end, script ...item) {
	r.Helper()
	r.poll(from.sender(script...), to.receiver(script...))
	to.requireEmpty()
}

func everySize(r *rig) {
	a := newAuthor(1)
	script := []item{{}, {header: plugins.Header{Op: math.MaxUint32, Arg: math.MaxUint64}}}
	for size := range 300 {
		script = append(script, a.frame(size))
	}
	for power := 512; power <= plugins.MaxFrame; power *= 2 {
		// A link's own header shifts its thresholds by some multiple of 8.
		for _, delta := range []int{-64, -33, -32, -25, -24, -17, -16, -15, -8, -1, 0, 1} {
			script = append(script, a.frame(min(power+delta, plugins.MaxFrame)))
		}
	}
	from, to := r.started()
	r.transfer(from, to, script...)
	for _, it := range script {
		r.transfer(to, from, it)
	}
}

func manyWraps(r *rig) {
	a := newAuthor(2)
	from, to := r.started()
	r.transfer(from, to, a.frames(20000, 256)...)
	r.transfer(from, to, a.frames(3000, 16<<10)...)
	r.transfer(from, to, a.frames(1000, plugins.MaxFrame)...)
}

func bulkAmongFrames(r *rig) {
	a := newAuthor(3)
	r.eachWay(func(from, to *end) {
		r.transfer(from, to, append(a.mixed(200), a.bulk(1), a.bulk(maxBulk), a.frame(0))...)
	})
}

// A link that is not a Filler must keep the same headers apart through Recv.
func fillKeepsToItsHeader(r *rig) {
	from, to := r.started()
	a := newAuthor(4)
	script := append(a.mixed(200), a.bulk(maxBulk))
	// Neighbours that differ in only one field of the header.
	it := a.bulk(70000)
	for range 4 {
		it.header.Op++
		script = append(script, it)
		it.header.Arg += 1 << 40
		script = append(script, it)
	}
	r.poll(from.sender(script...), to.receiver(script...).filling(func() int { return 1 + a.size(maxFill) }))
	to.requireEmpty()
}

func bothHalves(r *rig) {
	a, b := r.started()
	var jobs []func() error
	for seed, way := range [][2]*end{{a, b}, {b, a}} {
		author := newAuthor(uint64(seed))
		script := append(author.frames(3000, 1024), author.mixed(200)...)
		for _, t := range []task{
			way[0].sender(script...),
			way[1].receiver(script...).filling(func() int { return 1 + author.size(maxFill) }),
		} {
			jobs = append(jobs, func() error { return r.drive(spin, t) })
		}
	}
	r.together(jobs...)
	a.requireEmpty()
	b.requireEmpty()
}

func sentAndHeld(r *rig) {
	a := newAuthor(5)
	from, to := r.started()
	require.True(r, from.link.Flush(), "Flush with nothing held")
	for burst := 1; burst <= 40; burst++ {
		script := a.frames(burst, 64)
		// Nothing comes between these calls, so that a link sees a burst.
		s := from.sender(script...)
		for _, it := range script {
			result := from.link.Send(it.header, it.data)
			if result == plugins.Full {
				break
			}
			s.next, s.held = s.next+1, result == plugins.Held
		}
		r.poll(s, to.receiver(script...))
		require.True(r, from.link.Flush(), "Flush after everything has arrived")
		to.requireEmpty()
	}
}

func fullHasNoEffect(r *rig) {
	a := newAuthor(6)
	from, to := r.started()
	for _, size := range []int{200, 5000, plugins.MaxFrame} {
		s := from.stall(func() item { return a.frame(size) })
		taken := s.script[:s.next]
		// What is refused is never offered again, so it must not arrive.
		for _, it := range a.mixed(50) {
			if !it.bulk && from.link.Send(it.header, it.data) != plugins.Full {
				taken = append(taken, it)
			} else if it.bulk {
				if it.data = it.data[:from.link.SendBulk(it.header, it.data)]; len(it.data) > 0 {
					taken = append(taken, it)
				}
			}
		}
		flush := from.sender()
		flush.held = true
		r.poll(flush, to.receiver(taken...))
		to.requireEmpty()
		r.transfer(from, to, a.frame(size))
	}
}

func frameStaysValid(r *rig) {
	a := newAuthor(7)
	for _, size := range []int{24, 3000, 100000} {
		from, to := r.started()
		first := a.frame(size)
		peek := &peeker{link: to.link}
		r.poll(from.sender(first), peek)

		rest := from.stall(func() item { return a.frame(max(size, 1000)) })
		reply := a.frame(100)
		r.poll(to.sender(reply), from.receiver(reply))
		require.Equal(r, first.header, peek.frame.Header)
		require.True(r, bytes.Equal(first.data, peek.frame.Data), "later traffic changed a frame of %d bytes", size)
		r.poll(rest, to.receiver(rest.script...))
	}
}

// peeker receives one frame and keeps it.
type peeker struct {
	link  plugins.Link
	frame *plugins.Frame
}

func (p *peeker) done() bool     { return p.frame != nil }
func (p *peeker) String() string { return "receiving one frame" }

func (p *peeker) step() (ok bool, err error) {
	p.frame, err = p.link.Recv()
	return p.frame != nil, err
}

func trimLosesNothing(r *rig) {
	from, to := r.started()
	trim := func(ends ...*end) {
		for _, e := range ends {
			if trimmer, ok := e.link.(plugins.Trimmer); ok {
				trimmer.Trim()
			}
		}
	}
	a := newAuthor(8)
	for range 5 {
		trim(from, to, from, to)
		r.transfer(from, to, a.mixed(20)...)
	}

	// No messages flow while the receiver is stalled, either.
	s := from.stall(func() item { return a.frame(40000) })
	trim(from, to)
	recv := to.receiver(s.script...)
	_, err := recv.step()
	require.NoError(r, err)
	trim(from, to)
	r.poll(s, recv)

	// One side cannot know that the other is about to send.
	script := a.mixed(100)
	r.together(
		func() error { return r.drive(spin, from.sender(script...)) },
		func() error {
			return r.drive(func() error {
				trim(to)
				return spin()
			}, to.receiver(script...))
		},
	)

	to.armIdle()
	trim(from, to)
	r.wakeWith(from, to, a.frame(8))
}

func noAllocations(r *rig) {
	a := newAuthor(9)
	from, to := r.started()
	script := append(a.frames(16, 64), a.frame(0), a.frame(4096), a.frame(64<<10), a.bulk(300000))
	s, recv := from.sender(script...), to.receiver(script...).filling(func() int { return 100000 })
	tasks := []task{s, recv}
	var err error
	round := func() {
		if s.next, recv.next = 0, 0; err == nil {
			err = r.drive(spin, tasks...)
		}
	}
	for range 10 {
		round()
	}
	allocations := testing.AllocsPerRun(30, round)
	require.NoError(r, err)
	if r.security != nil && from.taken {
		// crypto/tls allocates for each record that it reads, but polling must not.
		allocations = testing.AllocsPerRun(1000, func() { _, err = to.link.Recv() })
		require.NoError(r, err)
	}
	require.Zero(r, allocations, "allocations per %d items", len(script))
}
