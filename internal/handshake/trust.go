package handshake

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"github.com/spindle-go/spindle/internal/secure"
)

// Identity is what TLS and the kernel say of a peer.
type Identity = secure.Identity

// codeUnauthorized marks a Refusal that is an errs.ErrUnauthorized.
const codeUnauthorized = "unauthorized"

// mode is the preamble's flags: what a side demands. It is never negotiated,
// and only lets both sides say why they do not fit.
type mode uint32

const (
	modeOpen mode = iota
	modeKey
	modeCertificates
)

func modeOf(c *secure.Config) mode {
	switch {
	case c == nil:
		return modeOpen
	case c.Shared():
		return modeKey
	default:
		return modeCertificates
	}
}

func (m mode) String() string {
	return [...]string{"neither a key nor certificates", "a key", "certificates"}[m]
}

func (m mode) check(theirs mode) error {
	switch {
	case theirs > modeCertificates:
		return unauthorized(fmt.Sprintf("the peer asks for a security mode (flags %#x) that this version lacks", uint32(theirs)))
	case theirs != m:
		return unauthorized(fmt.Sprintf("the peer has %v, and this node has %v: give both the same SPINDLE_KEY, or both Config.TLS", theirs, m))
	}
	return nil
}

// authenticate follows the preambles, and comes before a side says anything of
// itself. agreed is what the two preambles held.
func (s *stream) authenticate(local Local, agreed []byte) error {
	if local.Security != nil {
		return s.startTLS(local, agreed)
	}
	if !local.SameUser {
		return nil
	}
	peer := local.Security.Identify(s.sock)
	if peer.OurUser() {
		return nil
	}
	const rule = "an abstract socket admits only the same user: set SPINDLE_KEY on both sides, or use unix:/path"
	if !s.dialer {
		// The hello is taken unparsed, so that the dialler can finish writing it.
		if s.skip() == nil {
			_ = s.send(kindRefusal, Refusal{Reason: rule, Code: codeUnauthorized}) // a dialler that is gone needs no reason
		}
	}
	if peer.Process == nil {
		return unauthorized("the peer's user is unknown, and " + rule)
	}
	return unauthorized(fmt.Sprintf("the peer has uid %d and we have %d, and %s", peer.Process.UID, os.Geteuid(), rule))
}

// startTLS names the preambles in the TLS handshake, so it fails if they were
// changed on the way.
func (s *stream) startTLS(local Local, agreed []byte) error {
	conn, err := local.Security.Handshake(s.sock, s.dialer, local.ServerName, "spindle/"+hex.EncodeToString(agreed))
	rejection, rejected := errors.AsType[*secure.Rejection](err)
	switch {
	case err == nil:
		s.sock, s.tls = conn, conn
		return nil
	case !rejected:
		return broken(err)
	case local.Security.Shared():
		return unauthorized(fmt.Sprintf("the two sides do not have the same key (%q): check SPINDLE_KEY", clip(err.Error())))
	case rejection.ByPeer:
		return unauthorized(fmt.Sprintf("the peer turned us away (%q): check both sides' Config.TLS", clip(err.Error())))
	default:
		return unauthorized(fmt.Sprintf("the peer is not trusted (%q): check both sides' Config.TLS", clip(err.Error())))
	}
}
