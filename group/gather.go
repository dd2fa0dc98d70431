package group

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/snapshot"
)

// A notice asks a member for its snapshot. The answer is too long for one, so it comes in a
// space of its own, with the question's number as its tag.

const (
	// gatherTime applies to a context without a deadline.
	gatherTime = 2 * time.Second
	// answerTime is how long an answer may take to leave.
	answerTime = 5 * time.Second
	// maxSnapshotBytes bounds one answer, and maxGatheredBytes those of one call.
	maxSnapshotBytes = 16 << 20
	maxGatheredBytes = 128 << 20
	// maxAsked members are asked at a time, and maxQuestions wait for our answer.
	maxAsked     = 128
	maxQuestions = 16
)

var errInspectOff = errors.New("its Inspect setting is off")

// gathering is the mesh's part in that. Its lock is a leaf.
type gathering struct {
	space *spindle.Space

	mu        sync.Mutex
	awaited   map[spindle.Tag]awaitedAnswer
	questions []question // the first is being answered
}

type awaitedAnswer struct {
	from *spindle.Conn
	data chan []byte // nil if it is too long
}

type question struct {
	from   *spindle.Conn
	number spindle.Tag
}

// Snapshots returns one of each member, by rank. It is no collective: the members' nodes
// answer, whatever their programs are doing. Package observe explains the result.
//
// A member is [snapshot.Missing] if it has gone, has its Inspect setting off, or has not
// answered when ctx ends, or after two seconds if ctx has no deadline. One that this
// process has no connection to gets one for the time of the question.
func (g *Group) Snapshots(ctx context.Context) []snapshot.Process {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, gatherTime)
		defer cancel()
	}
	all := make([]snapshot.Process, g.Size())
	var next, bytes atomic.Int64
	var asking sync.WaitGroup
	for range min(maxAsked, len(all)) {
		asking.Go(func() {
			for rank := int(next.Add(1) - 1); rank < len(all); rank = int(next.Add(1) - 1) {
				if rank != g.rank {
					all[rank] = g.mesh.snapshotOf(ctx, g.peer(rank), &bytes)
				}
			}
		})
	}
	asking.Wait()
	if g.rank != Undefined {
		all[g.rank] = g.mesh.node.Snapshot() // last, when the questions are out of its queues
	}
	return all
}

// snapshotOf adds the answer's length to bytes.
func (m *mesh) snapshotOf(ctx context.Context, p *peer, bytes *atomic.Int64) snapshot.Process {
	var answer snapshot.Process
	data, err := m.ask(ctx, p)
	switch {
	case err != nil:
	case data == nil || bytes.Add(int64(len(data))) > maxGatheredBytes:
		err = errors.New("its snapshot is too large to gather")
	case json.Unmarshal(data, &answer) != nil && (answer.Version == 0 || answer.Version == snapshot.Version):
		err = errors.New("its snapshot is malformed")
	case answer.Version != snapshot.Version:
		err = fmt.Errorf("its snapshot has version %d, and this is %d: build all ranks with one release", answer.Version, snapshot.Version)
	case answer.State == snapshot.Missing:
		err = fmt.Errorf("%.256s", answer.Reason)
	default:
		answer.ID = p.contact.ID
		return answer
	}
	absent := snapshot.Process{
		Version: snapshot.Version, Taken: time.Now(), Name: p.contact.Name, ID: p.contact.ID,
		World: m.id, Rank: p.place, State: snapshot.Missing, Reason: err.Error(),
	}
	if why := m.departure(p); why != nil {
		absent.Gone, absent.Reason = true, why.Error()
	}
	return absent
}

// departure says how p has gone, if it is known to have.
func (m *mesh) departure(p *peer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch f := p.fate.Load(); {
	case f != nil && f.died:
		return errors.New("it has been lost")
	case f != nil || p.quit:
		return errors.New("it has left")
	}
	return nil
}

