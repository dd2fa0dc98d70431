package pubsub

import (
	"cmp"
	"fmt"
	"time"
)

// MaxMessage is the most data that one message carries: 64 MiB.
const MaxMessage = 64 << 20

// Policy says what Publish does about a subscriber whose queue is full.
type Policy int

const (
	// Wait makes Publish wait for room, so the slowest subscriber of a topic sets
	// its pace.
	Wait Policy = iota
	// DropOldest makes room by dropping that subscriber's oldest messages. It
	// learns how many from [Message.Dropped].
	DropOldest
	// Disconnect ends that subscription. The subscriber gets [ErrSlow].
	Disconnect
)

// Config configures a publisher. A zero field takes its default. In sizes, a
// message counts as its topic, its data and up to 5 bytes.
type Config struct {
	// Policy is Wait by default.
	Policy Policy

	// QueueBytes is how much may wait at the publisher for one subscriber. A
	// queue that holds less takes one more message of any size. By default 4 MiB.
	QueueBytes int

	// WindowBytes is how much may be on its way to one subscriber, beyond the
	// reach of the policy; the last frame may exceed it by up to 16 KiB. At most
	// 1 GiB; by default 256 KiB.
	WindowBytes int

	// RetainBytes and RetainTopics bound the last values. Past either, the topics
	// that have been silent for longest are forgotten. By default 16 MiB and
	// 65,536. With a negative RetainBytes no value is kept.
	RetainBytes, RetainTopics int

	// MaxSubscribers is 1,024 by default.
	MaxSubscribers int

	// CloseTimeout is how long Close tries to deliver what is queued. By default
	// 10 s.
	CloseTimeout time.Duration
}

func (c Config) resolve() (Config, error) {
	switch {
	case c.Policy < Wait || c.Policy > Disconnect:
		return c, fmt.Errorf("Config.Policy is %d: use Wait, DropOldest or Disconnect", c.Policy)
	case c.WindowBytes > maxWindowBytes:
		return c, fmt.Errorf("Config.WindowBytes is %d: the limit is 1 GiB", c.WindowBytes)
	}
	c.RetainBytes = cmp.Or(c.RetainBytes, 16<<20)
	err := cmp.Or(
		orDefault("Config.QueueBytes", &c.QueueBytes, 4<<20),
		orDefault("Config.WindowBytes", &c.WindowBytes, 256<<10),
		orDefault("Config.RetainTopics", &c.RetainTopics, 1<<16),
		orDefault("Config.MaxSubscribers", &c.MaxSubscribers, 1024),
		orDefault("Config.CloseTimeout", &c.CloseTimeout, 10*time.Second),
	)
	return c, err
}

// Options configures a subscriber. A zero field takes its default.
type Options struct {
	// LastValue asks for the last message of each topic before its live ones:
	// when subscribing, when a pattern is added, and after a break.
	LastValue bool

	// AwaitPublisher makes the first attempt to subscribe like those after a
	// break: it is repeated until a publisher is there or the context ends. A
	// malformed address still fails at once.
	AwaitPublisher bool

	// Timeout is how long the publisher may take to answer a request. By default
	// 10 s.
	Timeout time.Duration

	// MaxBackoff is the longest pause between attempts to subscribe. Pauses begin
	// at 10 ms and double, and each is varied by up to a half. By default 2 s.
	MaxBackoff time.Duration
}

func (o Options) resolve() (Options, error) {
	err := cmp.Or(
		orDefault("Options.Timeout", &o.Timeout, 10*time.Second),
		orDefault("Options.MaxBackoff", &o.MaxBackoff, 2*time.Second),
	)
	return o, err
}

func orDefault[T int | time.Duration](name string, field *T, value T) error {
	if *field < 0 {
		return fmt.Errorf("%s is %v: it must not be negative", name, *field)
	}
	*field = cmp.Or(*field, value)
	return nil
}
