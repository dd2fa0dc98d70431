package group

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spindle-go/spindle"
)

// Members tell each other of failures in notices: JSON, in a space of the mesh's own.
// None is sent while all goes well, but for a greeting and a quit on each connection.

const (
	// noticeVersion is the tag of every notice, and stands for the schedules too.
	noticeVersion spindle.Tag = 1
	// maxNotice has room for a verdict on the largest group.
	maxNotice = MaxSize/6 + 1024
	// maxLetters bounds the outbox, beyond a question and a verdict for each member. Each
	// piece of news takes many ways, and a rank that still waits asks again.
	maxLetters = 1 << 16
	// maxNodeID is the handshake's limit.
	maxNodeID = 255
)

const (
	kindLost    = "lost"    // Peer has died
	kindQuit    = "quit"    // Peer has closed its last group, Group, after Seq collectives
	kindFault   = "fault"   // Group's collectives have failed
	kindWaiting = "waiting" // the sender has long waited for us, in call Seq with that Tag
	kindReady   = "ready"   // the sender wants to shrink Group, and takes us to decide
	kindAsk     = "ask"     // the sender decides, and wants a verdict that we have
	kindVerdict = "verdict" // who is in the shrunk group

	kindSnapshot = "snapshot" // the sender wants ours, with Seq as its tag
)

type notice struct {
	Kind    string   `json:"kind"`
	Group   string   `json:"group,omitempty"`
	Peer    string   `json:"peer,omitempty"`
	Seq     uint64   `json:"seq,omitempty"`
	Tag     callTag  `json:"tag,omitempty"`
	Fault   *fault   `json:"fault,omitempty"`
	Verdict *verdict `json:"verdict,omitempty"`
}

var greeting = []byte(`{"kind":"hello"}`)

// letter is a notice with its sender or receiver.
type letter struct {
	peer   *peer
	notice notice
}

// handle is the node's handler. What it cannot understand it ignores, as a later
// release may say more.
func (m *mesh) handle(msg spindle.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	from := m.byID[msg.Conn.PeerID()]
	if from == nil || len(msg.Data) > maxNotice {
		return
	}
	if msg.Tag != noticeVersion {
		for _, g := range m.groups {
			g.end(fmt.Errorf("%q speaks version %d of the groups' protocol, and this is %d: build all ranks with one release", from.contact.Name, msg.Tag, noticeVersion))
		}
		return
	}
	var n notice
	switch {
	case json.Unmarshal(msg.Data, &n) != nil:
	case n.Kind == kindSnapshot:
		m.hearQuestion(question{msg.Conn, spindle.Tag(n.Seq)})
	case n.Fault == nil || len(n.Fault.Peer) <= maxNodeID:
		m.act(from, n)
	}
}

// act is called with mu held.
func (m *mesh) act(from *peer, n notice) {
	if n.Kind == kindLost {
		if p := m.byID[n.Peer]; p != nil && p.place != m.self {
			m.record(p, fate{died: true})
		}
		return
	}
	if n.Kind == kindQuit {
		m.hearQuit(n)
		return
	}
	g := m.groups[n.Group]
	if g == nil {
		m.answerAbsent(from, n)
		return
	}
	rank := g.FromWorldRank(from.place)
	if rank == Undefined || g.rank == Undefined {
		return
	}
	switch n.Kind {
	case kindFault:
		if n.Fault != nil && g.has(n.Fault.Rank) {
			g.breakFor(n.Fault)
		}
	case kindWaiting:
		g.answerStall(rank, n)
	case kindReady, kindAsk, kindVerdict:
		g.hearOfShrink(rank, n)
	}
}

// answerAbsent takes a notice for a group that is closed here, or not yet made.
func (m *mesh) answerAbsent(from *peer, n notice) {
	r := m.absent.byGroup[n.Group]
	switch closed := r != nil && r.closed; {
	case !closed && len(n.Group) == len(m.id) && (n.Kind == kindFault || n.Kind == kindReady || n.Kind == kindAsk):
		m.absent.keep(letter{from, n})
	case !closed:
	case n.Kind == kindWaiting:
		// A call that was finished here has sent all that it owed.
		if f := r.fault; f != nil || n.Seq >= r.calls {
			if f == nil {
				f = &fault{Kind: faultClosed, Seq: r.calls, Rank: r.rank}
			}
			m.send(from, notice{Kind: kindFault, Group: n.Group, Fault: f})
		}
	case n.Kind != kindReady && n.Kind != kindAsk:
	case r.verdict != nil:
		m.send(from, notice{Kind: kindVerdict, Group: n.Group, Verdict: r.verdict})
	default:
		m.send(from, notice{Kind: kindVerdict, Group: n.Group}) // we take no part
	}
}

// send queues a notice. The caller holds mu. A verdict goes even to one that is said
// to have gone: it has just spoken, and must learn that it was left out.
func (m *mesh) send(to *peer, n notice) {
	if (to.fate.Load() == nil || n.Kind == kindVerdict) && to.place != m.self && len(m.outbox) < maxLetters+2*len(m.peers) {
		m.outbox = append(m.outbox, letter{to, n})
		m.rouse()
	}
}

// spread sends news to the ranks at each power of two from ours, which pass it on. So
// it reaches all in logarithmic time, and around any rank that has gone.
func (m *mesh) spread(size, rank int, at func(rank int) *peer, n notice) {
	var told []int
	for d := 1; d < size && rank != Undefined; d *= 2 {
		for _, to := range [...]int{(rank + d) % size, (rank - d + size) % size} {
			if !slices.Contains(told, to) {
				told = append(told, to)
				m.send(at(to), n)
			}
		}
	}
}

// spreadAll is spread among all places.
func (m *mesh) spreadAll(n notice) {
	m.spread(len(m.peers), m.self, func(place int) *peer { return m.peers[place].Load() }, n)
}

// post empties the outbox. A caller that is about to return a failure does so too,
// since its process may be gone a moment later.
func (m *mesh) post() (sent []*spindle.Request) {
	m.posting.Lock()
	defer m.posting.Unlock()
	m.mu.Lock()
	letters := m.outbox
	m.outbox = nil
	m.mu.Unlock()
	for _, l := range letters {
		if data, err := json.Marshal(l.notice); err == nil && m.declare(l.peer) == nil {
			sent = append(sent, l.peer.notices.PostSend(noticeVersion, data))
		}
	}
	return sent
}
