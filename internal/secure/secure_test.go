package secure

import (
	"crypto/x509"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The expected value is what "openssl kdf" and "openssl pkey" derive.
func TestAKeyGivesTheSameCertificateInEveryVersion(t *testing.T) {
	c, err := New("0123456789abcdef", nil)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(c.client.Certificates[0].Certificate[0])
	require.NoError(t, err)
	assert.Equal(t, "302a300506032b6570032100bd190a33ced5bdec03034ca570fae9910c17f18ef03f7a7d001c8ee4e2d5d59c", hex.EncodeToString(certificate.RawSubjectPublicKeyInfo))
}

func TestOnlyTheSamePeerMayTakeAPeersPlace(t *testing.T) {
	holder := func(key, name string, chained bool) Identity {
		return Identity{Chained: chained, Certificates: []*x509.Certificate{
			{RawSubjectPublicKeyInfo: []byte(key), DNSNames: []string{name}},
		}}
	}
	user := func(uid, pid int) Identity { return Identity{Process: &Process{UID: uid, PID: pid}} }
	for name, c := range map[string]struct {
		a, b Identity
		same bool
	}{
		"nothing is known":          {Identity{}, Identity{}, true},
		"another pid":               {user(1, 1), user(1, 2), true},
		"another user":              {user(1, 1), user(2, 1), false},
		"an unknown user":           {user(0, 1), Identity{}, false},
		"the same key":              {holder("k", "a", false), holder("k", "a", false), true},
		"a renewed certificate":     {holder("k", "a", true), holder("l", "a", true), true},
		"a name nobody vouches for": {holder("k", "a", true), holder("l", "a", false), false},
		"another name":              {holder("k", "a", true), holder("l", "b", true), false},
		"no certificate":            {holder("k", "a", true), Identity{}, false},
	} {
		assert.Equal(t, c.same, c.a.Same(c.b), name)
		assert.Equal(t, c.same, c.b.Same(c.a), name)
	}
}
