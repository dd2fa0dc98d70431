package matching

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const modelSources = 3

// wants is the model's own statement of Pattern.Matches.
func wants(p Pattern, src Source, tag uint64) bool {
	if p.Source != AnySource && p.Source != src {
		return false
	}
	return p.Tag|p.Ignore == tag|p.Ignore
}

// traffic makes up the tags and patterns of one run. Bursts come from a drawn
// seed, since drawing each of their thousands of values would be slow.
type traffic struct {
	*rand.Rand
	tagBits, shift int
	ignores        []uint64
}

func drawTraffic(t *rapid.T) *traffic {
	g := &traffic{
		Rand:    rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
		tagBits: rapid.SampledFrom([]int{2, 6, 10, 14}).Draw(t, "tag bits"),
		shift:   rapid.SampledFrom([]int{0, 3, 28, 50}).Draw(t, "shift"),
		ignores: []uint64{0},
	}
	for range rapid.SampledFrom([]int{0, 2, maxViews, 3 * maxClasses}).Draw(t, "masks") {
		g.ignores = append(g.ignores, g.Uint64()&g.Uint64()&g.Uint64())
	}
	if rapid.Bool().Draw(t, "any tag") {
		g.ignores = append(g.ignores, ^uint64(0))
	}
	return g
}

func (g *traffic) source() Source { return Source(1 + g.IntN(modelSources)) }
func (g *traffic) tag() uint64    { return g.Uint64N(1<<g.tagBits) << g.shift }

// patternFor returns a pattern that matches, with noise in its ignored bits.
func (g *traffic) patternFor(src Source, tag uint64) Pattern {
	if g.IntN(3) == 0 {
		src = AnySource
	}
	ignore := g.ignores[g.IntN(len(g.ignores))]
	return Pattern{Source: src, Tag: tag ^ g.Uint64()&ignore, Ignore: ignore}
}

// burst repeats step a drawn number of times, at most enough to cross keptSlots.
func burst(step func(*rapid.T)) func(*rapid.T) {
	return func(t *rapid.T) {
		for range rapid.SampledFrom([]int{1, 2, shallow, 30, 100, keptSlots}).Draw(t, "times") {
			step(t)
		}
	}
}

// takeAny removes a random element, if there is one.
func takeAny[E any](g *traffic, list *[]*E) *E {
	if len(*list) == 0 {
		return nil
	}
	i := g.IntN(len(*list))
	e := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return e
}

// checkIndex holds what no search shows: that an index leaks no slot or entry.
func checkIndex[T any](t require.TestingT, q *queue[T]) {
	filed := 0
	for e := q.head; e != nil && e.slot != unfiled; e = e.next {
		filed++
	}
	if q.index == nil {
		require.Zero(t, filed)
		return
	}
	held := 0
	for _, e := range q.index.entries {
		if e != nil {
			held++
		}
	}
	require.Equal(t, filed, held)
	require.Equal(t, filed, int(q.index.issued)-len(q.index.free))
	require.LessOrEqual(t, len(q.index.entries), max(keptSlots, shrinkRatio*q.len))
}

type modelMessage struct {
	Message[*modelMessage]
	src Source
	tag uint64
}

func TestUnexpectedAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawTraffic(t)
		var u Unexpected[*modelMessage]
		var list, idle []*modelMessage

		find := func(t *rapid.T) int {
			p := g.patternFor(g.source(), g.tag())
			if len(list) > 0 && g.IntN(2) == 0 {
				m := list[g.IntN(len(list))]
				p = g.patternFor(m.src, m.tag)
			}
			i := slices.IndexFunc(list, func(m *modelMessage) bool { return wants(p, m.src, m.tag) })
			if i < 0 {
				require.Nil(t, u.Find(p))
			} else {
				require.Same(t, &list[i].Message, u.Find(p))
			}
			return i
		}
		remove := func(i int) {
			u.Remove(&list[i].Message)
			idle = append(idle, list[i])
			list = slices.Delete(list, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": burst(func(*rapid.T) {
				m := takeAny(g, &idle)
				if m == nil {
					m = new(modelMessage)
					m.Value = m
				}
				m.src, m.tag = g.source(), g.tag()
				u.Add(&m.Message, m.src, m.tag)
				list = append(list, m)
			}),
			"probe": burst(func(t *rapid.T) { find(t) }),
			"match": burst(func(t *rapid.T) {
				if i := find(t); i >= 0 {
					remove(i)
				}
			}),
			"remove": burst(func(*rapid.T) {
				if len(list) > 0 {
					remove(g.IntN(len(list)))
				}
			}),
			"": func(t *rapid.T) {
				require.Equal(t, len(list), u.Len())
				var bySource [modelSources + 1][]*modelMessage
				for i, m := range list {
					bySource[m.src] = append(bySource[m.src], m)
					require.True(t, m.Queued() && m.Source() == m.src && m.Tag() == m.tag)
					require.True(t, i == 0 || list[i-1].Before(&m.Message) && !m.Before(&list[i-1].Message))
				}
				for src, want := range bySource {
					require.True(t, slices.Equal(want, u.OfSource(Source(src))), "source %d", src)
				}
				require.False(t, slices.ContainsFunc(idle, (*modelMessage).Queued))
				checkIndex(t, &u.q)
			},
		})
	})
}

