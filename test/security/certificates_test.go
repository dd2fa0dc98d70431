package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

type authority struct {
	t    *testing.T
	root tls.Certificate
	pool *x509.CertPool
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t, pool: x509.NewCertPool()}
	a.root = a.issue("root", func(c *x509.Certificate) {
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
	})
	a.pool.AddCert(a.root.Leaf)
	return a
}

func (a *authority) issue(name string, changes ...func(*x509.Certificate)) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(a.t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	for _, change := range changes {
		change(template)
	}
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if parent == nil {
		parent, signer = template, private
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	require.NoError(a.t, err)
	leaf, err := x509.ParseCertificate(raw)
	require.NoError(a.t, err)
	return tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: private, Leaf: leaf}
}

// config is the least that a user writes. It says nothing of checking diallers.
func (a *authority) config(name string, changes ...func(*x509.Certificate)) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.issue(name, changes...)}, RootCAs: a.pool}
}

func TestEachSideReadsTheOthersCertificate(t *testing.T) {
	ca := newAuthority(t)
	for _, plugin := range hostPlugins() {
		for _, addr := range []string{loopback, socketPath(t)} {
			ours := ca.config("server")
			l := open(t, spindle.Config{TLS: ours}).listen(addr)
			a, b := open(t, spindle.Config{TLS: ca.config("client"), Plugins: []string{plugin}}).connect(l.Addr(), l)
			works(t, a, b)
			assert.Equal(t, "server", a.PeerIdentity().Certificates[0].Subject.CommonName)
			assert.Equal(t, "client", b.PeerIdentity().Certificates[0].Subject.CommonName)
			assert.False(t, b.PeerIdentity().SharedKey)
			assert.Equal(t, tls.NoClientCert, ours.ClientAuth, "the user's configuration is left as it was")
		}
	}
}

func TestBothSidesMustPassTheOthersChecks(t *testing.T) {
	ca, stranger := newAuthority(t), newAuthority(t)
	with := func(c *tls.Config, change func(*tls.Config)) *tls.Config { change(c); return c }
	foreign := with(stranger.config("client"), func(c *tls.Config) { c.RootCAs = ca.pool })
	anonymous := &tls.Config{RootCAs: ca.pool}
	for name, c := range map[string]struct{ listener, dialler *tls.Config }{
		"a dialler of another authority":  {ca.config("server"), foreign},
		"a listener of another authority": {foreign, ca.config("client")},
		"a dialler without a certificate": {ca.config("server"), anonymous},
		"an expired dialler": {ca.config("server"), ca.config("client", func(c *x509.Certificate) {
			c.NotAfter = time.Now().Add(-time.Minute)
		})},
		"a listener for another host": {ca.config("server", func(c *x509.Certificate) { c.IPAddresses = nil }), ca.config("client")},
		"a listener under another ServerName": {ca.config("server"), with(ca.config("client"), func(c *tls.Config) {
			c.ServerName = "elsewhere.test"
		})},
		"a lax ClientAuth": {with(ca.config("server"), func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), foreign},
		"a lax GetConfigForClient": {&tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return ca.config("server"), nil },
		}, anonymous},
		"the user's own check": {with(ca.config("server"), func(c *tls.Config) {
			c.VerifyConnection = func(tls.ConnectionState) error { return errors.New("not on the list") }
		}), ca.config("client")},
	} {
		t.Run(name, func(t *testing.T) {
			server := open(t, spindle.Config{TLS: c.listener})
			open(t, spindle.Config{TLS: c.dialler}).rejected(server.listen(loopback).Addr())
			assert.Len(t, server.warnings(), 1)
		})
	}
}

func TestAListenersConfigurationMayBeChosenForEachDialler(t *testing.T) {
	ca := newAuthority(t)
	l := open(t, spindle.Config{TLS: &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return ca.config("fresh"), nil },
	}}).listen(loopback)
	a, _ := open(t, spindle.Config{TLS: ca.config("client")}).connect(l.Addr(), l)
	assert.Equal(t, "fresh", a.PeerIdentity().Certificates[0].Subject.CommonName)
}

func TestAListenerNeverTrustsTheSystemsRoots(t *testing.T) {
	config := newAuthority(t).config("server")
	config.RootCAs = nil
	_, err := open(t, spindle.Config{TLS: config}).Listen(loopback)
	require.ErrorContains(t, err, "ClientCAs")
}
