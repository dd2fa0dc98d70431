package pubsub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/spindle-go/spindle"
)

var errPublisherClosed = fmt.Errorf("pubsub: publisher: %w", spindle.ErrClosed)

// Publisher sends each message to the subscribers that want its topic. Its
// methods are safe from many goroutines.
type Publisher struct {
	config   Config
	hub      *hub
	space    *spindle.Space
	listener *spindle.Listener // nil without an address
	life     context.Context   // ends when nothing more will be delivered
	abort    context.CancelFunc
	held     chan struct{} // says that a burst has begun
	done     chan struct{} // closed when it is closed and no feed runs

	mu      sync.Mutex
	closed  bool
	warned  bool // warnOfLoss has counted
	feeds   []*feed
	running int    // feeds whose goroutine has not ended
	cut     int    // feeds that did not get their end across
	epoch   uint64 // counts changes to the feeds and their patterns, from 1
	topics  topics
	waiters waiters
	burst   burst
	hurried bool // the message being published has left by itself
	stats   PublisherStats
}

// PublisherStats are a publisher's counters.
type PublisherStats struct {
	// Subscribers counts the present subscriptions.
	Subscribers int
	// Published counts the calls of Publish that returned nil.
	Published uint64
	// Dropped counts messages dropped from a queue, once for each subscriber.
	// Disconnected counts subscriptions that the policy has ended.
	Dropped, Disconnected uint64
	// QueuedMessages and QueuedBytes add up the queues of all subscribers.
	QueuedMessages, QueuedBytes int
	// RetainedBytes is the size of the last values.
	RetainedBytes int
}

// Listen starts a publisher at addr, which is as for [spindle.Node.Listen]. With
// an empty addr it has no listener of its own; a node may have one such publisher.
//
// A connection that came to no publisher's address, whoever listened or dialled,
// is served by the publisher without an address, or else by the node's oldest.
func Listen(node *spindle.Node, addr string, config Config) (*Publisher, error) {
	if node == nil {
		return nil, fmt.Errorf("pubsub: listen: %w", errNoNode)
	}
	config, err := config.resolve()
	if err == nil {
		err = context.Cause(node.Context())
	}
	if err != nil {
		return nil, fmt.Errorf("pubsub: listen: %w", err)
	}
	p := &Publisher{config: config, hub: hubOf(node), space: node.Space(mainSpace), epoch: 1}
	p.held, p.done = make(chan struct{}, 1), make(chan struct{})
	p.topics = topics{byName: map[string]*topic{}, maxBytes: max(0, config.RetainBytes), maxTopics: config.RetainTopics}
	p.life, p.abort = context.WithCancel(node.Context())
	if err := p.hub.add(p, addr); err != nil {
		p.abort()
		return nil, fmt.Errorf("pubsub: listen: %w", err)
	}
	go p.run(node.Subscribe(p.onEvent))
	return p, nil
}

// onEvent gets the warning out before Node.Close returns and the program exits:
// that waits for the events of its connections, and for no goroutine of ours.
func (p *Publisher) onEvent(spindle.Event) {
	if p.hub.node.Context().Err() != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.warnOfLoss()
	}
}

// warnOfLoss logs, once, what is queued when the node closes. The caller holds mu.
func (p *Publisher) warnOfLoss() {
	if p.warned || p.hub.node.Context().Err() == nil {
		return
	}
	p.warned = true
	messages, subscribers := 0, 0
	for _, f := range p.feeds {
		if n := f.queue.messages + f.inHand; n != 0 {
			messages += n
			subscribers++
		}
	}
	if messages != 0 {
		log := loggerOf(p.hub.node)
		log.Warn().Str("addr", p.Addr()).Int("messages", messages).Int("subscribers", subscribers).
			Msg("queued messages are lost, since the node has closed: call Publisher.Close before Node.Close")
	}
}

func (p *Publisher) run(unsubscribe func()) {
	defer unsubscribe()
	for {
		select {
		case <-p.held:
			p.endBurst()
		case <-p.life.Done():
			p.beginClose()
			return
		}
	}
}

// Addr is what a subscriber passes to [Subscribe]. It is empty without a listener.
func (p *Publisher) Addr() string {
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr()
}

