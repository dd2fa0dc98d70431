package inspect

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/snapshot"
)

// Snapshot describes the node. It disturbs the program for a moment: blocked calls are woken.
func (n *Node) Snapshot() snapshot.Process {
	census := n.Engine.Census(true)
	p := n.describe(census)
	for _, w := range census.Waiters {
		p.Calls = append(p.Calls, n.call(w))
	}
	addGoroutines(&p, dumpGoroutines())
	p.State = stateOf(p.Calls)
	return p
}

// maxOtherCalls bounds those without waits. The census bounds the rest.
const maxOtherCalls = 256

// addGoroutines says where the engine's calls were made, and what the other goroutines do.
func addGoroutines(p *snapshot.Process, d dump) {
	callOf := make(map[uint64]int, len(p.Calls))
	for i, c := range p.Calls {
		callOf[c.Goroutine] = i
	}
	others, returned := 0, map[uint64]bool{}
	for _, g := range d.goroutines {
		i, listed := callOf[g.id]
		if listed && g.awaiting {
			c := &p.Calls[i]
			c.Function, c.Source, c.Background = g.function, g.source, !g.program
			if g.inside {
				continue // else it runs a handler meanwhile
			}
		} else if listed {
			returned[g.id] = true
		}
		switch {
		case !g.program, !g.inside && g.inert():
		case !g.inside || !g.parked() || g.awaiting || g.looking:
			if p.Free++; g.awaiting && g.inside && !listed {
				p.Elsewhere++
			}
		case others == maxOtherCalls:
			p.CallsCut++
		default:
			others++
			p.Calls = append(p.Calls, snapshot.Call{Goroutine: g.id, Function: g.function, Source: g.source, Blocked: g.waited})
		}
	}
	p.Calls = slices.DeleteFunc(p.Calls, func(c snapshot.Call) bool { return len(c.Waits) != 0 && returned[c.Goroutine] })
	slices.SortStableFunc(p.Calls, func(a, b snapshot.Call) int { return cmp.Compare(b.Blocked, a.Blocked) })
	p.GoroutinesCut = d.cut
}

// Gauges is a Snapshot without calls and state, which disturbs nobody.
func (n *Node) Gauges() snapshot.Process { return n.describe(n.Engine.Census(false)) }

func (n *Node) describe(c engine.Census) snapshot.Process {
	host, _ := os.Hostname() // without one it stays empty
	p := snapshot.Process{
		Version: snapshot.Version, Taken: time.Now(), Name: n.Settings.Name, ID: n.ID, Host: host, PID: os.Getpid(),
		World: n.World().Group, Rank: n.World().Rank, CallsCut: c.WaitersCut, UnreceivedCut: c.UnreceivedCut,
		Posted: c.Posted, Handlers: c.Handlers, Budget: c.Budget, BudgetUsed: c.BudgetUsed, Trace: n.traceDir,
		MessagesSent: c.MessagesSent, BytesSent: c.BytesSent, MessagesReceived: c.MessagesReceived, BytesReceived: c.BytesReceived,
	}
	if len(os.Args) != 0 {
		p.Program = filepath.Base(os.Args[0])
	}
	for _, u := range c.Unreceived {
		m := snapshot.Messages{Place: place(u.Space), From: n.peer(u.Peer, u.Space.Labels()), Tag: u.Tag, Size: u.Len, Count: u.Count}
		if describe := u.Space.Labels().Describe; describe != nil {
			m.Datatype = describe(u.Tag)
		}
		p.Unreceived = append(p.Unreceived, m)
	}
	slices.SortStableFunc(p.Unreceived, func(a, b snapshot.Messages) int { return strings.Compare(a.Space, b.Space) })
	for _, s := range c.Conns {
		plugin, suspended := n.Transport(s.Conn)
		if suspended {
			s.State = "suspended"
		}
		p.Connections = append(p.Connections, snapshot.Connection{
			ID: s.Peer.Conn, Peer: n.peer(s.Peer, n.World()), Plugin: plugin, State: s.State, Progress: s.Progress,
			MessagesSent: s.MessagesSent, BytesSent: s.BytesSent, MessagesReceived: s.MessagesReceived, BytesReceived: s.BytesReceived,
			QueuedSends: s.QueuedSends, QueuedBytes: s.QueuedBytes, UnmatchedMessages: s.UnmatchedMessages, UnmatchedBytes: s.UnmatchedBytes,
		})
	}
	slices.SortFunc(p.Connections, func(a, b snapshot.Connection) int {
		return cmp.Or(cmp.Compare(a.Peer.WorldRank, b.Peer.WorldRank), strings.Compare(a.Peer.Name, b.Peer.Name), strings.Compare(a.ID, b.ID))
	})
	p.Groups, p.Datatypes = groupsOf(c.Spaces), datatypesOf(c.Spaces)
	return p
}

