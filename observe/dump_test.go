package observe_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/stream"
)

func open(t *testing.T, name string) *spindle.Node {
	node := must(spindle.Open(spindle.Config{Name: name, IgnoreEnv: true, Inspect: "off"}))
	t.Cleanup(func() { _ = node.Close() })
	return node
}

// inside runs the calls until the test ends, and is a scene of the nodes.
func inside(t *testing.T, nodes []*spindle.Node, calls ...func(context.Context)) *scene {
	var running sync.WaitGroup
	for _, call := range calls {
		running.Go(func() { call(t.Context()) })
	}
	t.Cleanup(running.Wait)
	return &scene{t: t, query: observe.Query{Nodes: nodes}}
}

func TestTheHandlerServesTextAndJSON(t *testing.T) {
	handler := observe.Handler(observe.Query{Nodes: []*spindle.Node{open(t, "<script>")}})
	get := func(h http.Handler, method, target string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
		return w
	}
	w := get(handler, "GET", "/")
	assert.Equal(t, "text/plain; charset=utf-8", w.Header().Get("Content-Type"))
	assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
	assert.Contains(t, w.Body.String(), `"<script>"  running`)

	var picture observe.Picture
	require.NoError(t, json.Unmarshal(get(handler, "GET", "/?format=json").Body.Bytes(), &picture))
	assert.Equal(t, 1, picture.Version)
	assert.Equal(t, "<script>", picture.Jobs[0].Processes[0].Name)

	assert.Equal(t, http.StatusBadRequest, get(handler, "GET", "/?format=html").Code)
	assert.Equal(t, http.StatusMethodNotAllowed, get(handler, "POST", "/").Code)
	assert.Equal(t, http.StatusNotFound, get(observe.Handler(observe.Query{Job: "none"}), "GET", "/").Code)
}

func TestCallsOutsideTheEngineAndCutListsAreShown(t *testing.T) {
	a, b := open(t, "a"), open(t, "b")
	l := must(a.Listen("127.0.0.1:0"))
	out := must(b.Dial(t.Context(), l.Addr()))
	must(l.Accept(t.Context()))
	for tag := range spindle.Tag(300) {
		require.NoError(t, out.Send(t.Context(), tag/299+tag%299, nil))
	}
	s := inside(t, []*spindle.Node{a}, func(ctx context.Context) { _, _ = l.Accept(ctx) })
	j := s.until(`"a"  blocked`, "spindle.Listener.Accept at ", `unreceived: 2 from "b", tag 1, 0 B`, "... and 291 more unreceived")
	assert.Equal(t, 43, j.Processes[0].UnreceivedCut)
	assert.Empty(t, j.Deadlocks)
}

func TestNodesThatHaveOnlyDeclaredEachOtherAreOneJob(t *testing.T) {
	a, b := open(t, "a"), open(t, "b")
	recv := func(c *spindle.Conn) func(context.Context) {
		return func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			_, _ = c.Recv(ctx, spindle.AnyTag, nil)
		}
	}
	s := inside(t, []*spindle.Node{a, b}, recv(must(a.Declare("b", ""))), recv(must(b.Declare("a", ""))))
	s.until(`possible deadlock: "a" waits for "b", which waits for "a"`, `"a" gives up in `)
}

func TestAnIdleStreamWithAReaderAtEachEndIsNoDeadlock(t *testing.T) {
	a, b := open(t, "a"), open(t, "b")
	l := must(stream.Listen(a, "127.0.0.1:0"))
	read := func(c net.Conn) func(context.Context) {
		return func(ctx context.Context) {
			context.AfterFunc(ctx, func() { c.Close() })
			_, _ = c.Read(make([]byte, 1))
		}
	}
	out := must(stream.Dial(t.Context(), b, l.Addr().String()))
	s := inside(t, []*spindle.Node{a, b}, read(out), read(must(l.Accept())))
	assert.Empty(t, s.until(`recv from "a"`, `recv from "b"`, "stream.Conn.Read at ").Deadlocks)
}

func TestNodesOnAFakeClockCanBeLookedAt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := must(spindle.Open(spindle.Config{IgnoreEnv: true, Poll: spindle.PollSleep}))
		t.Cleanup(func() { assert.NoError(t, node.Close()) })
		s := inside(t, []*spindle.Node{node}, func(ctx context.Context) { _, _ = node.Recv(ctx, spindle.AnyTag, nil) })
		time.Sleep(time.Hour) // a socket would stop the clock
		assert.Empty(t, s.until("spindle.Node.Recv at ", "for 1h0m0s").Deadlocks)
	})
}

func TestAPingPongIsNeverADeadlock(t *testing.T) {
	a, b := open(t, "a"), open(t, "b")
	l := must(a.Listen("127.0.0.1:0"))
	out := must(b.Dial(t.Context(), l.Addr()))
	require.NoError(t, out.Send(t.Context(), 1, nil))
	bounce := func(c *spindle.Conn) func(context.Context) {
		return func(ctx context.Context) {
			for err := error(nil); err == nil; err = c.Send(ctx, 1, nil) {
				_, _ = c.Recv(ctx, spindle.AnyTag, nil)
			}
		}
	}
	s := inside(t, []*spindle.Node{a, b}, bounce(out), bounce(must(l.Accept(t.Context()))))
	for range 5 {
		assert.Empty(t, s.until("2 processes").Deadlocks)
	}
}
