package browser

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/view"
	"github.com/spindle-go/spindle/snapshot"
)

// chrome is what the tests read of a saved trace.
type chrome struct {
	TraceEvents []struct{ Name, Ph string }
}

func (c chrome) count(phase string) (n int) {
	for _, e := range c.TraceEvents {
		if e.Ph == phase {
			n++
		}
	}
	return n
}

func TestAJobFromASchemaIsExplainedSavedAndEndedAndLeavesNothing(t *testing.T) {
	h := newHost(t)
	require.NoError(t, os.WriteFile(filepath.Join(h.home, "ring.schema"), []byte("-n 4 ring -steps 9 -work 150ms -deadlock\n"), 0o600))
	view, b := h.view("--schema", "ring.schema")

	b.shows("#deadlocks .certain strong", "Deadlock")
	b.shows("#arrows-note", "messages in view")
	b.until(`all("#waits .edge").length === 4 && state.strip.arrows.some((a) => a.unreceived)`)
	assert.Equal(t, 4, b.count(`.process[data-state="blocked"]`))
	assert.Equal(t, "3|1", b.text(`[data-process="1"] .count, [data-process="2"] .count`))
	assert.Equal(t, 3, b.count("#waits .edge.certain"))
	assert.Contains(t, b.text("#focus"), "recv from 1, tag 8")
	assert.Contains(t, b.text("#focus"), "main.go:")
	assert.Contains(t, b.text("#groups"), "odd2 of 4: 1, 3")
	assert.Contains(t, b.text("#datatypes"), "(float64,32)")
	assert.Equal(t, 4, b.count("#kiviat .sector"))
	assert.Empty(t, b.text("#notes"))
	b.shoot("deadlock")

	b.click(`.process[data-process="3"]`)
	b.shows("#focus", "Barrier")
	b.press(`.process[data-process="3"]`, kb.ArrowLeft)
	b.shows("#focus h2", "Rank 2")

	b.press("#lanes", kb.Home)
	b.until(`!text("#deadlocks") && all("#waits .edge").length === 0`)
	b.click("#snapshot")
	picture := downloaded[observe.Picture](b, "spindle-snapshot.json")
	require.Len(t, picture.Jobs, 1)
	assert.Len(t, picture.Jobs[0].Deadlocks, 1)
	b.shows("#deadlocks", "Deadlock")

	b.click("#save")
	assert.Greater(t, downloaded[chrome](b, "spindle-trace.json").count("s"), 36, "arrows")

	b.click("#end")
	b.shoot("confirm")
	b.click("#keep")
	assert.NoError(t, syscall.Kill(picture.Jobs[0].Processes[0].PID, 0))
	b.click("#end")
	b.click("#really-end")
	b.shows("#said", "has ended")
	for _, p := range picture.Jobs[0].Processes {
		assert.ErrorIs(t, syscall.Kill(p.PID, 0), syscall.ESRCH)
	}
	b.until(`text("#source") === "ended" && !state.moment.changing && all("#end")[0].hidden`)
	b.settle()
	b.shoot("ended")

	view.await("the job has ended")
	require.NoError(t, view.Process.Signal(syscall.SIGINT))
	require.NoError(t, view.Wait())
	left, err := os.ReadDir(h.tmp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAJobWithoutATraceGetsATimelineOfSnapshots(t *testing.T) {
	h := newHost(t)
	job := h.start("spindle", "run", "-n", "20", "--id-file", "id", "ring", "-steps", "3", "-deadlock")
	job.await("ready")
	id, err := os.ReadFile(filepath.Join(h.home, "id"))
	require.NoError(t, err)
	view, b := h.view(strings.TrimSpace(string(id)))

	b.shows("#notes", "built from snapshots")
	b.shows("#legend", "20 blocked")
	b.shows("#deadlocks", "Deadlock")
	b.until(`state.strip.rows.every((row) => atob(row.pixels).at(-1) === "\xff")`)
	assert.Equal(t, 20, b.count(".process"))
	assert.NotContains(t, b.text("#matrix-note"), " 0B")
	b.shoot("snapshots")
	b.click("#save")
	assert.GreaterOrEqual(t, downloaded[chrome](b, "spindle-trace.json").count("X"), 20, "spans")

	assert.True(t, eval[bool](b, `await import("./timeline.js").then(({ drawTimeline }) => {
		const canvas = all("#timeline")[0], moment = state.moment;
		state.moment = { ...moment, end: 2 * moment.end, latest: 2 * moment.end };
		drawTimeline();
		state.moment = moment;
		return canvas.getContext("2d").getImageData(canvas.width - 20, 40, 1, 40).data.includes(255);
	})`), "the rows reach an end that is newer than their strip")

	b.click("#snapshot")
	pid := downloaded[observe.Picture](b, "spindle-snapshot.json").Jobs[0].Processes[1].PID
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	b.click("#latest")
	b.shows("#deadlocks .holdup", "for rank 1, which ")
	assert.True(t, eval[bool](b, `all("#loading")[0].hidden`))
	b.shoot("holdup")
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))

	b.until("!state.trouble")
	require.NoError(t, view.Process.Signal(syscall.SIGINT))
	require.NoError(t, view.Wait())
	b.shows("#trouble", "does not answer")
	b.do(chromedp.Navigate("about:blank"))
	b.takeFaults() // the refused connections
	h.start("spindle", "kill", "--list").await(strings.TrimSpace(string(id)))
}

func TestThePageSaysThatItWaitsUntilTheFirstSnapshotHasCome(t *testing.T) {
	needBrowser(t)
	answer := make(chan struct{})
	page := view.Live(view.Job{Look: func(ctx context.Context) (observe.Job, error) {
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return observe.Job{Processes: []snapshot.Process{{State: snapshot.Running}}}, nil
	}})
	server := httptest.NewServer(page)
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, page.Close())
	})
	b := openTab(t, server.URL+"/#token="+page.Token())
	b.until(`state.moment && await new Promise(requestAnimationFrame)`)
	assert.True(t, eval[bool](b, `all("#loading")[0].checkVisibility() && all("main")[0].hidden`))
	close(answer)
	b.until(`!all("#loading")[0].checkVisibility() && all(".process").length === 1`)
}

func TestAProcessNamedScriptStaysText(t *testing.T) {
	const name = `<script>alert(1)</script><img src=x>`
	h := newHost(t)
	node := h.start("SPINDLE_TRACE=traces", "ring", "-alone", "-name", name)
	node.await("ready")
	_, b := h.view(strconv.Itoa(node.Process.Pid))
	for _, selector := range []string{".process .name", "#focus", "#groups"} {
		b.shows(selector, name)
	}
	b.until(`state.strip?.rows[0]?.marks.length`)
	x, y := b.point(".process", 0.5, 0.5)
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.shows("#tip", name)
	assert.Equal(t, 1, b.count("script"), "the page's own")
	assert.Equal(t, 1, b.count("img"), "the page's own")
	assert.True(t, eval[bool](b, `all("#end")[0].hidden`), "no launcher can end it")
	b.shoot("script")

	assert.Contains(t, eval[string](b, `(() => { try { document.body.innerHTML = "x" } catch (e) { return e.message } })()`), "TrustedHTML")
	b.until(`await new Promise(requestAnimationFrame)`)
	b.takeFaults() // that refusal
}
