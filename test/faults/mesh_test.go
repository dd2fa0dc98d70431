package faults

import (
	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// bystanders is how many peers stand beside the main side and come to no harm.
// A peer with a higher index is a victim.
const bystanders = 2

func meshScene(config spindle.Config) scene {
	return scene{Config: config, Tune: hush, Apart: true, Unconnected: true, Peers: bystanders}
}

// mesh is one survivor's part of a group in which each is connected to each.
type mesh struct {
	listener *spindle.Listener
	addrs    []string // of all survivors
	others   streams
}

// joinMesh is called by the main side and the bystanders. Each dials those before it.
func joinMesh(s *side) *mesh {
	m := &mesh{listener: listen(s, harness.Loopback)}
	if s.IsMain() {
		m.addrs = []string{m.listener.Addr()}
		for _, p := range s.Peers {
			harness.Tell(p.Line, "addresses", m.addrs)
			m.addrs = append(m.addrs, harness.Hear[string](p.Line, "address"))
		}
	} else {
		harness.Tell(s.Line, "address", m.listener.Addr())
		m.others = dialAll(s, harness.Hear[[]string](s.Line, "addresses"))
	}
	for len(m.others) < bystanders {
		m.others = append(m.others, newStream(s, accept(s, m.listener)))
	}
	s.Sync("meshed")
	return m
}

func dialAll(s *side, addrs []string) (all streams) {
	for _, addr := range addrs {
		all = append(all, newStream(s, dial(s, addr)))
	}
	return all
}

// spawnVictim returns once the victim's node is open and about to dial.
func spawnVictim(s *side, number int) *harness.Peer {
	victim := s.Spawn(bystanders + number)
	victim.Await("open")
	return victim
}

// meetSurvivors is how a victim's role begins.
func meetSurvivors(s *side) (addrs []string) {
	s.Signal("open")
	return harness.Hear[[]string](s.Line, "addresses")
}

// awaitFirstMessages shows that each survivor has accepted its connection.
func (all streams) awaitFirstMessages() {
	all.each(func(st *stream) {
		st.s.Until("the first message from "+st.peer, func() bool { return st.received.Load() > 0 })
	})
}
