// Package handshake turns a stream socket into a link between two nodes.
// docs/handshake.md gives the format.
//
// It never reads past the handshake's last byte, so a link may go on with the
// same socket. The listener has the last word, so a dialler that has a link
// knows that the listener has one too. All that the peer sends is bounded, its
// text is quoted, and each file that it passes is handed to a plugin or closed.
// The socket stays the caller's.
package handshake

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/plugins"
)

// ErrProbe means that the peer hung up without sending a byte.
var ErrProbe = errors.New("the peer hung up without a word")

// Local is this side of a handshake.
type Local struct {
	// Name and ID identify the node; ID tells it from an earlier run.
	Name, ID string
	// PeerTimeout is how soon this side needs heartbeats; negative for never.
	PeerTimeout time.Duration
	// Plugins is every known plugin, best first.
	Plugins []Plugin
	// Features go into the hello.
	Features []string
	// Want, on a dialler, is the name that the peer must have, if any.
	Want string
	// Admit, on a listener, is asked once a link is agreed, and before the
	// dialler is told. The text of its error goes to the dialler.
	Admit func(Result) error
	// Security, if set, puts TLS on the socket, and both sides must pass it.
	Security *secure.Config
	// ServerName is the host that was dialled, for checking its certificate.
	ServerName string
	// SameUser admits only a peer with our uid, unless Security is set.
	SameUser bool
	// Progress, if set, is called by Run after each step that the peer has taken.
	// proven says that the peer has passed Security.
	Progress func(proven bool)
	Terms
}

// Plugin is a known plugin as one side has it.
type Plugin struct {
	Offer
	// Connect is its transport's. It is called only if the plugin is usable.
	Connect func(context.Context, plugins.Session) (plugins.Link, error)
}

// Result is the outcome of a negotiation.
type Result struct {
	// Peer is what the other side said of itself.
	Peer Hello
	// Identity is what is known of it. Negotiate leaves it empty.
	Identity Identity
	// Socket takes the place of the caller's from now on. It may have TLS on it.
	// Closing it never waits.
	Socket net.Conn
	// Plugin names the plugin that gave Link, which has not been started.
	Plugin string
	Link   plugins.Link
	// TookSocket says that Link carries its frames on the handshake's socket.
	TookSocket bool
	// PassedOver lists the plugins that this side ranks higher, best first.
	PassedOver []PassedOver
}

// PassedOver says why a plugin was not used.
type PassedOver struct{ Plugin, Reason string }

// Run is the whole handshake, on the side that dialled or the one that
// accepted. If ctx ends it, the error is ctx's cause.
func Run(ctx context.Context, sock net.Conn, dialer bool, local Local) (Result, error) {
	var peer Hello
	s := newStream(sock, dialer)
	err := s.during(ctx, func() (err error) {
		peer, err = s.meet(local)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return s.negotiate(ctx, local, peer, local.Security.Identify(s.sock))
}

// meet is all that comes before the plugins.
func (s *stream) meet(local Local) (Hello, error) {
	progress := local.Progress
	if progress == nil {
		progress = func(bool) {}
	}
	agreed, err := s.exchangePreambles(modeOf(local.Security))
	if err != nil {
		return Hello{}, err
	}
	progress(false)
	if err := s.authenticate(local, agreed); err != nil {
		return Hello{}, err
	}
	progress(s.tls != nil)
	peer, err := s.exchangeHellos(local)
	if err == nil {
		progress(s.tls != nil)
	}
	return peer, err
}

// Negotiate agrees on a link with a peer whose hello is known. It keeps no
// state, so both sides may run it again on a socket that no link is using.
func Negotiate(ctx context.Context, sock net.Conn, dialer bool, local Local, peer Hello) (Result, error) {
	return newStream(sock, dialer).negotiate(ctx, local, peer, Identity{})
}

func (s *stream) negotiate(ctx context.Context, local Local, peer Hello, id Identity) (result Result, err error) {
	err = s.during(ctx, func() (err error) {
		if result, err = s.choose(ctx, local, peer); err != nil {
			return err
		}
		result.Identity, result.Socket = id, s.sock
		if err = s.conclude(local, result); err != nil {
			_ = result.Link.Close() // the failure to report is the handshake's
			result = Result{}
		}
		return err
	})
	return result, err
}

// conclude passes the listener's last word.
func (s *stream) conclude(local Local, result Result) error {
	if s.dialer {
		return s.expect(kindWelcome, &struct{}{})
	}
	if local.Admit != nil {
		if err := local.Admit(result); err != nil {
			given, _ := errors.AsType[Refusal](err)
			_ = s.send(kindRefusal, Refusal{Reason: describe(err), Code: given.Code}) // a dialler that is gone needs no reason
			return fmt.Errorf("refused: %w", err)
		}
	}
	return s.send(kindWelcome, struct{}{})
}