func (m *mesh) ask(ctx context.Context, p *peer) ([]byte, error) {
	if m.life.Err() != nil {
		return nil, errGroupClosed
	}
	if err := m.departure(p); err != nil {
		return nil, err
	}
	p.declaring.Lock()
	conn := p.out
	p.declaring.Unlock()
	if conn == nil || conn.Plugin() == "" {
		// Not the declared one: if that could not be made, the program would lose the member.
		var err error
		if conn, err = m.node.Dial(ctx, p.contact.Addr); err != nil {
			return nil, unanswered(ctx, err)
		}
		defer func() { _ = conn.Shutdown(ctx) }() // it has nothing to lose
		if conn.PeerID() != p.contact.ID {
			return nil, errors.New("another node has its address")
		}
	}

	var random [8]byte
	rand.Read(random[:])
	number, answer := spindle.Tag(binary.LittleEndian.Uint64(random[:])), make(chan []byte, 1)
	gs := &m.gathering
	gs.mu.Lock()
	gs.awaited[number] = awaitedAnswer{conn, answer}
	gs.mu.Unlock()
	defer func() {
		gs.mu.Lock()
		delete(gs.awaited, number)
		gs.mu.Unlock()
	}()
	data, err := json.Marshal(notice{Kind: kindSnapshot, Seq: uint64(number)})
	if err == nil {
		err = m.notices.On(conn).Send(ctx, noticeVersion, data)
	}
	if err != nil {
		return nil, unanswered(ctx, err)
	}
	select {
	case data := <-answer:
		return data, nil
	case <-conn.Done():
		return nil, errors.New("its connection has ended")
	case <-m.life.Done():
		return nil, errGroupClosed
	case <-ctx.Done():
		return nil, unanswered(ctx, nil)
	}
}

func unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("it does not answer")
	}
	return fmt.Errorf("it cannot be asked: %w", err)
}

func (m *mesh) startGathering() {
	gs := &m.gathering
	gs.space, gs.awaited = m.node.Space(spaceName(m.id, "/snapshots")), map[spindle.Tag]awaitedAnswer{}
	m.node.Label(gs.space, spindle.Labels{Internal: true})
	gs.space.Handle(spindle.AnyTag, gs.hearAnswer)
}

// hearAnswer drops one that is late, or was never asked for.
func (gs *gathering) hearAnswer(msg spindle.Message) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	a, ok := gs.awaited[msg.Tag]
	if !ok || a.from.PeerID() != msg.Conn.PeerID() {
		return
	}
	delete(gs.awaited, msg.Tag)
	if len(msg.Data) > maxSnapshotBytes {
		a.data <- nil
		return
	}
	a.data <- append([]byte{}, msg.Data...)
}

// hearQuestion is called in the handler, where no snapshot can be taken.
func (m *mesh) hearQuestion(q question) {
	gs := &m.gathering
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if len(gs.questions) == maxQuestions {
		return
	}
	if gs.questions = append(gs.questions, q); len(gs.questions) == 1 {
		go m.answerAll(q)
	}
}

func (m *mesh) answerAll(q question) {
	gs := &m.gathering
	for more := true; more; {
		m.answer(q)
		gs.mu.Lock()
		gs.questions = slices.Delete(gs.questions, 0, 1)
		if more = len(gs.questions) != 0; more {
			q = gs.questions[0]
		}
		gs.mu.Unlock()
	}
}

func (m *mesh) answer(q question) {
	if m.life.Err() != nil {
		return
	}
	p := snapshot.Process{Version: snapshot.Version, State: snapshot.Missing, Reason: errInspectOff.Error()}
	if slices.ContainsFunc(m.node.Settings(), func(s spindle.Setting) bool { return s.Field == "Inspect" && s.Value == "on" }) {
		p = m.node.Snapshot()
	}
	data, err := json.Marshal(p)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(m.life, answerTime)
	defer cancel()
	// One byte more than the limit is enough to say that it is too long.
	_ = m.gathering.space.On(q.from).Send(ctx, q.number, data[:min(len(data), maxSnapshotBytes+1)]) // the asker sees silence
}
