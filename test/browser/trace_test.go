package browser

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/observe/view"
	"github.com/spindle-go/spindle/snapshot"
)

func TestTheOtherViewsFollowTheCursorThroughARecordedTrace(t *testing.T) {
	h := newHost(t)
	require.NoError(t, h.start("SPINDLE_TRACE=traces", "spindle", "run", "-n", "4", "ring", "-steps", "9", "-work", "80ms").Wait())
	_, b := h.view("traces")
	b.settle()
	assert.Equal(t, 4, b.count(`.process[data-state="ended"]`))
	assert.True(t, eval[bool](b, `all("#end, #snapshot").every((button) => button.hidden)`))
	assert.Contains(t, b.text("#datatypes"), "(float64,32)")
	assert.Empty(t, eval[string](b, "location.hash"), "the token stays out of the history")
	views := func() []string {
		return []string{b.text("#processes"), b.text("#focus"), b.text("#matrix-note"), b.text("#waits-note"),
			eval[string](b, `all("#kiviat")[0].outerHTML`), eval[string](b, `all("#matrix")[0].toDataURL()`)}
	}
	atEnd := views()

	// A click into one of rank 1's receives, which a slow start could have made narrow.
	eval[bool](b, `await import("./store.js").then(({ update }) => !update({ window: [state.strip.rows[0].marks[0].at, state.moment.end] }))`)
	b.settle()
	at := eval[[2]float64](b, `await import("./lanes.js").then(({ lanes }) => {
		const wait = state.strip.rows[1].labels.findLast((label) => label.text === "recv from 0, tag 1");
		const box = all("#timeline")[0].getBoundingClientRect();
		return [box.x + lanes().x((wait.from + wait.to) / 2), box.y + lanes().y(1.5)];
	})`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	b.shows("#focus h2", "Rank 1")
	b.settle()
	assert.Contains(t, b.text("#focus"), "recv from 0, tag 1")
	assert.Equal(t, 1, b.count(`#waits [data-tip="rank 1 waits for rank 0"]`))
	for i, now := range views() {
		assert.NotEqual(t, atEnd[i], now, "view %d", i)
	}
	b.click("#fit")
	b.settle()
	b.shoot("trace")

	width := func() float64 {
		b.settle()
		return eval[float64](b, "(state.strip.to - state.strip.from) / state.moment.end")
	}
	b.click("#zoom-in")
	assert.InDelta(t, 0.5, width(), 0.01)
	b.press("#lanes", "++")
	assert.InDelta(t, 0.125, width(), 0.01)
	b.click("#zoom-out")
	assert.InDelta(t, 0.25, width(), 0.01)
	x, y := b.point("#timeline", 0.3, 0.5)
	b.do(chromedp.MouseEvent("mouseWheel", x, y, func(p *input.DispatchMouseEventParams) { p.DeltaX, p.DeltaY = 1, -200 }))
	b.until("state.window[1] - state.window[0] < state.moment.end / 7")
	from := eval[float64](b, "state.window[0]")
	b.do(chromedp.DragAndDropXY(x-100, y, x, y))
	assert.Less(t, eval[float64](b, "state.window[0]"), from)
	cursor := eval[float64](b, "state.cursor")
	b.press("#lanes", kb.ArrowLeft)
	assert.Less(t, eval[float64](b, "state.cursor"), cursor)
	b.click("#fit")
	b.until("state.strip.to === state.moment.end && state.strip.from === 0")

	b.click("#latest")
	b.shows("#legend", "4 ended")
	light := views()[5]
	b.click("#by-messages")
	b.until(`all("#by-messages")[0].ariaPressed === "true"`)
	assert.NotEqual(t, light, views()[5])
	b.click("#save")
	assert.Greater(t, downloaded[chrome](b, "spindle-trace.json").count("s"), 36, "arrows")

	b.do(chromedp.EmulateViewport(800, 1500), chromedp.Reload())
	b.shows("#legend", "4 ended")
	b.settle()
	b.shoot("narrow")
	assert.True(t, eval[bool](b, "document.documentElement.scrollWidth <= innerWidth"))
}

func TestTheTraceOfAKilledJobOpensAtItsDeadlock(t *testing.T) {
	h := newHost(t)
	job := h.start("SPINDLE_TRACE=traces", "spindle", "run", "-n", "3", "ring", "-steps", "1", "-deadlock")
	job.await("ready")
	require.Eventually(t, func() bool {
		recorded, err := trace.Load(filepath.Join(h.home, "traces"))
		return err == nil && !slices.ContainsFunc(recorded.Processes, func(p trace.Process) bool {
			return len(p.Calls) == 0 || p.Calls[len(p.Calls)-1].Tag != 8 || p.States[len(p.States)-1].State != snapshot.Blocked
		})
	}, patience, pollEvery)
	require.NoError(t, job.Process.Signal(syscall.SIGTERM))
	require.Error(t, job.Wait())
	_, b := h.view("traces")
	b.shows("#deadlocks .possible", "0 → 1 → 2 → 0")
	assert.Equal(t, 3, b.count("#waits .edge.possible"))
	b.settle()
	b.shoot("killed")
}

func TestWithoutTheTokenThePageShowsNothingAndSaysWhy(t *testing.T) {
	needBrowser(t)
	server := httptest.NewServer(view.Recorded("secret", ring(4, 1)))
	t.Cleanup(server.Close)
	b := openTab(t, server.URL)
	b.shows("#trouble", "needs its token")
	assert.NotContains(t, b.text("html"), "secret")
}

func TestAMillionEventsOf128RanksStayOnTheServer(t *testing.T) {
	needBrowser(t)
	handler := view.Recorded("ring", ring(128, 2000))
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b := openTab(t, server.URL+"/#token="+handler.Token())
	b.shows("#arrows-note", "256,000 messages in view · zoom in for arrows")
	assert.Equal(t, 128, b.count(".process"))
	assert.Equal(t, 128, eval[int](b, "state.strip.rows.length"))

	b.do(chromedp.MouseClickXY(b.point("#timeline", 0.6, 0.4)))
	b.settle()
	eval[bool](b, `await import("./store.js").then(({ update }) => !update({ cursor: 1_200_600_000 }))`)
	b.shows("#legend", "60 running")
	b.shoot("large")
	// The time from a key to the frame that shows the server's answer.
	timed := func(key, done string) time.Duration {
		return time.Duration(1e6 * eval[float64](b, fmt.Sprintf(`await (async (began) => {
			all("#lanes")[0].dispatchEvent(new KeyboardEvent("keydown", { key: %q }));
			while (!(%s)) await new Promise(requestAnimationFrame);
			await new Promise(requestAnimationFrame);
			return performance.now() - began;
		})(performance.now())`, key, done))).Round(time.Millisecond)
	}
	const zoomed = "state.strip.to - state.strip.from === state.window[1] - state.window[0]"
	for range 3 {
		t.Log("cursor", timed("ArrowLeft", "state.moment.at === state.cursor"), "zoom", timed("+", zoomed))
	}
	b.press("#lanes", "++++")
	b.until(zoomed)
	b.shows("#arrows-note", "arrows only for rank")
	b.shoot("large-zoomed")

	side := eval[int](b, `all("#matrix")[0].height`)
	b.click("section:has(#matrix) .enlarge")
	b.until(fmt.Sprintf(`all("#matrix")[0].height > %d`, side))
	b.shoot("large-matrix")
	b.click("#timeline-panel .enlarge")
	b.until(`!all("#charts")[0].checkVisibility()`)

	b.click("#tall")
	b.until("state.strip.rows.length < 64 && state.strip.rows.some((row) => row.labels.length)")
	b.press(`.process[aria-selected="true"]`, kb.End)
	b.press("#lanes", kb.ArrowUp)
	b.until("state.strip.first + state.strip.rows.length > 126")
	b.shoot("large-tall")
	assert.Less(t, eval[int](b, `Math.max(...performance.getEntriesByType("resource").map((r) => r.decodedBodySize))`), 1<<20)
	assert.Less(t, b.count("*"), 5000)
}

// ring is a trace in which each rank works, sends to the next and waits for the one before.
// A step of one rank has five events: two spans, two calls and a message.
func ring(ranks, steps int) *trace.Trace {
	const stepNS, flightNS = 1_000_000, 20_000
	t := &trace.Trace{End: int64(steps) * stepNS, Spaces: []trace.Space{{}}, Groups: []trace.Group{{Name: "world"}}}
	for rank := range ranks {
		t.Processes = append(t.Processes, trace.Process{Name: fmt.Sprint("node-", rank), Program: "ring", Rank: rank, File: "made up", End: t.End, Closed: true})
		t.Groups[0].Members = append(t.Groups[0].Members, rank)
	}
	for step := range steps {
		start := int64(step) * stepNS
		// Within a step the ranks send in the order of their work, which is a sawtooth.
		for work := range 32 {
			for rank := (32 - (step/100)%32 + work) % 32; rank < ranks; rank += 32 {
				p, next, sent := &t.Processes[rank], (rank+1)%ranks, start+300_000+int64(work)*18_000
				end := start + stepNS
				p.States = append(p.States, trace.Span{Start: start, End: sent, State: snapshot.Running}, trace.Span{Start: sent, End: end, State: snapshot.Blocked})
				p.Calls = append(p.Calls,
					trace.Call{Start: sent, End: sent, Op: "send", Peer: next, Size: 4096},
					trace.Call{Start: sent, End: end, Op: "recv", Peer: (rank + ranks - 1) % ranks, Size: 4096, Waited: end - sent})
				t.Messages = append(t.Messages, trace.Message{From: rank, To: next, Sent: sent, Arrived: sent + flightNS, Matched: sent + flightNS, Received: end, Size: 4096})
			}
		}
	}
	return t
}
