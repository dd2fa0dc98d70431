package actors

import "github.com/asynkron/protoactor-go/actor"

type (
	// adopt asks the node actor to spawn a listener's or connection's actor.
	adopt struct {
		props *actor.Props
		child child
		reply chan<- bool // false if the node is closing
	}
	// closeOrderly asks the node actor, or a connection's, to lose nothing.
	closeOrderly struct{}
	// abortAll tells the node actor that the time for an orderly close is up.
	abortAll struct{}

	// handshakeDone says that a connection's handshake has left its outcome.
	handshakeDone struct{}
	// tick says that a connection's timer has fired.
	tick struct{}
	// socketSpoke says that a socketReader has its result.
	socketSpoke struct{ reader *socketReader }
	// jobDone says that a job has its result.
	jobDone struct{ job *job }
	// joined says that a link waits at the connection's door.
	joined struct{}
	// routed gives a declared connection its address.
	routed struct{ route *route }
	// linkWanted says that something is to be sent on a declared connection.
	linkWanted struct{}
	// unlinked says that the engine has given up a link, but not the connection.
	unlinked struct{}

	// suspend and resume are the calls of those names.
	suspend struct{ reply chan error }
	resume  struct{ reply chan error }
	// giveUp says that the context of such a call has ended.
	giveUp struct {
		reply chan error
		err   error
	}
	// engineLetGo says that the engine has ended a connection.
	engineLetGo struct{}
)

func (adopt) message()         {}
func (closeOrderly) message()  {}
func (abortAll) message()      {}
func (handshakeDone) message() {}
func (tick) message()          {}
func (socketSpoke) message()   {}
func (jobDone) message()       {}
func (routed) message()        {}
func (joined) message()        {}
func (linkWanted) message()    {}
func (unlinked) message()      {}
func (suspend) message()       {}
func (resume) message()        {}
func (giveUp) message()        {}
func (engineLetGo) message()   {}
func (Event) message()         {}
