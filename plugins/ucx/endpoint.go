//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

const (
	// maxHeld is how many messages UCX may hold before packets have to wait.
	maxHeld = 16
	// maxBytes bounds how long one operation keeps the others waiting.
	maxBytes = 8 << 20
	readFrom = 64 << 10
	// napTime is the longest sleep of a worker that cannot count on being woken.
	napTime = time.Millisecond
	// dialTime is how long a handshake that has failed waits for the peer to dial.
	dialTime = 200 * time.Millisecond
	// armTries allows for an arming that only clears away an old signal.
	armTries = 4
)

// The worker has room for all that a peer may send, and for all that it may ask for.
const (
	_ = uint(ucp.Inbox - bridge.Slots - 2*bridge.MaxOperations)
	_ = uint(ucp.Outbox - maxHeld - 2*bridge.MaxOperations)
	_ = uint(ucp.Transfers - 2*bridge.MaxOperations)
)

// endpoint is a bridge.Endpoint and a bridge.Memory.
type endpoint struct {
	worker *ucp.Worker
	err    error  // a failure that is not UCX's
	peer   []byte // its address, until dial
	// deaf says that the peer's signals may not arrive. Those of shared memory go
	// by abstract sockets, which belong to a network namespace.
	deaf bool

	initiator initiator
	owner     owner
	direct    direct
	head      [noteHead]byte
}

func (e *endpoint) Traits() bridge.Traits {
	return bridge.Traits{
		MaxPacket: ucp.MaxMessage, Descriptor: e.worker.Descriptor(),
		Access: plugins.AccessLimits{MaxBytes: maxBytes, ReadFrom: readFrom},
	}
}

// Address is the version of the notes, the network namespace, and UCX's address.
func (e *endpoint) Address() ([]byte, error) {
	address, err := e.worker.Address()
	return append(le.AppendUint64([]byte{version}, networkNamespace()), address...), err
}

func (e *endpoint) Connect(address []byte) error {
	switch {
	case len(address) != 0 && address[0] != version:
		return fmt.Errorf("the peer speaks version %d of the ucx plugin, and we speak %d", address[0], version)
	case len(address) <= addressHead:
		return errors.New("the peer's address is too short")
	}
	e.peer = slices.Clone(address)
	return nil
}

// dial waits for the first packet, when both sides are set to see the connection
// through. UCX 1.13 aborts on one that its peer has begun and then dropped.
func (e *endpoint) dial() {
	e.err = e.worker.Connect(e.peer[addressHead:])
	e.deaf = le.Uint64(e.peer[1:]) != networkNamespace() && slices.ContainsFunc(e.lanes(), lane.sharedMemory)
	e.peer = nil
}

func (e *endpoint) lanes() []lane { return lanesOf(e.worker.Describe()) }

func networkNamespace() (inode uint64) {
	name, _ := os.Readlink("/proc/self/ns/net") // all who cannot tell share 0
	_, _ = fmt.Sscanf(name, "net:[%d]", &inode)
	return inode
}

func (e *endpoint) Send(head, body []byte) plugins.Result {
	if e.peer != nil {
		e.dial()
	}
	if e.worker.Held() >= maxHeld {
		return plugins.Full
	}
	switch held, ok := e.worker.Send(ucp.Packet, head, body); {
	case !ok:
		return plugins.Full
	case held:
		return plugins.Held
	}
	return plugins.Sent
}

func (e *endpoint) Sending() bool { return e.worker.Held() != 0 }

func (e *endpoint) Poll() (bridge.Event, error) {
	w := e.worker
	for progressed := false; e.err == nil; {
		if !w.Waiting() {
			if progressed {
				return bridge.Event{}, nil
			}
			// A failure may be noticed before all that the peer had sent.
			if progressed = true; !w.Progress() && !w.Waiting() && w.Failed() {
				e.err = w.Err()
			}
			continue
		}
		event := w.Next()
		if event.Kind == ucp.Packet {
			return bridge.Event{Kind: bridge.Packet, ID: event.ID, Data: event.Data}, nil
		}
		if id, done := e.handle(event); done {
			return bridge.Event{Kind: bridge.Done, ID: id}, nil
		}
	}
	return bridge.Event{}, e.err
}

// handle acts on an event of an operation, and reports whether one of ours is done.
func (e *endpoint) handle(event ucp.Event) (id int, done bool) {
	if event.Kind == ucp.Transferred {
		if event.ID < bridge.MaxOperations {
			return event.ID, e.initiator.arrive(event.ID, awaitsTransfer)
		}
		e.transferred(event.ID - bridge.MaxOperations)
		return 0, false
	}
	n, data, err := parseNote(event.Data)
	switch {
	case err != nil:
		e.violation(err)
	case n.kind == noteDone || n.kind == noteRefused:
		done = e.acceptAnswer(n, data)
	default:
		e.acceptRequest(request{note: n, data: data, buffer: event.ID})
		return 0, false
	}
	e.worker.Release(event.ID)
	return int(n.id), done
}

func (e *endpoint) violation(err error) { e.err = fmt.Errorf("the peer broke the protocol: %w", err) }

// tell sends a note. If that fails, so does Poll.
func (e *endpoint) tell(n note, data []byte) { e.worker.Send(ucp.Note, n.put(&e.head), data) }

func (e *endpoint) Release(id int) { e.worker.Release(id) }

func (e *endpoint) Rest() (time.Duration, bool) {
	w := e.worker
	for range armTries {
		if e.err != nil || w.Waiting() || w.Progress() || w.Waiting() || w.Failed() {
			return 0, false
		}
		if w.Arm() {
			// Shared memory gives no signal when the peer has made room.
			if w.Busy() || e.deaf {
				break
			}
			return 0, true
		}
	}
	return napTime, true
}

func (e *endpoint) Close() error {
	w, context := e.worker, e.direct.context
	switch {
	case w.Heard() || !context.Library().AbortsMidway:
	case slices.ContainsFunc(e.lanes(), lane.infiniBand):
		return w.Abandon()
	case e.peer != nil && strings.Contains(context.Describe(), " tcp/"):
		// The peer may be about to dial, and could abort if the port closed under it.
		for end := time.Now().Add(dialTime); !w.Heard() && time.Now().Before(end); {
			if !w.Progress() {
				time.Sleep(napTime)
			}
		}
	}
	return w.Close()
}
