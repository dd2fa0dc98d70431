package secure

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// MinKeyBytes is the length of the shortest key.
const MinKeyBytes = 16

// These two are part of the wire format.
const (
	keySalt = "spindle shared key"
	keyInfo = "ed25519 seed 1"
)

var errOtherKey = errors.New("the peer's certificate comes from another key")

func fromKey(key string) (*Config, error) {
	if len(key) < MinKeyBytes {
		return nil, fmt.Errorf("the key (SPINDLE_KEY) needs %d bytes at least: make one with \"spindle keygen\"", MinKeyBytes)
	}
	seed, err := hkdf.Key(sha256.New, []byte(key), []byte(keySalt), keyInfo, ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("derive a certificate from the key: %w", err)
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: "spindle shared key"},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, fmt.Errorf("derive a certificate from the key: %w", err)
	}
	t := harden(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// The pin takes the place of chain, name and dates. crypto/tls still
		// checks that the peer holds the certificate's private key.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errOtherKey
			}
			return nil
		},
	})
	return &Config{shared: true, client: t, server: t}, nil
}
