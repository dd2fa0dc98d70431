//go:build cgo && linux && (amd64 || arm64)

package ucp

/*
#cgo noescape sp_go_send
#cgo nocallback sp_go_send
#cgo nocallback sp_go_progress
#include "shim.h"

// cgo checks no argument of these types.
static int sp_go_send(uintptr_t w, int channel, const char *head, size_t head_length, const char *body, size_t body_length) {
	return sp_send((sp_worker *)w, channel, head, head_length, body, body_length);
}

static unsigned sp_go_progress(uintptr_t w) { return sp_progress((sp_worker *)w); }
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins/internal/native"
)

// The limits of a Worker. To exceed one of the first three breaks it.
const (
	MaxMessage = C.SP_MESSAGE_BYTES // bytes in a message
	Inbox      = C.SP_INBOX         // messages that have arrived and are not released
	Outbox     = C.SP_OUTBOX        // messages that are held
	Transfers  = C.SP_TRANSFERS     // the ids of transfers are below it
	maxAddress = 12 << 10
)

// maxAbandoned is the number of abandoned workers at which a context makes no more.
const maxAbandoned = 64

// Kind says what an Event is. The first two are also the channels of Send.
type Kind uint16

// The kinds.
const (
	Packet      Kind = 0
	Note        Kind = 1
	Transferred Kind = C.SP_TRANSFERRED
)

// Event is a message that has arrived, or the end of a transfer.
type Event struct {
	Kind Kind
	// ID is the transfer's, or for Release.
	ID   int
	Data []byte
}

// Worker is a UCP worker with one endpoint. One goroutine uses it at a time. Its
// first failure is final: Err reports it, and nothing is started afterwards.
type Worker struct {
	lib        *Library
	context    *Context
	c          *C.sp_worker // lies in memory
	memory     []byte
	descriptor int
}

// NewWorker makes a worker.
func (c *Context) NewWorker() (*Worker, error) {
	if c.abandoned.Load() >= maxAbandoned {
		return nil, fmt.Errorf("UCX %s has failed to connect %d times, and cannot free what those attempts took: install UCX 1.14 or later", c.lib.Version, maxAbandoned)
	}
	memory, err := unix.Mmap(-1, 0, C.sizeof_sp_worker, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("map a worker's buffers: %w", err)
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // fails where there are none
	w := &Worker{lib: c.lib, context: c, c: (*C.sp_worker)(pointer(memory)), memory: memory, descriptor: -1}
	var status, descriptor C.int
	native.Guard(func() { status = C.sp_worker_open(w.c, c.lib.c, c.c, &descriptor) })
	if err = c.lib.check("create a worker", status); err == nil {
		w.descriptor, err = unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Descriptor becomes readable after Arm when there is work. It outlives Halt.
func (w *Worker) Descriptor() int { return w.descriptor }

// Address returns what the peer's Connect needs.
func (w *Worker) Address() ([]byte, error) {
	into, length := make([]byte, maxAddress), C.size_t(maxAddress)
	if err := w.lib.check("get the address", C.sp_address(w.c, chars(into), &length)); err != nil {
		return nil, err
	}
	return into[:length], nil
}

// Connect makes the endpoint. UCX reads the address without knowing its length.
func (w *Worker) Connect(address []byte) error {
	return w.lib.check("reach the peer", C.sp_connect(w.c, chars(address)))
}

// Describe returns UCX's account of the endpoint, with a line for each lane.
func (w *Worker) Describe() string {
	if w.c.ep == nil {
		return ""
	}
	return describe(w.lib.c.ucp_ep_print_info, w.c.ep)
}

func (w *Worker) handle() C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(w.c))) }

// Send copies and sends one message. One that is held needs Progress.
func (w *Worker) Send(channel Kind, head, body []byte) (held, ok bool) {
	status := C.sp_go_send(w.handle(), C.int(channel), chars(head), C.size_t(len(head)), chars(body), C.size_t(len(body)))
	return status == C.SP_UCS_INPROGRESS, status >= 0
}

// Held counts the messages that UCX has yet to send.
func (w *Worker) Held() int { return Outbox - int(w.c.outbox_free) }

// Busy reports whether a message is held or a transfer is under way.
func (w *Worker) Busy() bool { return w.c.busy != 0 }

// Tagged starts to send or receive all of mem, which is pinned.
func (w *Worker) Tagged(id int, receives bool, tag uint64, mem []byte) {
	C.sp_tagged(w.c, C.int(id), flag(receives), C.uint64_t(tag), address(mem), C.size_t(len(mem)))
}

// Direct starts a get into mem, which is pinned, or a put from it. UCX reads the
// key without knowing its length.
func (w *Worker) Direct(id int, reads bool, key []byte, remote uint64, mem []byte) {
	C.sp_direct(w.c, C.int(id), flag(reads), chars(key), C.uint64_t(remote), address(mem), C.size_t(len(mem)))
}

// Progress gives UCX one turn, and reports whether anything happened.
func (w *Worker) Progress() bool { return C.sp_go_progress(w.handle()) != 0 }

// Waiting reports whether Next has an event.
func (w *Worker) Waiting() bool { return w.c.head != w.c.tail }

// Next takes the oldest event. One is Waiting.
func (w *Worker) Next() Event {
	e := w.c.events[w.c.head%C.SP_EVENTS]
	w.c.head++
	if Kind(e.kind) == Transferred {
		C.sp_finish(w.c, C.int(e.id))
		return Event{Kind: Transferred, ID: int(e.id)}
	}
	return Event{Kind(e.kind), int(e.id), unsafe.Slice((*byte)(&w.c.inbox[e.id][0]), e.length)}
}

// Release gives back the buffer of a message.
func (w *Worker) Release(id int) {
	w.c.inbox_stack[w.c.inbox_free] = C.uint16_t(id)
	w.c.inbox_free++
}

// Arm asks for the descriptor's signal. False means that Progress has to come first.
func (w *Worker) Arm() bool { return !w.Failed() && C.sp_arm(w.c) == C.SP_UCS_OK }

// Failed reports whether Err has something to say.
func (w *Worker) Failed() bool { return w.c.status != 0 }

// Err returns the failure, if any.
func (w *Worker) Err() error { return w.lib.check("the endpoint has failed", w.c.status) }

// Halt destroys what is UCX's, and so ends every transfer. The messages that have
// arrived stay.
func (w *Worker) Halt() { C.sp_halt(w.c) }

// Heard reports whether anything has ever arrived.
func (w *Worker) Heard() bool { return w.c.heard != 0 }

// Abandon takes the place of Close for a worker that UCX cannot destroy, and that
// has had no transfer. Its resources stay until the process ends.
func (w *Worker) Abandon() error {
	w.context.abandoned.Add(1)
	return unix.Close(w.descriptor)
}

// Close halts the worker and frees it.
func (w *Worker) Close() (err error) {
	w.Halt()
	if w.c = nil; w.descriptor >= 0 {
		err = unix.Close(w.descriptor)
	}
	return errors.Join(err, unix.Munmap(w.memory))
}
