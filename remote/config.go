package remote

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// Config holds the settings of [StartWith]. A zero field takes its default.
type Config struct {
	// Codecs carry messages that are not protobuf. They are asked in order, and
	// before protobuf.
	Codecs []Codec

	// Kinds are registered before the first peer can ask for one: see
	// [Remote.Register].
	Kinds map[string]*actor.Props

	// QueueLimit is how many bytes may wait for one node. While that many do,
	// further messages are dead letters. A message counts as its encoding plus 64
	// bytes. By default 64 MiB.
	QueueLimit int

	// MaxMessage is the longest encoding, headers included, that is sent or
	// received: 16 KiB to under 2 GiB. By default 256 MiB.
	MaxMessage int

	// MaxWatches is the most watches on one connection, in each direction. One
	// more is answered with Terminated at once. By default 65,536.
	MaxWatches int

	// MaxSpawned is the most actors of registered kinds that live here at once.
	// By default 65,536.
	MaxSpawned int

	// DialTimeout is how long it may take to reach a node and hear from its
	// remote. By default 10 s.
	DialTimeout time.Duration

	// Redial is how long a dial that fails is tried again, within DialTimeout,
	// before what waits for it is given up; negative means not at all. The next
	// message dials anew. By default 1 s.
	Redial time.Duration
}

func (c Config) withDefaults() (Config, error) {
	c.QueueLimit = cmp.Or(c.QueueLimit, 64<<20)
	c.MaxMessage = cmp.Or(c.MaxMessage, 256<<20)
	c.MaxWatches = cmp.Or(c.MaxWatches, 1<<16)
	c.MaxSpawned = cmp.Or(c.MaxSpawned, 1<<16)
	c.DialTimeout = cmp.Or(c.DialTimeout, 10*time.Second)
	c.Redial = cmp.Or(c.Redial, time.Second)
	switch {
	case c.QueueLimit < 0:
		return c, fmt.Errorf("QueueLimit is negative: %d", c.QueueLimit)
	case c.MaxMessage < frameSize || c.MaxMessage > math.MaxInt32:
		return c, fmt.Errorf("MaxMessage is %d, and must be %d to %d", c.MaxMessage, frameSize, math.MaxInt32)
	case c.MaxWatches < 0:
		return c, fmt.Errorf("MaxWatches is negative: %d", c.MaxWatches)
	case c.MaxSpawned < 0:
		return c, fmt.Errorf("MaxSpawned is negative: %d", c.MaxSpawned)
	case c.DialTimeout < 0:
		return c, fmt.Errorf("DialTimeout is negative: %s", c.DialTimeout)
	}
	for kind, props := range c.Kinds {
		if props == nil {
			return c, fmt.Errorf("kind %q has no props", kind)
		}
	}
	return c, checkCodecs(c.Codecs)
}
