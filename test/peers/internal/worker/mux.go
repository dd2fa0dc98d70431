package worker

import (
	"context"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
)

// mux shares a socket between goroutines in the usual way: a mutex for the
// writers, and one reader that hands each message to the owner of its tag.
type mux struct {
	socket  *framed
	writing sync.Mutex
	inboxes map[spindle.Tag]chan *[]byte // read-only; all are closed when the reader ends
	buffers sync.Pool
	err     error // written before the inboxes are closed
}

// newMux serves count tags from tagData up. Its reader ends with the socket.
func newMux(socket *framed, count, size int) *mux {
	m := &mux{socket: socket, inboxes: map[spindle.Tag]chan *[]byte{}}
	m.buffers.New = func() any { return new(make([]byte, size)) }
	for i := range count {
		m.inboxes[tagData+spindle.Tag(i)] = make(chan *[]byte, 1)
	}
	go func() {
		m.err = m.dispatch()
		for _, inbox := range m.inboxes {
			close(inbox)
		}
	}()
	return m
}

func (m *mux) dispatch() error {
	for {
		buf := m.buffers.Get().(*[]byte)
		st, err := m.socket.next((*buf)[:cap(*buf)])
		if err != nil {
			return err
		}
		inbox := m.inboxes[st.Tag]
		if inbox == nil {
			return fmt.Errorf("nobody owns tag %d", st.Tag)
		}
		*buf = (*buf)[:st.N]
		inbox <- buf
	}
}

func (m *mux) Send(ctx context.Context, tag spindle.Tag, data []byte) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	return m.socket.Send(ctx, tag, data)
}

func (m *mux) Recv(_ context.Context, match spindle.Match, buf []byte) (spindle.Status, error) {
	data, open := <-m.inboxes[match.Tag]
	if !open {
		return spindle.Status{}, m.err
	}
	st := spindle.Status{Tag: match.Tag, N: copy(buf, *data), Len: len(*data)}
	m.buffers.Put(data)
	return st, nil
}
