package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Each round rewrites the keys that stay, and adds or deletes the one that does not.
var (
	residents = []string{"warp", "weft", "loom"}
	keys      = append([]string{visitor}, residents...)
)

const visitor = "shuttle"

// valueOf repeats the round all through a value, so that a client can tell a
// mixture of two without relying on the checksum.
func valueOf(key string, round int) string {
	word := strconv.Itoa(round) + " " + key + " "
	return strings.Repeat(word, (maxEntry-len(key))/len(word))
}

func change(t table, round int) error {
	for _, key := range residents {
		if err := t.set(key, valueOf(key, round)); err != nil {
			return err
		}
	}
	if round%2 == 0 {
		return t.set(visitor, valueOf(visitor, round))
	}
	t.delete(visitor)
	return nil
}

// audit looks keys up until it has seen the server change them many times. It
// fails at a value that is torn, older than one seen before, or missing.
func audit(ctx context.Context, r *reader) (lookups int, err error) {
	const leastTime, leastChanges = 200 * time.Millisecond, 100
	latest := map[string]int{}
	for start, changes := time.Now(), 0; changes < leastChanges || time.Since(start) < leastTime; lookups++ {
		key := keys[lookups%len(keys)]
		value, found, err := r.lookup(ctx, key)
		if err != nil {
			return lookups, err
		}
		if !found && key == visitor {
			continue
		}
		digits, _, _ := strings.Cut(value, " ")
		round, err := strconv.Atoi(digits)
		if err != nil || value != valueOf(key, round) || round < latest[key] {
			return lookups, fmt.Errorf("after round %d, %q is %q", latest[key], key, value)
		}
		if round > latest[key] {
			latest[key] = round
			changes++
		}
	}
	return lookups, nil
}
