package group

import "github.com/spindle-go/spindle"

// A process that has closed its last group answers no notice any more, and its
// connections may well live on. So it says that it quits, on those that it has. The
// hearers keep that to themselves until a group is revoked, so that an orderly end makes
// no new connection.

// quits is what a mesh knows of that, under mesh.mu.
type quits struct {
	heard    []letter
	relaying bool
}

// quit is called, with mu held, when the last group has been closed.
func (m *mesh) quit(last *Group) {
	calls, _ := last.calls.current()
	n := notice{Kind: kindQuit, Peer: m.node.ID(), Group: last.id, Seq: calls}
	for conn, p := range m.byConn.Range {
		if conn.(*spindle.Conn).Plugin() != "" {
			m.send(p.(*peer), n)
		}
	}
}

// hearQuit is called with mu held.
func (m *mesh) hearQuit(n notice) {
	p := m.byID[n.Peer]
	if p == nil || p.quit || p.place == m.self || len(n.Group) != len(m.id) {
		return
	}
	n.Fault, n.Verdict = nil, nil
	p.quit, m.quits.heard = true, append(m.quits.heard, letter{p, n})
	if m.quits.relaying {
		m.spreadAll(n)
	}
	m.signal()
}

// relayQuits lets those who shrink know whom not to wait for. The caller holds mu.
func (m *mesh) relayQuits() {
	if !m.quits.relaying {
		m.quits.relaying = true
		for _, l := range m.quits.heard {
			m.spreadAll(l.notice)
		}
	}
}

// checkQuitters fails a stalled call that a member will never make. The caller holds mesh.mu.
func (g *Group) checkQuitters(seq uint64) {
	for _, l := range g.mesh.quits.heard {
		if rank := g.FromWorldRank(l.peer.place); rank != Undefined && l.notice.Group == g.id && l.notice.Seq <= seq {
			g.breakFor(&fault{Kind: faultClosed, Seq: seq, Rank: rank})
		}
	}
}
