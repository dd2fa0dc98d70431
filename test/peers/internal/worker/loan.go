package worker

import (
	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// loanRally is one side of a ping-pong of loaned and borrowed messages.
type loanRally struct {
	*worker
	conn *spindle.Conn
	seq  uint64
	// everyByte is false while it is timed, when no payload is touched.
	everyByte bool
}

func loanPingPong(w *worker) (job.Tally, error) {
	_, conn, err := w.spindlePair()
	if err != nil {
		return nil, err
	}
	r := &loanRally{worker: w, conn: conn, everyByte: true}
	if err := r.play(2 * checkedMessages(w.Size)); err != nil {
		return nil, err
	}
	r.everyByte = false
	return w.runLegs(conn, 2, r.play)
}

// play makes n round trips. The leader sends the even messages.
func (r *loanRally) play(n uint64) (err error) {
	for end := r.seq + 2*n; r.seq != end && err == nil; r.seq++ {
		if r.leads == (r.seq%2 == 0) {
			err = r.lend()
		} else {
			err = r.borrow()
		}
	}
	return err
}

// tag carries the sequence number.
func (r *loanRally) tag() spindle.Tag { return tagData + spindle.Tag(r.seq) }

func (r *loanRally) lend() error {
	loan, err := r.conn.Loan(r.Size)
	if err != nil {
		return err
	}
	if r.everyByte {
		fill(loan.Data, r.seq)
	}
	return loan.Send(r.ctx, r.tag())
}

func (r *loanRally) borrow() error {
	m, err := r.conn.Borrow(r.ctx, spindle.Match{Tag: r.tag()})
	switch {
	case err == nil && r.everyByte:
		err = verify(m.Data, r.Size, r.seq)
	case err != nil || len(m.Data) != r.Size:
		err = wrong(r.seq, spindle.Status{Tag: m.Tag, N: len(m.Data)}, err)
	}
	m.Release()
	return err
}
