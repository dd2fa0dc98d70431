package rpc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spindle-go/spindle"
)

const defaultMaxMessage = 64 << 20

// ServerConfig configures a server. A zero field takes its default.
type ServerConfig struct {
	// MaxConcurrent is the most handlers that run at once: by default 1,024.
	MaxConcurrent int
	// MaxQueue is the most calls that wait here for one of those to end: by
	// default 4,096. Further calls wait at their clients. Long requests that were
	// asked for while a handler was free still join the queue.
	MaxQueue int
	// MaxMessage is the longest request or reply, in bytes: by default 64 MiB.
	MaxMessage int
	// MaxBuffered is the memory, in bytes, for one connection's requests that have
	// not started, as much again for those behind a message that is not whole yet,
	// and again for its replies that have not left. Once it is used up, that
	// connection's calls wait at their clients. By default it is twice MaxMessage,
	// and at least 16 MiB.
	MaxBuffered int
	// Interceptors run around every handler, the first outermost.
	Interceptors []Interceptor
}

func (c *ServerConfig) resolve() error {
	err := errors.Join(
		setting("ServerConfig.MaxConcurrent", &c.MaxConcurrent, 1024, 1<<20),
		setting("ServerConfig.MaxQueue", &c.MaxQueue, 4096, 1<<20),
		setting("ServerConfig.MaxMessage", &c.MaxMessage, defaultMaxMessage, spindle.MaxMessage),
		ownInterceptors(&c.Interceptors),
	)
	return cmp.Or(err, setting("ServerConfig.MaxBuffered", &c.MaxBuffered, max(2*c.MaxMessage, 16<<20), 1<<40))
}

// ClientConfig configures a client. A zero field takes its default.
type ClientConfig struct {
	// MaxCalls is the most calls in flight to one server: by default 1,024, and at
	// most 4,096. Further calls wait.
	MaxCalls int
	// MaxMessage is the longest request or reply, in bytes: by default 64 MiB.
	MaxMessage int
	// MaxBackoff is what the pause between two dials of an address grows to, from
	// 5 ms: by default 1 s. Each pause is up to half shorter or longer, by chance.
	MaxBackoff time.Duration
	// HelloTimeout is how long a connected peer may leave the client's greeting
	// unanswered before it is taken to run no server: by default 10 s.
	HelloTimeout time.Duration
	// Interceptors run around every call, the first outermost.
	Interceptors []Interceptor
}

func (c *ClientConfig) resolve() error {
	return errors.Join(
		setting("ClientConfig.MaxCalls", &c.MaxCalls, 1024, maxSlots),
		setting("ClientConfig.MaxMessage", &c.MaxMessage, defaultMaxMessage, spindle.MaxMessage),
		setting("ClientConfig.MaxBackoff", &c.MaxBackoff, time.Second, 24*time.Hour),
		setting("ClientConfig.HelloTimeout", &c.HelloTimeout, 10*time.Second, 24*time.Hour),
		ownInterceptors(&c.Interceptors),
	)
}

func setting[T int | time.Duration](name string, value *T, usual, most T) error {
	if *value < 0 || *value > most {
		return fmt.Errorf("rpc: %s is %v: it must be between 0 and %v", name, *value, most)
	}
	*value = cmp.Or(*value, usual)
	return nil
}

func ownInterceptors(chain *[]Interceptor) error {
	*chain = slices.Clone(*chain)
	if i := slices.IndexFunc(*chain, func(f Interceptor) bool { return f == nil }); i >= 0 {
		return fmt.Errorf("rpc: Interceptors[%d] is nil", i)
	}
	return nil
}
