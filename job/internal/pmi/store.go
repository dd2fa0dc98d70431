package pmi

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// minLimit is the least room for a key or a value that the client works with.
	minLimit = 32
	// maxPiece keeps a whole request within the 1 KiB that launchers read at once.
	maxPiece = 512
	// maxEntry bounds a value, in bytes.
	maxEntry = 4096
	// more ends each piece of a value but the last, and last ends that, so none is empty.
	more, last = "+", "."
)

// ErrNotFound means that the store has no such key.
var ErrNotFound = errors.New("no such entry")

// Put stores any bytes under a key that is one word without =. They travel as
// hexadecimal digits, in as many pieces as the launcher's limit asks for.
func (c *Client) Put(ctx context.Context, key, value string) error {
	if len(value) > maxEntry {
		return fmt.Errorf("PMI put %s: %d bytes: want at most %d", key, len(value), maxEntry)
	}
	rest := hex.EncodeToString([]byte(value))
	for i := 0; ; i++ {
		n, end := c.maxValue-len(more), more
		if len(rest) <= n {
			n, end = len(rest), last
		}
		name := pieceKey(key, i)
		if len(name) > c.maxKey {
			return fmt.Errorf("PMI put %s: the launcher takes keys of at most %d bytes", name, c.maxKey)
		}
		_, err := c.call(ctx, "put", "kvsname="+c.store+" key="+name+" value="+rest[:n]+end, "put_result")
		if err != nil || end == last {
			return err
		}
		rest = rest[n:]
	}
}

// Get returns what a rank has Put before the last Barrier.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	var digits string
	for i := 0; len(digits) <= 2*maxEntry; i++ {
		piece, err := c.get(ctx, pieceKey(key, i))
		if err != nil {
			return "", err
		}
		if body, ok := strings.CutSuffix(piece, more); ok && body != "" {
			digits += body
			continue
		}
		body, ok := strings.CutSuffix(piece, last)
		if value, err := hex.DecodeString(digits + body); ok && err == nil {
			return string(value), nil
		}
		break
	}
	return "", fmt.Errorf("PMI get %s: the value is malformed", key)
}

func pieceKey(key string, i int) string { return key + "." + strconv.Itoa(i) }

func (c *Client) get(ctx context.Context, key string) (string, error) {
	answer, err := c.call(ctx, "get", "kvsname="+c.store+" key="+key, "get_result")
	if errors.Is(err, errRefused) {
		return "", fmt.Errorf("PMI get %s: %w", key, ErrNotFound)
	}
	return answer["value"], err
}

// firstHostOnly matches a mapping whose blocks, (first host, hosts, ranks on each),
// all have host 0 alone.
var firstHostOnly = regexp.MustCompile(`^\(vector(,\(0,1,\d+\))+\)$`)

// OneHost reports whether the launcher says that all ranks are on one host.
func (c *Client) OneHost(ctx context.Context) (bool, error) {
	mapping, err := c.get(ctx, "PMI_process_mapping")
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return firstHostOnly.MatchString(mapping), err
}
