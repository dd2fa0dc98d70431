package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
)

// longWait is how long a call waits for a server before the reason is logged.
const longWait = time.Second

// Client makes calls to one or more servers that offer the same methods. Its
// methods are safe from many goroutines.
type Client struct {
	node   *spindle.Node
	config ClientConfig
	log    zerolog.Logger
	life   context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup

	view atomic.Pointer[view] // replaced under mu
	next atomic.Uint32
	// warned says that a long wait has been logged since the last link was made.
	warned atomic.Bool

	mu        sync.Mutex
	endpoints []*endpoint
}

// view is the state of all endpoints at one moment.
type view struct {
	links    []*link // that take calls
	trouble  error   // of the endpoints without one
	hopeless bool    // each of them has failed in a way that waiting does not mend
	replaced chan struct{}
}

// NewClient returns a client that keeps a connection to each address, and gives
// its calls to them in turn. It does not wait: calls do, until a server is there.
func NewClient(node *spindle.Node, config ClientConfig, addrs ...string) (*Client, error) {
	if node == nil {
		return nil, errNoNode
	}
	if len(addrs) == 0 {
		return nil, errors.New("rpc: a client needs an address")
	}
	endpoints := make([]*endpoint, len(addrs))
	for i, addr := range addrs {
		if err := checkAddress(node, addr); err != nil {
			return nil, err
		}
		endpoints[i] = &endpoint{addr: addr}
	}
	return newClient(node, config, endpoints)
}

// NewClientOn returns a client of the server at the other end of conn, which must
// be one of node's. It never closes conn, and has no server once that has ended.
func NewClientOn(node *spindle.Node, conn *spindle.Conn, config ClientConfig) (*Client, error) {
	if node == nil {
		return nil, errNoNode
	}
	if conn == nil {
		return nil, errors.New("rpc: a client needs a connection")
	}
	node.Space(requestSpace).On(conn) // so that another node's panics here, in the caller
	return newClient(node, config, []*endpoint{{shared: conn}})
}

func newClient(node *spindle.Node, config ClientConfig, endpoints []*endpoint) (*Client, error) {
	if err := config.resolve(); err != nil {
		return nil, err
	}
	c := &Client{node: node, config: config, log: loggerOf(node), endpoints: endpoints}
	c.life, c.stop = context.WithCancel(node.Context())
	c.view.Store(&view{replaced: make(chan struct{})})
	for _, e := range endpoints {
		c.tasks.Go(func() { c.maintain(e) })
	}
	return c, nil
}

// Ready waits until a server takes calls, and fails as a call would.
func (c *Client) Ready(ctx context.Context) error {
	if c == nil {
		return noClient("")
	}
	if _, err := c.pick(ctx); err != nil {
		return err
	}
	return nil
}

// Close ends the client and the connections that it has dialled. Calls in flight
// are cancelled and fail with [ErrOutcomeUnknown], all others with [ErrClosed].
// It returns nil. A client also ends when its node closes.
func (c *Client) Close() error {
	if c != nil {
		c.stop()
		c.tasks.Wait()
	}
	return nil
}

// report records that e has a link, or else why not.
func (c *Client) report(e *endpoint, l *link, trouble error, hopeless bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.link, e.trouble, e.hopeless = l, trouble, hopeless
	if l != nil {
		c.warned.Store(false)
	}
	v := &view{hopeless: true, replaced: make(chan struct{})}
	for _, e := range c.endpoints {
		v.hopeless = v.hopeless && e.hopeless
		switch {
		case e.link != nil:
			v.links = append(v.links, e.link)
		case v.trouble == nil:
			v.trouble = e.trouble
		case e.trouble != nil:
			v.trouble = fmt.Errorf("%w; %w", v.trouble, e.trouble)
		}
	}
	close(c.view.Swap(v).replaced)
}

// pick returns the next link that takes calls, and waits if there is none.
func (c *Client) pick(ctx context.Context) (*link, *Error) {
	var late <-chan time.Time
	for {
		if c.life.Err() != nil {
			return nil, newError(ErrClosed, "the client or its node has been closed")
		}
		v := c.view.Load()
		links := v.links
		if slices.ContainsFunc(links, (*link).isRetired) { // which is about to be reported
			links = slices.DeleteFunc(slices.Clone(links), (*link).isRetired)
		}
		switch {
		case len(links) == 1:
			return links[0], nil
		case len(links) != 0:
			return links[c.next.Add(1)%uint32(len(links))], nil
		case v.hopeless:
			return nil, newError(ErrUnavailable, "%w", v.trouble)
		}
		if late == nil {
			late = time.After(longWait)
		}
		select {
		case <-late:
			c.warnOfWait(v.trouble)
		case <-v.replaced:
		case <-c.life.Done():
		case <-ctx.Done():
			if v.trouble == nil {
				return nil, gaveUp(ctx, "while waiting for a server")
			}
			return nil, gaveUp(ctx, "while waiting for a server: "+v.trouble.Error())
		}
	}
}

func (c *Client) warnOfWait(trouble error) {
	if c.warned.Swap(true) {
		return
	}
	why := "no dial has finished yet"
	if trouble != nil {
		why = trouble.Error()
	}
	c.log.Warn().Str("why", why).Msg("a call is waiting for a server, and will until its context ends")
}

func loggerOf(node *spindle.Node) zerolog.Logger {
	return node.Logger().With().Str("package", "rpc").Logger()
}
