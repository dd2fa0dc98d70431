package pubsub

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
)

// maxRetired is how many listeners of closed publishers a hub remembers.
const maxRetired = 256

// hub takes the requests of all subscribers of a node, since its publishers share
// one space. It lives as long as the node: a request that nobody took would keep
// its connection from being freed. Its mu is taken before a publisher's.
type hub struct {
	node    *spindle.Node
	serving sync.Once

	mu         sync.Mutex
	publishers []*Publisher
	opening    int // listeners that may have connections, and no publisher yet
	// retired keeps the connections of a closed publisher from another's feed.
	retired []*spindle.Listener
	feeds   map[feedKey]*feed
}

type feedKey struct {
	conn *spindle.Conn
	id   uint64
}

var hubs = struct {
	sync.Mutex
	of map[*spindle.Node]*hub
}{of: map[*spindle.Node]*hub{}}

func hubOf(node *spindle.Node) *hub {
	hubs.Lock()
	defer hubs.Unlock()
	h := hubs.of[node]
	if h == nil {
		h = &hub{node: node, feeds: map[feedKey]*feed{}}
		hubs.of[node] = h
		context.AfterFunc(node.Context(), func() {
			hubs.Lock()
			defer hubs.Unlock()
			delete(hubs.of, node)
		})
	}
	return h
}

func loggerOf(node *spindle.Node) zerolog.Logger {
	return node.Logger().With().Str("package", "pubsub").Logger()
}

// add gives p its listener and makes it known. The first publisher takes the
// requests that have waited.
func (h *hub) add(p *Publisher, addr string) (err error) {
	h.mu.Lock()
	if addr != "" {
		h.opening++
		h.mu.Unlock()
		p.listener, err = h.node.Listen(addr)
		h.mu.Lock()
		h.opening--
	} else if slices.ContainsFunc(h.publishers, func(other *Publisher) bool { return other.listener == nil }) {
		err = errors.New("the node has a publisher without an address already")
	}
	if err == nil {
		h.publishers = append(h.publishers, p)
	}
	h.mu.Unlock()
	if err == nil {
		h.serving.Do(func() {
			h.node.Space(mainSpace).Handle(spindle.Match{Ignore: ^directionMask}, h.handle)
			h.node.Space(ackSpace).Handle(spindle.AnyTag, h.handleAck)
		})
	}
	return err
}

func (h *hub) remove(p *Publisher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.Index(h.publishers, p)
	if i < 0 {
		return
	}
	h.publishers = slices.Delete(h.publishers, i, i+1)
	if p.listener != nil {
		h.retired = append(h.retired[max(0, len(h.retired)+1-maxRetired):], p.listener)
	}
}

// publisherFor chooses by the address that c came to. A connection that came to no
// publisher's is served by the one without an address, or else by the oldest.
func (h *hub) publisherFor(c *spindle.Conn) (*Publisher, reason) {
	var choice *Publisher
	for _, p := range h.publishers {
		if p.listener != nil && p.listener.Took(c) {
			return p, 0
		}
		if choice == nil || p.listener == nil {
			choice = p
		}
	}
	if h.opening != 0 {
		return nil, reasonOpening
	}
	i := slices.IndexFunc(h.retired, func(l *spindle.Listener) bool { return l.Took(c) })
	if i < 0 && choice != nil {
		return choice, 0
	}
	for _, p := range h.publishers {
		if i >= 0 && p.Addr() == h.retired[i].Addr() {
			return p, 0
		}
	}
	return nil, reasonNoPublisher
}

// handle runs on the poller. It replies at most once, which fails only on a
// connection that has ended.
func (h *hub) handle(m spindle.Message) {
	ver, k, id := parseTag(m.Tag)
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[feedKey{m.Conn, id}]
	switch {
	case f != nil:
		f.saidBye = f.saidBye || k == kindBye
		f.handle(m)
	case k == kindBye:
		_ = m.Reply(makeTag(kindFarewell, id), nil)
	case ver == version && k == kindChange:
		w, _ := parseWish(m.Data)
		_ = m.Reply(makeTag(kindChanged, id), new(pair).set(w.serial, uint64(reasonLeft)))
	default:
		if why := h.admit(m); why != 0 {
			_ = m.Reply(makeTag(kindEnd, id), new(pair).set(uint64(why), 0))
		}
	}
}

// handleAck ignores an acknowledgement that has crossed its subscription's end.
func (h *hub) handleAck(m spindle.Message) {
	_, _, id := parseTag(m.Tag)
	h.mu.Lock()
	f := h.feeds[feedKey{m.Conn, id}]
	h.mu.Unlock()
	if f != nil {
		f.acknowledge(m)
	}
}

// admit starts a subscription, or says why not.
func (h *hub) admit(m spindle.Message) reason {
	ver, k, id := parseTag(m.Tag)
	w, err := parseWish(m.Data)
	if ver != version || k != kindHello || err != nil {
		return reasonProtocol
	}
	p, why := h.publisherFor(m.Conn)
	if p == nil {
		return why
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.open():
		return reasonNoPublisher
	case p.running >= p.config.MaxSubscribers:
		return reasonFull
	}
	f := &feed{p: p, key: feedKey{m.Conn, id}, lane: p.space.On(m.Conn), wake: make(chan struct{}, 1)}
	f.ctx, f.cancel = context.WithCancel(p.life)
	h.feeds[f.key], p.feeds = f, append(p.feeds, f)
	p.running++
	f.want(w)
	_ = m.Reply(makeTag(kindWelcome, id), new(pair).set(uint64(p.config.WindowBytes), 0))
	f.flush()
	go f.run()
	return 0
}

// forget is called when f has posted its end, so a farewell is its last frame.
func (h *hub) forget(f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.feeds, f.key); f.saidBye {
		f.lane.PostSend(makeTag(kindFarewell, f.key.id), nil)
	}
}
