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
	// socketEnded reports the end of a socket that carries no frames.
	socketEnded struct{ cause error }
	// engineLetGo says that the engine has ended a connection.
	engineLetGo struct{}
)

func (adopt) message()         {}
func (closeOrderly) message()  {}
func (abortAll) message()      {}
func (handshakeDone) message() {}
func (tick) message()          {}
func (socketEnded) message()   {}
func (engineLetGo) message()   {}
func (Event) message()         {}
