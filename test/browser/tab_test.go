package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pollEvery = 20 * time.Millisecond

var (
	chromium     context.Context
	closeBrowser = func() {}
)

// needBrowser starts the one Chromium that all tests use in turn.
func needBrowser(t *testing.T) {
	if chromium != nil {
		return
	}
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("CI") != "true" {
		t.Skip("no chromium on PATH")
	}
	require.NotEmpty(t, path, "no chromium on PATH")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.UserDataDir(filepath.Join(programs, "profile")), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for flag := range strings.FieldsSeq(`headless disable-gpu disable-quic no-first-run disable-background-networking
		disable-component-update disable-sync disable-dev-shm-usage disable-lcd-text`) {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	closeBrowser = func() { _ = chromedp.Cancel(ctx); stop() } // stop kills what has not closed
	require.NoError(t, chromedp.Do(ctx))
	chromium = ctx
}

// tab is an open page. Its test fails if the page logs an error or asks another server for anything.
type tab struct {
	t         *testing.T
	ctx       context.Context
	downloads string

	mu     sync.Mutex
	faults []string
}

func openTab(t *testing.T, address string) *tab {
	ctx, closeTab := chromedp.NewContext(chromium)
	ctx, cancel := context.WithTimeout(ctx, patience)
	b := &tab{t: t, ctx: ctx, downloads: t.TempDir()}
	t.Cleanup(func() {
		assert.Empty(t, b.takeFaults())
		cancel()
		closeTab()
	})
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	require.NoError(t, chromedp.Listen(ctx, func(event any) { b.note(event, "http://"+parsed.Host+"/") }))
	_, err = chromedp.Call(ctx, network.Enable, network.EnableParams{})
	require.NoError(t, err)
	_, err = chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1440, 860), chromedp.Navigate(address))
	return b
}

func (b *tab) note(event any, origin string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(strings.TrimPrefix(e.Request.URL, "blob:"), origin) {
			b.faults = append(b.faults, "a request for "+e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.faults = append(b.faults, "console."+string(e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.faults = append(b.faults, e.Entry.Text)
		}
	}
}

func (b *tab) takeFaults() (faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	faults, b.faults = b.faults, nil
	return faults
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// prelude gives expressions all(selector), text(selector), and the page's state.
const prelude = `const all = (s) => [...document.querySelectorAll(s)], text = (s) => all(s).map((e) => e.textContent).join("|");
	const { state } = await import("./store.js");`

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf("(async () => { %s return %s; })()", prelude, expression), chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return value
}

// until waits for an expression to hold.
func (b *tab) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience / 4); !eval[bool](b, "Boolean("+expression+")"); time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			b.shoot("failure")
			require.FailNow(b.t, "never held: "+expression, "%v\n%s", b.takeFaults(), eval[string](b, `document.body.innerText.replace(/\s+/g, " ")`))
		}
	}
}

func (b *tab) shows(selector, want string) {
	b.t.Helper()
	b.until(fmt.Sprintf("text(%q).includes(%q)", selector, want))
}

func (b *tab) text(selector string) string { return eval[string](b, fmt.Sprintf("text(%q)", selector)) }

func (b *tab) count(selector string) int {
	return eval[int](b, fmt.Sprintf("all(%q).length", selector))
}

// point is at shares of an element's width and height.
func (b *tab) point(selector string, across, down float64) (x, y float64) {
	b.t.Helper()
	b.until(fmt.Sprintf("all(%q)[0]?.checkVisibility()", selector))
	box := eval[[4]float64](b, fmt.Sprintf("((r) => [r.x, r.y, r.width, r.height])(all(%q)[0].getBoundingClientRect())", selector))
	return box[0] + across*box[2], box[1] + down*box[3]
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, 0.5, 0.5)))
}

func (b *tab) press(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// settle waits until the timeline has the answer for its window, and has drawn it.
func (b *tab) settle() {
	b.t.Helper()
	b.until(`state.strip && (state.window ? state.strip.from === state.window[0] && state.strip.to === state.window[1] : state.strip.from === 0)
		&& (state.cursor === null || state.cursor === state.moment.at) && await new Promise(requestAnimationFrame)`)
}

// downloaded decodes a file that the page has saved.
func downloaded[T any](b *tab, name string) (content T) {
	b.t.Helper()
	var data []byte
	require.Eventually(b.t, func() bool {
		data, _ = os.ReadFile(filepath.Join(b.downloads, name)) // it gets that name when it is whole
		return len(data) > 0
	}, patience/4, pollEvery)
	require.NoError(b.t, json.Unmarshal(data, &content))
	return content
}

func (b *tab) scheme(name string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	require.NoError(b.t, err)
	eval[float64](b, "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
}

func (b *tab) shoot(name string) {
	folder := os.Getenv("BROWSER_SHOTS")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.scheme(scheme)
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), png, 0o666))
	}
}