// Publish sends data to the present subscribers of a topic, and makes it the
// topic's last value. data may be reused when it returns.
//
// Only under the policy [Wait] does it wait: until all those subscribers have room
// at once. If it returns an error, ctx's included, it has done nothing: nobody
// gets the message, and the last value is unchanged. A wait that ctx ends names
// the subscriber that had no room.
func (p *Publisher) Publish(ctx context.Context, topic string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var large *blob
	if recordHeader+len(topic)+len(data) > frameBytes {
		if len(topic) > maxTopicBytes {
			return fmt.Errorf("pubsub: publish: %w", checkTopic(topic))
		}
		if len(data) > MaxMessage {
			return fmt.Errorf("pubsub: publish: %w: %d bytes, and the limit is 64 MiB", spindle.ErrTooLarge, len(data))
		}
		large = newBlob(topic, data)
		defer large.release()
	}

	p.mu.Lock()
	t, err := p.admit(ctx, topic)
	if err != nil {
		p.mu.Unlock()
		return err
	}
	m := p.topics.record(t, data, large)
	var behind *feed
	for _, f := range t.route {
		if f.offer(m) {
			behind = f
		}
	}
	if p.stats.Published++; p.hurried {
		p.hurried = false
		p.burst.sent(monotonic())
	}
	p.mu.Unlock()
	if behind != nil && p.config.Policy != Wait {
		heed(behind)
	}
	return nil
}

// open looks at life too: when the node closes, the feeds may end and wake a
// waiting call before closed is set.
func (p *Publisher) open() bool { return !p.closed && p.life.Err() == nil }

// admit returns the topic, with its route up to date, once a message may go there.
func (p *Publisher) admit(ctx context.Context, name string) (*topic, error) {
	for p.open() {
		t, err := p.topics.find(name)
		if err != nil {
			return nil, fmt.Errorf("pubsub: publish: %w", err)
		}
		if t.epoch != p.epoch {
			clear(t.route)
			t.route, t.epoch = t.route[:0], p.epoch
			for _, f := range p.feeds {
				if f.filter.matches(name) {
					t.route = append(t.route, f)
				}
			}
		}
		if p.config.Policy != Wait {
			return t, nil
		}
		i := slices.IndexFunc(t.route, (*feed).full)
		if i < 0 {
			return t, nil
		}
		slow := t.route[i].lane
		if err := p.waiters.wait(ctx, &p.mu); err != nil {
			return nil, fmt.Errorf("pubsub: publish: %w: the queue of subscriber %q at %q is full: it has to call Recv or Close, or else choose another Config.Policy",
				err, slow.PeerName(), slow.RemoteAddr())
		}
	}
	return nil, errPublisherClosed
}

// heed lets f's acknowledgements in. With one processor, a loop that publishes and
// never waits would keep them out for a time slice, and make f look slow.
func heed(f *feed) {
	if runtime.GOMAXPROCS(0) == 1 {
		_, _ = f.lane.TryProbe(spindle.Match{}) // only for its poll of the link
		runtime.Gosched()
	}
}

// WaitSubscribers returns when the publisher has n subscribers or more.
func (p *Publisher) WaitSubscribers(ctx context.Context, n int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.open() {
		if len(p.feeds) >= n {
			return nil
		}
		if err := p.waiters.wait(ctx, &p.mu); err != nil {
			return err
		}
	}
	return errPublisherClosed
}

// Stats returns the publisher's counters.
func (p *Publisher) Stats() PublisherStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Subscribers, stats.RetainedBytes = len(p.feeds), p.topics.bytes
	for _, f := range p.feeds {
		stats.QueuedMessages += f.queue.messages
		stats.QueuedBytes += f.queue.liveBytes + f.queue.lastBytes
	}
	return stats
}

// Close is Shutdown, with Config.CloseTimeout as its limit.
func (p *Publisher) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), p.config.CloseTimeout)
	defer cancel()
	return p.Shutdown(ctx)
}

// Shutdown gives up the address and delivers what is queued: nil says that all of
// it has reached the node of each subscriber that is still there. Subscribers
// receive it and then [ErrBreak]. Calls of Publish that wait, and later ones, fail
// with [spindle.ErrClosed]. Connections stay open.
//
// When ctx ends first, what is left is dropped and the error wraps ctx's. Closing
// the node drops it too, with a warning in the log, so close the publisher before.
func (p *Publisher) Shutdown(ctx context.Context) error {
	p.beginClose()
	var err error
	if p.listener != nil {
		err = p.listener.Close()
	}
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	p.abort()
	<-p.done
	if p.cut != 0 {
		who := "1 subscriber"
		if p.cut > 1 {
			who = fmt.Sprintf("%d subscribers", p.cut)
		}
		err = errors.Join(err, fmt.Errorf("pubsub: close: %s may lack messages: %w", who, cmp.Or(ctx.Err(), spindle.ErrClosed)))
	}
	return err
}

func (p *Publisher) beginClose() {
	p.hub.remove(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnOfLoss()
	if p.closed {
		return
	}
	p.closed = true
	p.waiters.wakeAll()
	p.topics = topics{}
	for _, f := range p.feeds {
		f.startPump()
	}
	if p.running == 0 {
		close(p.done)
	}
}

// retire is the last act of a feed's goroutine.
func (p *Publisher) retire(arrived bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !arrived {
		p.cut++
	}
	if p.running--; p.closed && p.running == 0 {
		close(p.done)
	}
}
