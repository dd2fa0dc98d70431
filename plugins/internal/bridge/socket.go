package bridge

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// socket is the handshake's, on which words go. One goroutine reads and one writes,
// so that no method of the link waits for the peer.
type socket struct {
	conn net.Conn
	due  uint16        // a bit for each word that waits to be written
	kick chan struct{} // tells the writer; nil before Start and after the last word
	// Each of these is closed when its goroutine has ended.
	read, written chan struct{}
	readErr       error // nil if the reader ended at wordLast
	writeErr      error

	farewell
}

var (
	errPeerFault = errors.New("the library has failed at the peer")
	errOutOfTurn = errors.New("it has sent a word out of turn")
)

func (l *link) startSocket() {
	s := &l.socket
	s.kick, s.read, s.written = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	s.left = make(chan struct{})
	go l.readWords()
	go l.writeWords(s.kick)
	if l.err != nil {
		l.say(wordFault)
	}
}

func (l *link) say(w word) {
	l.socket.due |= 1 << w
	select {
	case l.socket.kick <- struct{}{}:
	default:
	}
}

// hush lets the writer end, after what is due.
func (s *socket) hush() {
	if s.kick != nil {
		close(s.kick)
		s.kick = nil
	}
}

func (l *link) writeWords(kick <-chan struct{}) {
	s := &l.socket
	defer close(s.written)
	buffer := make([]byte, 0, int(wordLast+1)*wordBytes)
	for range kick {
		b := buffer
		l.mu.Lock()
		for w := range wordLast + 1 {
			if s.due&(1<<w) != 0 {
				b = le.AppendUint64(append(b, byte(w)), l.argument(w))
			}
		}
		last := s.due&(1<<wordLast) != 0
		s.due = 0
		l.mu.Unlock()
		if len(b) == 0 {
			continue
		}
		// The reader meets a broken socket too, and reports it.
		if _, s.writeErr = s.conn.Write(b); s.writeErr != nil || last {
			return
		}
	}
}

func (l *link) argument(w word) uint64 {
	switch w {
	case wordAsleep:
		return l.in.count
	case wordRecall:
		return l.recalls.asked
	case wordRecalled:
		return l.recalls.grant
	}
	return l.out.count
}

// readWords reads no byte too many, since the socket may be given back.
func (l *link) readWords() {
	s := &l.socket
	defer close(s.read)
	b := make([]byte, wordBytes)
	for s.readErr == nil {
		_, err := io.ReadFull(s.conn, b)
		l.mu.Lock()
		if err == nil {
			err = l.hear(word(b[0]), le.Uint64(b[1:]))
		}
		if s.readErr = err; err != nil {
			l.settle()
			l.fail(fmt.Errorf("the peer's socket has ended: %w", err))
		}
		l.mu.Unlock()
		if word(b[0]) == wordLast {
			return
		}
	}
}

func (l *link) hear(w word, count uint64) error {
	s := &l.idle
	switch w {
	case wordAsleep:
		if s.peerAsleep = true; count < l.out.count || l.waiting() {
			l.ringIfAsleep()
		}
	case wordRing:
		s.toldAsleep = false
		l.wake()
	case wordAsk:
		l.settle()
		l.say(wordAnswer)
	case wordAnswer:
		s.askedAt = time.Time{}
		l.wake()
	case wordRecall:
		l.hearRecall(count)
	case wordRecalled:
		l.hearRecalled(count)
	case wordFault:
		l.settle()
		l.fail(errPeerFault)
	case wordBye:
		l.hearBye(count)
	case wordGot:
		if l.socket.got = l.socket.said; !l.socket.got {
			return errOutOfTurn
		}
	case wordLast:
		// Nothing reads the socket after this, so the peer's death would go unseen.
		if !l.socket.said || !l.socket.heard {
			return errOutOfTurn
		}
	default:
		return fmt.Errorf("it has sent the unknown word %d", w)
	}
	return nil
}
