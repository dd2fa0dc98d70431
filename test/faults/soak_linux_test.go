package faults

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var soak = flag.Duration("soak", 4*time.Second, "how long connections come and go")

const (
	// episodePeriod keeps a long soak to about a tenth of a core. A short one goes
	// faster, to fit a cycle into each tenth.
	episodePeriod = 120 * time.Millisecond
	// killEvery is in cycles of episodes: a new process costs more than a cycle.
	killEvery = 3
	// passersBy is how many short-lived connections are open at once.
	passersBy = 4
	tenths    = 10
	fewest    = 4 // messages in an exchange
)

// soaker is one of the two long-lived nodes, which play every episode together.
type soaker struct {
	s         *side
	peer      string
	listener  *spindle.Listener
	theirs    string  // the other's address
	cutter    *cutter // on the main side; it carries lasting alone
	lasting   *stream // lives through the whole soak
	passing   streams // oldest first
	connected int
}

// episodes are played in turn. Each leaves as much open as it found.
var episodes = []struct {
	name string
	play func(*soaker)
}{
	{"closed by the listener", func(k *soaker) { k.closeInOrder(k.replace(), k.s.IsMain()) }},
	{"aborted by the dialler", func(k *soaker) { k.abort(k.replace(), !k.s.IsMain()) }},
	{"suspended", (*soaker).suspend},
	{"closed by the dialler", func(k *soaker) { k.closeInOrder(k.replace(), !k.s.IsMain()) }},
	{"cut and healed", (*soaker).heal},
	{"aborted by the listener", func(k *soaker) { k.abort(k.replace(), k.s.IsMain()) }},
	{"declared", (*soaker).declare},
}

func TestSoakKeepsMemoryAndDescriptorsFlat(t *testing.T) {
	scene{Apart: true, Unconnected: true, Quiet: true, Limit: *soak + 2*time.Minute, Tune: func(s *side, c *spindle.Config) {
		hush(s, c)
		if s.Index == 0 { // not a victim, whose death would be waited out
			// Word of an abort can be lost with the reset of its TCP socket. The
			// listener's side then learns of it only when this time is up.
			c.Reconnect = 20 * time.Second
		}
	}}.Run(t, leadSoak, func(s *side) {
		if s.Index != 0 {
			talkUntilKilled(s, dial(s, harness.Hear[string](s.Line, "address")))
		}
		k := newSoaker(s)
		var samples []usage
		for len(samples) < tenths {
			for harness.Hear[bool](s.Line, "another cycle") {
				k.cycle(func() {})
			}
			samples = append(samples, measure(s))
			s.Sync("measured")
		}
		k.judge(samples)
	})
}

func leadSoak(s *side) {
	k := newSoaker(s)
	defer k.cutter.close()
	pace := time.NewTicker(max(min(episodePeriod, *soak/time.Duration(tenths*len(episodes))), time.Millisecond))
	defer pace.Stop()
	var samples []usage
	began, cycles, killed := time.Now(), 0, 0
	for len(samples) < tenths {
		end := began.Add(*soak / tenths * time.Duration(len(samples)+1))
		for first := true; first || time.Now().Before(end); first = false {
			if cycles%killEvery == 0 {
				killed++
				k.kill(killed)
			}
			harness.Tell(s.Line, "another cycle", true)
			k.cycle(func() { <-pace.C })
			cycles++
		}
		harness.Tell(s.Line, "another cycle", false)
		samples = append(samples, measure(s))
		s.Sync("measured")
	}
	var names []string
	for _, e := range episodes {
		names = append(names, e.name)
	}
	s.Logf("%v: %d connections; %d killed peers; %d times each: %s", time.Since(began).Round(time.Second), k.connected+killed, killed, cycles, strings.Join(names, ", "))
	require.GreaterOrEqual(s, k.lasting.conn.Reconnects(), cycles)
	k.judge(samples)
}

// fillRegistry brings forward a growth that is no leak. Proto.Actor registers
// actors in 32,768 maps, each of which keeps about 300 bytes from its first use.
// Left alone, they would reach those 9 MiB only after some 100,000 connections.
func fillRegistry(s *side) {
	for _, maps := range s.Node.System().ProcessRegistry.LocalPIDs.LocalPIDs {
		for i := range 2 * len(maps) {
			name := string(rune(i)) // no actor's, and between them they reach every map
			maps.Set(name, nil)
			maps.Remove(name)
		}
	}
}

func newSoaker(s *side) *soaker {
	fillRegistry(s)
	k := &soaker{s: s, peer: harness.MainName, listener: listen(s, harness.Loopback)}
	harness.Tell(s.Line, "address", k.listener.Addr())
	k.theirs = harness.Hear[string](s.Line, "address")
	if s.IsMain() {
		k.peer, k.cutter = harness.PeerName(0), newCutter(s, k.listener.Addr())
		harness.Tell(s.Line, "cutter", k.cutter.addr())
		k.lasting = k.connect("")
	} else {
		k.lasting = k.connect(harness.Hear[string](s.Line, "cutter"))
	}
	for range passersBy {
		k.passing = append(k.passing, k.connect(k.theirs))
	}
	s.Sync("ready")
	return k
}

func (k *soaker) cycle(wait func()) {
	for _, e := range episodes {
		wait()
		k.s.Sync(e.name)
		e.play(k)
	}
	k.s.Sync("cycle")
}

