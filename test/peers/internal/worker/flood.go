package worker

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// An actor's mailbox and a broker never push back: they grow, or drop. So the
// receivers of a flood send receipts, on a socket that is the same for every
// system, and the senders stay within a window. All three are in messages.
const (
	// burst is what a sender asks the window for at once.
	burst      = 64
	perReceipt = 4096
	window     = 8 * perReceipt
)

// flood times messages until the last receiver has checked the last of them.
func flood(w *worker) (job.Tally, error) {
	sockets, err := w.receiptSockets()
	if err != nil {
		return nil, err
	}
	book, count := newLedger(w.Goroutines, w.Size), 0
	do, err := w.openSends(func(data []byte) {
		w.fail(book.enter(data))
		if count++; count%perReceipt == 0 {
			_, err := sockets[0].Write([]byte{0})
			w.fail(err)
		}
	})
	if err != nil {
		return nil, err
	}
	f := &floodgate{sockets: sockets, sources: newSources(w.Goroutines, w.Size), send: do}
	return w.phases(func(share int) (job.Tally, error) {
		if w.rank != 0 {
			return nil, nil
		}
		return f.run(w.Duration / time.Duration(share))
	})
}

// receiptSockets gives rank 0 a socket for each receiver, and a receiver its end.
func (w *worker) receiptSockets() (sockets []net.Conn, err error) {
	var listener net.Listener
	addr, err := w.host(0, func() (string, error) {
		path := w.socketPath() + ".receipts"
		listener, err = net.Listen("unix", path)
		return path, err
	})
	if err != nil {
		return nil, err
	}
	open, count := func() (net.Conn, error) { return net.Dial("unix", addr) }, 0
	if w.rank == 0 {
		defer listener.Close()
		open, count = listener.Accept, w.receivers()
	} else if w.receives() {
		count = 1
	}
	sockets = make([]net.Conn, count)
	for i := range sockets {
		if sockets[i], err = open(); err != nil {
			return nil, err
		}
		w.cleanUp = append(w.cleanUp, sockets[i].Close)
	}
	return sockets, nil
}

// floodgate is the sending side of a flood.
type floodgate struct {
	sources []source
	send    send

	// mu guards the rest while the senders run.
	mu                  sync.Mutex
	sockets             []net.Conn
	admitted, confirmed int
}

func (f *floodgate) run(span time.Duration) (job.Tally, error) {
	start, before := time.Now(), f.admitted
	_, _, err := repeat(len(f.sources), span, f.sendBurst)
	// Only a whole receipt's worth is confirmed.
	for err == nil && f.admitted%perReceipt != 0 {
		err = f.sendBurst(0)
	}
	if err != nil {
		return nil, err
	}
	err = f.confirm(f.admitted)
	return carried(uint64(f.admitted-before), time.Since(start)), err
}

func (f *floodgate) sendBurst(sender int) error {
	f.mu.Lock()
	f.admitted += burst
	err := f.confirm(f.admitted - window)
	f.mu.Unlock()
	for i := 0; i < burst && err == nil; i++ {
		err = f.send(f.sources[sender].next())
	}
	return err
}

// confirm waits until every receiver has had count messages.
func (f *floodgate) confirm(count int) error {
	for ; f.confirmed < count; f.confirmed += perReceipt {
		for _, socket := range f.sockets {
			if _, err := io.ReadFull(socket, make([]byte, 1)); err != nil {
				return err
			}
		}
	}
	return nil
}
