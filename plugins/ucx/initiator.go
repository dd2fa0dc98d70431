//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
)

// What an operation waits for, as bits. A read that has its bytes still awaits the
// answer: only that says that the region stayed open until the last was taken.
const (
	awaitsAnswer = 1 << iota
	awaitsTransfer
)

// initiator has our operations on the peer's memory.
type initiator struct {
	operations [bridge.MaxOperations]operation
	requests   uint16
	flying     int
	// What is flying is all direct or all requested, and writing says that the last
	// of it may change memory.
	direct, writing bool
}

type operation struct {
	awaits uint8
	result []byte // where the answer's bytes go
}

// arrive reports whether the operation has nothing else to wait for.
func (i *initiator) arrive(id int, what uint8) bool {
	op := &i.operations[id]
	if op.awaits &^= what; op.awaits != 0 {
		return false
	}
	op.result = nil
	i.flying--
	return true
}

func (e *endpoint) Post(id int, op plugins.Operation) error {
	t, err := parseToken(op.Token)
	if err != nil {
		return err
	}
	atomic := op.Kind != plugins.Read && op.Kind != plugins.Write
	if atomic && len(op.Local) != wordBytes {
		return fmt.Errorf("an atomic operation on %d bytes", len(op.Local))
	}
	i, direct := &e.initiator, !atomic && t.key != nil && e.goesDirect()
	// The owner keeps requests in order. Nothing orders what follows a put.
	if i.flying != 0 && (direct != i.direct || direct && i.writing) {
		return plugins.ErrBusy
	}
	i.flying++
	i.direct, i.writing = direct, op.Kind != plugins.Read
	if direct {
		i.operations[id] = operation{awaits: awaitsTransfer}
		e.worker.Direct(id, op.Kind == plugins.Read, t.key, t.address+uint64(op.Offset), op.Local)
		return nil
	}

	n := note{kind: op.Kind, id: uint8(id), number: i.requests, region: t.region, offset: uint64(op.Offset), operand: uint64(len(op.Local))}
	if i.requests++; atomic {
		n.operand, n.compare = op.Operand, op.Compare
	}
	switch {
	case len(op.Local) > maxInline:
		i.operations[id] = operation{awaits: awaitsAnswer | awaitsTransfer}
		e.tell(n, nil)
		e.worker.Tagged(id, op.Kind == plugins.Read, n.tag(), op.Local)
	case op.Kind == plugins.Write:
		i.operations[id] = operation{awaits: awaitsAnswer}
		e.tell(n, op.Local)
	default:
		i.operations[id] = operation{awaits: awaitsAnswer, result: op.Local}
		e.tell(n, nil)
	}
	return nil
}

var errRefused = errors.New("the peer has refused an operation: its region is closed, or does not allow it")

func (e *endpoint) acceptAnswer(n note, data []byte) (done bool) {
	switch op := &e.initiator.operations[n.id]; {
	case op.awaits&awaitsAnswer == 0:
		e.violation(errors.New("an answer to no request"))
	case n.kind == noteRefused:
		e.err = errRefused
	case len(data) != len(op.result):
		e.violation(fmt.Errorf("an answer of %d bytes to a request for %d", len(data), len(op.result)))
	default:
		copy(op.result, data)
		return e.initiator.arrive(int(n.id), awaitsAnswer)
	}
	return false
}