// connect has the peer dial addr, and the main side accept.
func (k *soaker) connect(addr string) *stream {
	if k.s.IsMain() {
		return k.stream(accept(k.s, k.listener))
	}
	return k.stream(dial(k.s, addr))
}

func (k *soaker) stream(c *spindle.Conn) *stream {
	k.connected++
	return newStreamTo(k.s, c, k.peer, k.connected)
}

// replace makes a connection, and hands over the oldest to be ended.
func (k *soaker) replace() *stream {
	oldest, fresh := k.passing[0], k.connect(k.theirs)
	k.passing = append(slices.Delete(k.passing, 0, 1), fresh)
	fresh.exchange(fewest)
	return oldest
}

func (k *soaker) closeInOrder(st *stream, ours bool) {
	s := k.s
	st.exchange(fewest)
	if !ours {
		_, err := st.conn.Recv(s.Ctx, spindle.AnyTag, nil)
		require.ErrorIs(s, err, io.EOF)
	}
	require.NoError(s, st.conn.Close())
}

// abort leaves unread messages and posted receives behind at both ends.
func (k *soaker) abort(st *stream, ours bool) {
	s, c := k.s, st.conn
	posted := c.PostRecv(spindle.Match{Tag: endMark}, nil)
	for n := range fewest {
		require.NoError(s, c.Send(s.Ctx, spindle.Tag(n), st.out.message(n)))
	}
	s.Sync("sent")
	want := spindle.ErrPeerLost
	if ours {
		c.Abort()
		want = spindle.ErrClosed
	}
	_, err := posted.Wait(s.Ctx)
	require.ErrorIs(s, err, want)
	if !ours {
		require.ErrorIs(s, c.Close(), want)
	}
}

func (k *soaker) suspend() {
	s, c := k.s, k.lasting.conn
	k.lasting.startFew(fewest)
	if s.IsMain() {
		require.NoError(s, c.Suspend(s.Ctx))
		require.True(s, c.Suspended())
	}
	s.Sync("suspended")
	if !s.IsMain() {
		require.NoError(s, c.Resume(s.Ctx))
	}
	k.lasting.finish()
	k.lasting.exchange(fewest)
}

func (k *soaker) heal() {
	k.lasting.startFew(fewest)
	if k.s.IsMain() {
		cutAndHeal(k.s, k.cutter, k.lasting.conn, k.connected%2 == 0)
	}
	k.lasting.finish()
	k.lasting.exchange(fewest)
}

// declare has both sides make one connection at once, and drops another unmade.
func (k *soaker) declare() {
	s := k.s
	unmade, err := s.Node.Declare(fmt.Sprint("absent", k.connected), "")
	require.NoError(s, err)
	c, err := s.Node.Declare(k.peer, k.theirs)
	require.NoError(s, err)
	s.Sync("both declared")
	k.closeInOrder(k.stream(c), s.IsMain())
	require.NoError(s, unmade.Close())
}

func (k *soaker) kill(index int) {
	s := k.s
	victim := s.Spawn(index)
	harness.Tell(victim.Line, "address", k.listener.Addr())
	st := newStream(s, accept(s, k.listener))
	st.start(gentle)
	victim.Await("talking")
	victim.Kill()
	st.awaitLoss()
}

// gauges are what must stay flat, each with the growth that is taken for noise.
// None of that depends on the length of the run, so a longer one finds a smaller leak.
var gauges = []struct {
	name  string
	read  func(usage) int
	noise int
}{
	{"live heap KiB", func(u usage) int { return u.Heap / kib }, 2 * 1024}, // buffers are kept for reuse
	{"live objects", func(u usage) int { return u.Objects }, 1000},
	{"resident KiB", func(u usage) int { return (u.Private + u.Shared) / kib }, 8 * 1024},
	{"descriptors", func(u usage) int { return u.Descriptors }, 1},
	{"goroutines", func(u usage) int { return u.Goroutines }, 1},
	{"segments", func(u usage) int { return u.Segments }, 0},
	{"mappings", func(u usage) int { return u.Mappings }, 32}, // each new thread may add some
}

// judge prints the samples, and compares the last three with the three after the
// warm-up. A sample can catch something on its way out, but a leak raises them all.
func (k *soaker) judge(samples []usage) {
	s := k.s
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "tenth\t")
	for i := range samples {
		fmt.Fprintf(table, "%d\t", i+1)
	}
	for _, g := range gauges {
		var values []int
		fmt.Fprintf(table, "\n%s\t", g.name)
		for _, u := range samples {
			values = append(values, g.read(u))
			fmt.Fprintf(table, "%d\t", g.read(u))
		}
		if harness.Race && strings.HasPrefix(g.name, "resident") {
			continue // most of it is the detector's
		}
		assert.LessOrEqual(s, slices.Min(values[tenths-3:]), slices.Max(values[1:4])+g.noise, "%s grew: %v", g.name, values)
	}
	fmt.Fprintln(table)
	require.NoError(s, table.Flush())
	s.Logf("used %v of CPU; the lasting connection carried %v\n%s", s.CPUTime().Round(time.Millisecond), k.lasting, &text)
	k.lasting.exchange(fewest)
	for _, st := range append(k.passing, k.lasting) {
		k.closeInOrder(st, s.IsMain())
	}
	s.Sync("closed")
}
