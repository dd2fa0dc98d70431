package spindle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/internal/event"
)

// HookKind is a step in the life of a request or a message, after MPI's PERUSE. Its number
// never changes.
type HookKind int

// The kinds of a request.
const (
	// ReqActivate is its start.
	ReqActivate = HookKind(event.Activate)
	// ReqMatchUnexpected says that a receive has found a message that was waiting.
	ReqMatchUnexpected = HookKind(event.MatchUnexpected)
	// ReqInsertPosted says that it has found none, and waits in the posted queue.
	ReqInsertPosted = HookKind(event.InsertPosted)
	// ReqRemovePosted says that it has left that queue: matched, cancelled or failed.
	ReqRemovePosted = HookKind(event.RemovePosted)
	// ReqTransferBegin comes with the first piece of the payload.
	ReqTransferBegin = HookKind(event.TransferBegin)
	// ReqTransferContinue comes with each further piece.
	ReqTransferContinue = HookKind(event.TransferContinue)
	// ReqTransferEnd follows the last.
	ReqTransferEnd = HookKind(event.TransferEnd)
	// ReqComplete says that the library has finished with it, perhaps with an error.
	ReqComplete = HookKind(event.Complete)
	// ReqNotify says that the program has been told: a blocking call or a wait returns.
	ReqNotify = HookKind(event.Notify)
)

// The kinds of a message that comes in, and of the searches.
const (
	// MsgArrived says that it has come, or its announcement has.
	MsgArrived = HookKind(event.Arrived)
	// MsgInsertUnexpected says that no receive wants it yet.
	MsgInsertUnexpected = HookKind(event.InsertUnexpected)
	// MsgRemoveUnexpected says that a receive or a handler has taken it, or it is discarded.
	MsgRemoveUnexpected = HookKind(event.RemoveUnexpected)
	// MsgMatchPosted says that a receive was waiting for it.
	MsgMatchPosted = HookKind(event.MatchPosted)
	// SearchPostedBegin starts a message's search for a receive.
	SearchPostedBegin = HookKind(event.SearchPostedBegin)
	// SearchPostedEnd ends it.
	SearchPostedEnd = HookKind(event.SearchPostedEnd)
	// SearchUnexpectedBegin starts a receive's search for a message.
	SearchUnexpectedBegin = HookKind(event.SearchUnexpectedBegin)
	// SearchUnexpectedEnd ends it.
	SearchUnexpectedEnd = HookKind(event.SearchUnexpectedEnd)
	// CustomEvent is one that the program emits.
	CustomEvent = HookKind(event.Custom)
)

var hookNames = [...]struct{ own, peruse string }{
	ReqActivate:           {"ReqActivate", "PERUSE_COMM_REQ_ACTIVATE"},
	ReqMatchUnexpected:    {"ReqMatchUnexpected", "PERUSE_COMM_REQ_MATCH_UNEX"},
	ReqInsertPosted:       {"ReqInsertPosted", "PERUSE_COMM_REQ_INSERT_IN_POSTED_Q"},
	ReqRemovePosted:       {"ReqRemovePosted", "PERUSE_COMM_REQ_REMOVE_FROM_POSTED_Q"},
	ReqTransferBegin:      {"ReqTransferBegin", "PERUSE_COMM_REQ_XFER_BEGIN"},
	ReqTransferContinue:   {"ReqTransferContinue", "PERUSE_COMM_REQ_XFER_CONTINUE"},
	ReqTransferEnd:        {"ReqTransferEnd", "PERUSE_COMM_REQ_XFER_END"},
	ReqComplete:           {"ReqComplete", "PERUSE_COMM_REQ_COMPLETE"},
	ReqNotify:             {"ReqNotify", "PERUSE_COMM_REQ_NOTIFY"},
	MsgArrived:            {"MsgArrived", "PERUSE_COMM_MSG_ARRIVED"},
	MsgInsertUnexpected:   {"MsgInsertUnexpected", "PERUSE_COMM_MSG_INSERT_IN_UNEX_Q"},
	MsgRemoveUnexpected:   {"MsgRemoveUnexpected", "PERUSE_COMM_MSG_REMOVE_FROM_UNEX_Q"},
	MsgMatchPosted:        {"MsgMatchPosted", "PERUSE_COMM_MSG_MATCH_POSTED_REQ"},
	SearchPostedBegin:     {"SearchPostedBegin", "PERUSE_COMM_SEARCH_POSTED_Q_BEGIN"},
	SearchPostedEnd:       {"SearchPostedEnd", "PERUSE_COMM_SEARCH_POSTED_Q_END"},
	SearchUnexpectedBegin: {"SearchUnexpectedBegin", "PERUSE_COMM_SEARCH_UNEX_Q_BEGIN"},
	SearchUnexpectedEnd:   {"SearchUnexpectedEnd", "PERUSE_COMM_SEARCH_UNEX_Q_END"},
	CustomEvent:           {"CustomEvent", "PERUSE_CUSTOM_EVENT"},
}

func (k HookKind) known() bool { return k > 0 && int(k) < len(hookNames) }

// HookKinds lists all kinds, by number.
func HookKinds() (kinds []HookKind) {
	for k := HookKind(1); k.known(); k++ {
		kinds = append(kinds, k)
	}
	return kinds
}

// HookKindByID returns the kind with that number, or ErrUnknownKind.
func HookKindByID(id int) (HookKind, error) {
	if k := HookKind(id); k.known() {
		return k, nil
	}
	return 0, fmt.Errorf("%w: %d; want 1 to %d", ErrUnknownKind, id, len(hookNames)-1)
}

// HookKindByName returns the kind with that String or PeruseName, or ErrUnknownKind.
func HookKindByName(name string) (HookKind, error) {
	for _, k := range HookKinds() {
		if strings.EqualFold(name, k.String()) || strings.EqualFold(name, k.PeruseName()) {
			return k, nil
		}
	}
	return 0, fmt.Errorf("%w: %q", ErrUnknownKind, name)
}

// String returns the name of the constant.
func (k HookKind) String() string {
	if !k.known() {
		return fmt.Sprintf("HookKind(%d)", int(k))
	}
	return hookNames[k].own
}

// PeruseName returns PERUSE's name for the kind, such as "PERUSE_COMM_REQ_ACTIVATE", or ""
// for an unknown one.
func (k HookKind) PeruseName() string {
	if !k.known() {
		return ""
	}
	return hookNames[k].peruse
}

// HookSettings lists those of [Node.Settings] that decide which events a message has, and when.
func (n *Node) HookSettings() []Setting {
	return slices.DeleteFunc(n.Settings(), func(s Setting) bool {
		return !strings.HasPrefix(s.Field, "EagerLimits[") && !slices.Contains([]string{"Plugins", "Poll", "ConnBudget", "NodeBudget", "MaxAlloc"}, s.Field)
	})
}

// QueueScope says what shares a posted and an unexpected queue, as PERUSE asks of a library:
// always "space". All connections share those of a space, and each group has its own.
func (*Node) QueueScope() string { return "space" }
