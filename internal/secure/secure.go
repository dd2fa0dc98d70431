// Package secure puts TLS 1.3 on a socket, and tells who is at its other end.
// docs/security.md says what that protects.
//
// Both sides always show a certificate, and every check fails closed. No
// session is resumed. A shared key is not kept: only what is derived from it
// is, and no error holds either.
package secure

import (
	"cmp"
	"crypto/tls"
	"errors"
)

// Config is how a node proves itself and checks its peers.
type Config struct {
	shared bool
	client *tls.Config
	server *tls.Config // nil if cannotListen is set
	// cannotListen is why the user's configuration serves for dialling only.
	cannotListen error
}

// New makes a Config from a shared key or from certificates. With neither it
// returns nil.
func New(key string, t *tls.Config) (*Config, error) {
	switch {
	case key != "" && t != nil:
		return nil, errors.New("both a key (SPINDLE_KEY) and Config.TLS are set: choose one")
	case key != "":
		return fromKey(key)
	case t == nil:
		return nil, nil
	case t.MaxVersion != 0 && t.MaxVersion < tls.VersionTLS13:
		return nil, errors.New("Config.TLS.MaxVersion rules out TLS 1.3, the only version in use")
	case t.InsecureSkipVerify && !verifiesItself(t):
		return nil, errors.New("Config.TLS.InsecureSkipVerify would trust any peer: set RootCAs, or VerifyConnection")
	}
	c := &Config{client: harden(t)}
	c.server, c.cannotListen = forListener(t)
	return c, nil
}

// Shared reports whether c comes from a key.
func (c *Config) Shared() bool { return c.shared }

// CheckListen says why c can admit no dialler, if that is so. A nil c passes.
func (c *Config) CheckListen() error {
	if c == nil {
		return nil
	}
	return c.cannotListen
}

func verifiesItself(t *tls.Config) bool {
	return t.VerifyConnection != nil || t.VerifyPeerCertificate != nil
}

func harden(t *tls.Config) *tls.Config {
	t = t.Clone()
	t.MinVersion = tls.VersionTLS13
	t.SessionTicketsDisabled, t.ClientSessionCache = true, nil
	// Short records help a browser to start early, and only cost us.
	t.DynamicRecordSizingDisabled = true
	return t
}

// forListener demands a dialler's certificate. It never leaves the check to the
// system's roots, which vouch for anyone who owns a domain.
func forListener(t *tls.Config) (*tls.Config, error) {
	t = harden(t)
	t.ClientCAs = cmp.Or(t.ClientCAs, t.RootCAs)
	chosenLater := t.GetConfigForClient != nil
	switch {
	case len(t.Certificates) == 0 && t.GetCertificate == nil && !chosenLater:
		return nil, errors.New("a listener needs a certificate in Config.TLS")
	case verifiesItself(t) && (t.ClientAuth == tls.RequireAnyClientCert || t.InsecureSkipVerify && t.ClientCAs == nil):
		t.ClientAuth = tls.RequireAnyClientCert
	case t.ClientCAs != nil || chosenLater:
		t.ClientAuth = tls.RequireAndVerifyClientCert
	default:
		return nil, errors.New("a listener needs ClientCAs or RootCAs in Config.TLS, to check who dials")
	}
	return t, nil
}

// forDial is the configuration for one handshake with host.
func (c *Config) forDial(host, protocol string) *tls.Config {
	t := c.client.Clone()
	t.NextProtos = []string{protocol}
	if !c.shared {
		t.ServerName = cmp.Or(t.ServerName, host, "localhost")
	}
	return t
}

// forAccept is the configuration for one handshake. What the user's
// GetConfigForClient returns is held to the same rules as Config.TLS.
func (c *Config) forAccept(protocol string) *tls.Config {
	t := c.server.Clone()
	t.NextProtos = []string{protocol}
	if choose := t.GetConfigForClient; choose != nil {
		t.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if err != nil {
				return nil, err
			}
			chosen = cmp.Or(chosen, c.server).Clone()
			chosen.GetConfigForClient, chosen.NextProtos = nil, t.NextProtos
			return forListener(chosen)
		}
	}
	return t
}
