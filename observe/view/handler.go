package view

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path"
	"strconv"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

//go:embed page
var page embed.FS

// contentTypes does not depend on the host's tables, as a browser runs no module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page. Open it at the path where it is mounted, followed by
// "#token=" and its Token.
type Handler struct {
	title   string
	token   string
	routes  *http.ServeMux
	current func() *record
	watcher *watcher // nil for a recorded trace
}

// Recorded shows a trace, which must not change afterwards.
func Recorded(title string, t *trace.Trace) *Handler {
	r := newRecord(newIndex(t), &history{})
	r.restAtDeadlock()
	return newHandler(title, func() *record { return r })
}

// Live takes snapshots of a job until it has ended or the handler is closed.
func Live(job Job) *Handler {
	w := watch(job)
	h := newHandler(job.Title, w.current)
	h.watcher = w
	h.routes.HandleFunc("POST /api/snapshot", h.authorized(h.serveSnapshot))
	if job.End != nil {
		h.routes.HandleFunc("POST /api/end", h.authorized(h.serveEnd))
	}
	return h
}

func newHandler(title string, current func() *record) *Handler {
	h := &Handler{title: title, token: rand.Text(), routes: http.NewServeMux(), current: current}
	h.routes.HandleFunc("GET /{$}", serveFile)
	h.routes.HandleFunc("GET /{file}", serveFile)
	h.routes.HandleFunc("GET /api/moment", h.authorized(h.serveMoment))
	h.routes.HandleFunc("GET /api/timeline", h.authorized(h.serveTimeline))
	h.routes.HandleFunc("POST /api/trace", h.authorized(h.serveTrace))
	return h
}

// Token is the secret that lets its holder see the job, and end it.
func (h *Handler) Token() string { return h.token }

// Close stops watching a live job, and leaves it running.
func (h *Handler) Close() error {
	if h.watcher != nil {
		h.watcher.close()
	}
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	harden(w.Header())
	if err := admit(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	h.routes.ServeHTTP(w, r)
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(content) // the browser has gone
}

func (h *Handler) serveMoment(w http.ResponseWriter, r *http.Request) {
	q := query{Values: r.URL.Query()}
	at, focus := q.number("at", 0, maxTime, latest), q.number("focus", 0, math.MaxInt32, none)
	if q.refused(w) {
		return
	}
	m := h.current().moment(at, int(focus))
	m.Title = h.title
	m.CanEnd = m.Source == sourceLive && h.watcher.job.End != nil
	writeJSON(w, m)
}

func (h *Handler) serveTimeline(w http.ResponseWriter, r *http.Request) {
	q, rec := query{Values: r.URL.Query()}, h.current()
	f := frame{from: q.number("from", 0, maxTime-1, 0), labels: q.Get("labels") == "true"}
	f.to = q.number("to", f.from+1, maxTime, max(rec.end, f.from+1))
	f.width = int(q.number("width", 1, maxWidth, 1000))
	f.first = int(q.number("first", 0, math.MaxInt32, 0))
	f.rows = int(q.number("rows", 0, maxRows, maxRows))
	f.focus = int(q.number("focus", 0, math.MaxInt32, none))
	if !q.refused(w) {
		writeJSON(w, rec.strip(f))
	}
}

func (h *Handler) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	job, taken, err := h.watcher.look(r.Context())
	if err != nil {
		http.Error(w, "No snapshot: "+err.Error(), http.StatusConflict)
		return
	}
	writeJSON(w, observe.Picture{Version: snapshot.Version, Taken: taken, Jobs: []observe.Job{job}})
}

func (h *Handler) serveTrace(w http.ResponseWriter, _ *http.Request) {
	if h.watcher != nil {
		h.watcher.load()
	}
	w.Header().Set("Content-Type", "application/json")
	if h.current().asTrace().WriteChrome(w) != nil {
		panic(http.ErrAbortHandler) // so that half a file is not saved as a whole one
	}
}

func (h *Handler) serveEnd(w http.ResponseWriter, r *http.Request) {
	// A closed tab must not take the order back.
	if err := h.watcher.job.End(context.WithoutCancel(r.Context())); err != nil {
		http.Error(w, "The job was not ended: "+err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func writeJSON[T moment | strip | observe.Picture](w http.ResponseWriter, answer T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the browser has gone
}

// query reads a request's numbers, and keeps the first error.
type query struct {
	url.Values
	err error
}

func (q *query) number(name string, low, high, absent int64) int64 {
	text := q.Get(name)
	if text == "" || q.err != nil {
		return absent
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < low || n > high {
		q.err = fmt.Errorf("%s=%.32q: want %d to %d", name, text, low, high)
		return absent
	}
	return n
}

func (q *query) refused(w http.ResponseWriter) bool {
	if q.err != nil {
		http.Error(w, q.err.Error(), http.StatusBadRequest)
	}
	return q.err != nil
}
