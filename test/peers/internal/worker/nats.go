package worker

import (
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// natsBuffer is what a client gathers at most before it writes.
const natsBuffer = 256 << 10

func natsCalls(w *worker) (call, error) {
	conn, err := w.joinNATS(func(m *nats.Msg) { w.fail(m.Respond(m.Data)) })
	return func(_ int, request, _ []byte) ([]byte, error) {
		reply, err := conn.RequestWithContext(w.ctx, topic, request)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}, err
}

func natsSends(w *worker, deliver func([]byte)) (send, error) {
	conn, err := w.joinNATS(func(m *nats.Msg) { deliver(m.Data) })
	return func(data []byte) error { return conn.Publish(topic, data) }, err
}

// joinNATS runs the server in the last process, connects the others, and
// subscribes the receivers.
func (w *worker) joinNATS(handle nats.MsgHandler) (*nats.Conn, error) {
	broker := w.Processes - 1
	url, err := w.host(broker, w.serveNATS)
	if err != nil || w.rank == broker {
		return nil, err
	}
	buffer := natsBuffer
	if w.Tuned {
		// The caller writes each message itself, and does not wait for the flusher.
		buffer = 1
	}
	conn, err := nats.Connect(url,
		nats.WriteBufferSize(buffer), nats.NoReconnect(), nats.Timeout(time.Minute),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { w.fail(err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { w.fail(err) }))
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, infallible(conn.Close))
	if !w.receives() {
		return conn, nil
	}
	subscription, err := conn.Subscribe(topic, handle)
	if err != nil {
		return nil, err
	}
	return conn, errors.Join(subscription.SetPendingLimits(-1, -1), conn.Flush())
}

func (w *worker) serveNATS() (url string, err error) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true})
	if err != nil {
		return "", err
	}
	s.Start()
	w.cleanUp = append(w.cleanUp, infallible(s.Shutdown))
	if !s.ReadyForConnections(time.Minute) {
		return "", errors.New("the NATS server does not listen")
	}
	return s.ClientURL(), nil
}
