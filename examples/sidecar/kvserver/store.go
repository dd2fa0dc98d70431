package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/spindle-go/spindle/examples/sidecar/kv"
	"github.com/spindle-go/spindle/rpc"
)

// entryCharge stands for what an entry costs beside its bytes.
const entryCharge = 64

type store struct {
	mu      sync.Mutex
	values  map[string]string
	room    int
	changed chan struct{} // closed by the next put; nil while nobody waits
}

func (s *store) put(_ context.Context, e kv.Entry) (struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cost := len(e.Key) + len(e.Value) + entryCharge
	if old, ok := s.values[e.Key]; ok {
		cost = len(e.Value) - len(old)
	}
	if cost > s.room {
		return struct{}{}, fmt.Errorf("%w: %d bytes are left", kv.ErrFull, s.room)
	}
	s.values[e.Key], s.room = e.Value, s.room-cost
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	return struct{}{}, nil
}

func (s *store) get(_ context.Context, key string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	if !ok {
		return "", fmt.Errorf("%w: key %q", rpc.ErrNotFound, key)
	}
	return value, nil
}

// await blocks, which holds up no other call.
func (s *store) await(ctx context.Context, key string) (string, error) {
	log.Printf("a client awaits %.100q", key)
	for {
		s.mu.Lock()
		value, ok := s.values[key]
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		if ok {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}