func place(s *event.Space) snapshot.Place {
	return snapshot.Place{Space: s.Name, Group: s.Labels().Group, Internal: s.Labels().Internal}
}

func (n *Node) peer(p *event.Peer, group *event.Labels) snapshot.Peer {
	return snapshot.Peer{Name: p.Name, ID: p.ID, Rank: group.PeerRank(p.ID), WorldRank: n.World().PeerRank(p.ID)}
}

func (n *Node) call(w engine.Waiter) snapshot.Call {
	call := snapshot.Call{ID: w.Serial, Goroutine: w.Goroutine, Blocked: w.Blocked, WaitsCut: w.WaitsCut}
	call.Deadline, _ = w.Context.Deadline()
	for _, r := range w.Waits {
		labels := r.Space.Labels()
		wait := snapshot.Wait{Place: place(r.Space), Op: r.Op.String(), Tag: r.Tag, Ignore: r.Ignore, Size: r.Len, Moving: r.Moving}
		if r.Peer != nil {
			peer := n.peer(r.Peer, labels)
			wait.Peer = &peer
		}
		for _, t := range r.In.Datatypes() {
			if t.Sent == (r.Op == event.OpSend) && t.Tag == r.Tag && (t.Size == r.Len || !t.Sent && t.Size == r.Room) {
				wait.Datatype = t.Type.String()
			}
		}
		if labels.Collective != nil {
			call.Collective = labels.Collective()
		}
		call.Waits = append(call.Waits, wait)
	}
	return call
}

// stateOf leaves out the library's own goroutines, which wait all the time.
func stateOf(calls []snapshot.Call) snapshot.State {
	state := snapshot.Running
	for _, c := range calls {
		switch {
		case c.Background:
		case slices.ContainsFunc(c.Waits, func(w snapshot.Wait) bool { return w.Moving }):
			return snapshot.Library
		default:
			state = snapshot.Blocked
		}
	}
	return state
}

func groupsOf(spaces []*engine.Space) (groups []snapshot.Group) {
	for _, s := range spaces {
		l := s.Info().Labels()
		if l.Group == "" || l.Internal {
			continue
		}
		g := snapshot.Group{ID: l.Group, World: l.World, Name: l.GroupName(), Size: l.Size, Rank: l.Rank, WorldRanks: slices.Clone(l.WorldRanks)}
		if l.Gone != nil {
			g.Gone = l.Gone()
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b snapshot.Group) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID))
	})
	return groups
}

func datatypesOf(spaces []*engine.Space) (types []snapshot.Datatype) {
	index := map[string]int{}
	for _, s := range spaces {
		for _, t := range s.Datatypes() {
			name := t.Type.String()
			i, known := index[name]
			if !known {
				i, index[name] = len(types), len(types)
				types = append(types, snapshot.Datatype{Name: name, TypeMap: t.Type.TypeMap()})
			}
			if t.Sent {
				types[i].Sent = append(types[i].Sent, snapshot.Sent{Space: s.Name(), Tag: t.Tag, Size: t.Size})
			}
		}
	}
	slices.SortFunc(types, func(a, b snapshot.Datatype) int { return strings.Compare(a.Name, b.Name) })
	return types
}