type modelReceive struct {
	Receive[*modelReceive]
	want Pattern
	rank int
}

func TestPostedAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawTraffic(t)
		var p Posted[*modelReceive]
		var list, idle []*modelReceive
		ranks := 0

		fresh := func() *modelReceive {
			r := new(modelReceive)
			if len(idle) > 0 && g.IntN(2) == 0 {
				r = takeAny(g, &idle)
			}
			ranks++
			r.Value, r.want, r.rank = r, g.patternFor(g.source(), g.tag()), ranks
			return r
		}
		find := func(t *rapid.T) int {
			src, tag := g.source(), g.tag()
			if len(list) > 0 && g.IntN(2) == 0 {
				tag = list[g.IntN(len(list))].want.Tag
			}
			i := slices.IndexFunc(list, func(r *modelReceive) bool { return wants(r.want, src, tag) })
			if i < 0 {
				require.Nil(t, p.Find(src, tag))
			} else {
				require.Same(t, &list[i].Receive, p.Find(src, tag))
			}
			return i
		}
		remove := func(i int) {
			p.Remove(&list[i].Receive)
			idle = append(idle, list[i])
			list = slices.Delete(list, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": burst(func(*rapid.T) {
				r := fresh()
				p.Add(&r.Receive, r.want)
				list = append(list, r)
			}),
			"stamp": burst(func(*rapid.T) {
				r := fresh()
				p.Stamp(&r.Receive, r.want)
				idle = append(idle, r)
			}),
			"restore": burst(func(*rapid.T) {
				if r := takeAny(g, &idle); r != nil {
					p.Restore(&r.Receive)
					i, _ := slices.BinarySearchFunc(list, r, func(a, b *modelReceive) int { return a.rank - b.rank })
					list = slices.Insert(list, i, r)
				}
			}),
			"find": burst(func(t *rapid.T) { find(t) }),
			"match": burst(func(t *rapid.T) {
				if i := find(t); i >= 0 {
					remove(i)
				}
			}),
			"cancel": burst(func(*rapid.T) {
				if len(list) > 0 {
					remove(g.IntN(len(list)))
				}
			}),
			"": func(t *rapid.T) {
				require.Equal(t, len(list), p.Len())
				var bySource [modelSources + 1][]*modelReceive
				for _, r := range list {
					bySource[r.want.Source] = append(bySource[r.want.Source], r)
					require.True(t, r.Queued() && r.Pattern() == r.want)
				}
				for src, want := range bySource {
					require.True(t, slices.Equal(want, p.OfSource(Source(src))), "source %d", src)
				}
				require.False(t, slices.ContainsFunc(idle, (*modelReceive).Queued))
				checkIndex(t, &p.q)
			},
		})
	})
}

func TestRemovingAnUnqueuedEntryDoesNothing(t *testing.T) {
	var u Unexpected[int]
	var m [2]Message[int]
	u.Add(&m[0], 1, 7)
	u.Remove(&m[1])
	assert.Equal(t, 1, u.Len())
	assert.Same(t, &m[0], u.Find(Pattern{Tag: 7}))

	var p Posted[int]
	var r [2]Receive[int]
	p.Add(&r[0], Pattern{Tag: 7})
	p.Stamp(&r[1], Pattern{Tag: 7})
	p.Remove(&r[1])
	assert.Equal(t, 1, p.Len())
	assert.Same(t, &r[0], p.Find(1, 7))
}

func TestQueueingAnEntryTwicePanicsAndLeavesTheQueueWhole(t *testing.T) {
	var u Unexpected[int]
	var m Message[int]
	u.Add(&m, 1, 7)
	assert.Panics(t, func() { u.Add(&m, 1, 8) })
	assert.Same(t, &m, u.Find(Pattern{Tag: 7}))

	var p Posted[int]
	var r Receive[int]
	p.Add(&r, Pattern{Tag: 7})
	assert.Panics(t, func() { p.Add(&r, Pattern{Tag: 8}) })
	assert.Panics(t, func() { p.Stamp(&r, Pattern{Tag: 8}) })
	assert.Panics(t, func() { p.Restore(&r) })
	assert.Equal(t, 1, p.Len())
	assert.Same(t, &r, p.Find(1, 7))
}
