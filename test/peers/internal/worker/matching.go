package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// queue is one side of a matching loop. The leader receives; a step fills a
// queue with Depth tags, off the clock, and then empties it from the far end.
type queue struct {
	*worker
	conn *spindle.Conn
	word *payload
	// base plus a message's place in the queue is its sequence number.
	base uint64
	// words and posts are the buffers and requests of posted receives.
	words [][8]byte
	posts []*spindle.Request
}

func posted(w *worker) (job.Tally, error) {
	return runMatching(w, (*queue).receivePosted, (*queue).sendInReverse)
}

func unexpected(w *worker) (job.Tally, error) {
	return runMatching(w, (*queue).receiveInReverse, (*queue).sendUnexpected)
}

func runMatching(w *worker, receive, send func(*queue) error) (job.Tally, error) {
	_, conn, err := w.spindlePair()
	if err != nil {
		return nil, err
	}
	if err := w.checkBothWays(conn, tagCheck); err != nil {
		return nil, err
	}
	q := &queue{
		worker: w, conn: conn, word: newPayload(8), base: 1,
		words: make([][8]byte, w.Depth), posts: make([]*spindle.Request, w.Depth),
	}
	step := send
	if w.leads {
		step = receive
	}
	return w.runLegs(conn, w.Depth, func(n uint64) error {
		for range n {
			if err := step(q); err != nil {
				return err
			}
			q.base += uint64(w.Depth)
		}
		return nil
	})
}

func tagAt(place int) spindle.Tag { return tagData + spindle.Tag(place) }

func (q *queue) send(place int) error {
	q.word.stamp(q.base + uint64(place))
	return q.conn.Send(q.ctx, tagAt(place), q.word.data)
}

func (q *queue) receivePosted() error {
	start := time.Now()
	for i := range q.posts {
		q.posts[i] = q.conn.PostRecv(spindle.Match{Tag: tagAt(i)}, q.words[i][:])
	}
	q.untimed += time.Since(start)
	if err := q.tell(q.conn, 0); err != nil {
		return err
	}
	for i, request := range slices.Backward(q.posts) {
		seq := q.base + uint64(i)
		if st, err := request.Wait(q.ctx); err != nil || !holdsSeq(q.words[i][:], seq) {
			return wrong(seq, st, err)
		}
		request.Release()
	}
	return nil
}

func (q *queue) sendInReverse() error {
	_, err := q.await(q.conn)
	for i := q.Depth - 1; i >= 0 && err == nil; i-- {
		err = q.send(i)
	}
	return err
}

// sendUnexpected needs the receiver's default budget to hold Depth messages.
// 100,000 of 8 bytes are charged 13.6 MB, of 14.7.
func (q *queue) sendUnexpected() error {
	_, err := q.await(q.conn)
	for i := 0; i < q.Depth && err == nil; i++ {
		err = q.send(i)
	}
	if err != nil {
		return err
	}
	return q.tell(q.conn, 0)
}

func (q *queue) receiveInReverse() error {
	start := time.Now()
	if err := q.tell(q.conn, 0); err != nil {
		return err
	}
	if _, err := q.await(q.conn); err != nil {
		return err
	}
	if waiting := q.conn.Stats().UnmatchedMessages; waiting < q.Depth {
		return fmt.Errorf("only %d of %d messages wait in the queue", waiting, q.Depth)
	}
	q.untimed += time.Since(start)
	for i := q.Depth - 1; i >= 0; i-- {
		seq := q.base + uint64(i)
		if st, err := q.conn.Recv(q.ctx, spindle.Match{Tag: tagAt(i)}, q.word.data); err != nil || !q.word.holds(st.N, seq) {
			return wrong(seq, st, err)
		}
	}
	return nil
}
