package job

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/spindle-go/spindle"
)

// minKey is the least that a node takes. A derived key would hide a shorter one from it.
const minKey = 16

// nodeKey returns the key that the process's node gets.
func (who identity) nodeKey(config spindle.Config) (string, error) {
	users := strings.TrimSpace(config.Key)
	if users == "" && !config.IgnoreEnv {
		users = getenv(keyVariable)
	}
	switch {
	case config.TLS != nil:
		return config.Key, nil
	case users == "" && who.key == "":
		if config.Insecure {
			return "", nil
		}
		return "", fmt.Errorf("the job has no key: give every rank the same %s, such as spindle keygen prints: %w", keyVariable, spindle.ErrUnauthorized)
	case users == "" || users == who.key || who.key+who.scope == "":
		return cmp.Or(users, who.key), nil
	case len(users) < minKey:
		return "", fmt.Errorf("%s or Config.Key is too short: want at least %d bytes, such as spindle keygen prints", keyVariable, minKey)
	}
	return digest(users, "spindle job key", who.key, who.scope), nil
}

// digest returns 64 hexadecimal digits that tell nothing of the secret.
func digest(secret string, parts ...string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%q", parts)
	return hex.EncodeToString(mac.Sum(nil))
}

func newKey() string { return rand.Text() }

// firstJobOf returns local job 1 in a family that follows from what a launcher
// calls the launch, so that ranks agree on it without a word.
func firstJobOf(launch string) ID {
	sum := sha256.Sum256([]byte(launch))
	return NewID(uint16(1+binary.BigEndian.Uint32(sum[:])%(math.MaxUint16-1)), 1)
}
