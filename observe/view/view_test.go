package view

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ask makes the request that the page would, after change has had its way.
func ask(h *Handler, method, target string, change func(*http.Request)) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, "http://127.0.0.1:7070"+target, nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:50000"
	r.Header.Set("Authorization", "Bearer "+h.Token())
	if change != nil {
		change(r)
	}
	h.ServeHTTP(w, r)
	return w
}

func fetch[T moment | strip](t *testing.T, h *Handler, target string) (answer T) {
	t.Helper()
	w := ask(h, "GET", target, nil)
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &answer))
	return answer
}

func states(m moment) (list []snapshot.State) {
	for _, p := range m.Processes {
		list = append(list, p.State)
	}
	return list
}

// script is a live job that shows what the test has last stored.
type script struct {
	job   atomic.Pointer[observe.Job]
	err   atomic.Pointer[error]
	ended atomic.Int32
}

func (s *script) live(t *testing.T, first observe.Job) *Handler {
	s.job.Store(&first)
	h := Live(Job{
		Title: "secret",
		Look: func(context.Context) (observe.Job, error) {
			if err := s.err.Load(); err != nil {
				return observe.Job{}, *err
			}
			return *s.job.Load(), nil
		},
		End: func(context.Context) error { s.ended.Add(1); return nil },
	})
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

func member(rank int, state snapshot.State, connections ...snapshot.Connection) snapshot.Process {
	return snapshot.Process{Name: "n" + strconv.Itoa(rank), ID: strconv.Itoa(rank), Rank: rank, State: state, Connections: connections}
}

func jobOf(processes ...snapshot.Process) observe.Job { return observe.Job{Processes: processes} }

func TestOnlyThePagesOwnRequestsAreAnswered(t *testing.T) {
	var s script
	h := s.live(t, jobOf())
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	refusals := map[string]struct {
		status int
		change func(*http.Request)
	}{
		"no token":               {401, header("Authorization", "")},
		"an empty token":         {401, header("Authorization", "Bearer ")},
		"another token":          {401, header("Authorization", "Bearer "+Recorded("", &trace.Trace{}).Token())},
		"a rebound name":         {403, host("other.example:7070")},
		"a name like an address": {403, host("127.0.0.1.other.example")},
		"a name like localhost":  {403, host("localhost.other.example")},
		"no host":                {403, host("")},
		"another origin":         {403, header("Origin", "http://other.example")},
		"another port":           {403, header("Origin", "http://127.0.0.1:7071")},
		"a hidden origin":        {403, header("Origin", "null")},
		"another site":           {403, header("Sec-Fetch-Site", "cross-site")},
		"another machine":        {403, func(r *http.Request) { r.RemoteAddr = "192.0.2.1:50000" }},
	}
	routes := [][2]string{{"GET", "/api/moment"}, {"GET", "/api/timeline"}, {"POST", "/api/snapshot"}, {"POST", "/api/trace"}, {"POST", "/api/end"}}
	for name, c := range refusals {
		for _, route := range routes {
			w := ask(h, route[0], route[1], c.change)
			assert.Equal(t, c.status, w.Code, "%s %v", name, route)
			assert.NotContains(t, w.Body.String(), "secret")
		}
	}
	assert.Equal(t, http.StatusMethodNotAllowed, ask(h, "GET", "/api/end", nil).Code)
	assert.Zero(t, s.ended.Load())

	for _, name := range []string{"localhost:9", "[::1]:7070", "127.0.0.1"} {
		w := ask(h, "POST", "/api/end", func(r *http.Request) { r.Host = name; r.Header.Set("Origin", "http://"+name) })
		assert.Equal(t, http.StatusNoContent, w.Code, name)
	}
	assert.EqualValues(t, 3, s.ended.Load())
}

func TestThePagesFilesHaveNoMarkupSinkAndNoOutsideAddress(t *testing.T) {
	h := Recorded("", &trace.Trace{})
	files, err := fs.ReadDir(page, "page")
	require.NoError(t, err)
	banned := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(|https?://(?:[^w]|w[^w]|www\.[^w])`)
	for _, file := range files {
		w := ask(h, "GET", "/"+file.Name(), func(r *http.Request) { r.Header.Del("Authorization") })
		require.Equal(t, http.StatusOK, w.Code, file.Name())
		assert.NotEmpty(t, w.Header().Get("Content-Type"), file.Name())
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
		assert.Empty(t, banned.FindString(w.Body.String()), file.Name())
	}
	assert.Equal(t, http.StatusNotFound, ask(h, "GET", "/..%2fhandler.go", nil).Code)
}

func TestABadQueryIsRefusedByName(t *testing.T) {
	h := Recorded("", exchange())
	for query, name := range map[string]string{
		"moment?at=-1": "at", "moment?at=1.5": "at", "moment?focus=x": "focus",
		"timeline?from=5&to=5": "to", "timeline?width=0": "width", "timeline?width=9999": "width", "timeline?first=-1": "first",
	} {
		w := ask(h, "GET", "/api/"+query, nil)
		assert.Equal(t, http.StatusBadRequest, w.Code, query)
		assert.Contains(t, w.Body.String(), name+"=", query)
	}
	assert.Empty(t, fetch[strip](t, h, "/api/timeline?first=7&focus=7").Rows)
	assert.Zero(t, fetch[moment](t, h, "/api/moment?focus=7&at=99999").Focus.Index)
	assert.Nil(t, fetch[moment](t, Recorded("", &trace.Trace{}), "/api/moment").Focus)
}

func TestAJobWithoutATraceIsRetoldFromItsSnapshots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := func(id string, n uint64) snapshot.Connection {
			return snapshot.Connection{ID: id, Peer: snapshot.Peer{ID: "1"}, MessagesSent: n, BytesSent: 10 * n}
		}
		var s script
		h := s.live(t, jobOf(member(0, snapshot.Running, sent("a", 3)), member(1, snapshot.Running)))
		then := func(j observe.Job) {
			time.Sleep(pause + pause/2)
			s.job.Store(&j)
			time.Sleep(pause / 2)
			synctest.Wait()
		}
		then(jobOf(snapshot.Process{Rank: 0, State: snapshot.Missing}, member(1, snapshot.Running)))
		then(jobOf(member(0, snapshot.Running, sent("a", 4)), member(1, snapshot.Running)))
		stuck := jobOf(member(0, snapshot.Blocked, sent("b", 1)), member(1, snapshot.Blocked))
		stuck.Edges = []observe.Edge{{From: 0, To: 1}, {From: 1, To: 0}}
		stuck.Deadlocks = []observe.Deadlock{{Processes: []int{0, 1}}}
		then(stuck)
		then(stuck)

		now := fetch[moment](t, h, "/api/moment")
		assert.Contains(t, now.Notes[0], "built from snapshots")
		assert.Equal(t, []edge{{0, 1, "possible"}, {1, 0, "possible"}}, now.Edges)
		assert.Equal(t, []uint64{0, 1, 5, 50}, now.Traffic, "over both connections, and once each")
		assert.Equal(t, [3]float64{0.75, 0, 0.25}, now.Processes[1].Shares)
		assert.Equal(t, []byte{255, 0, 0, 0, 0, 0, 255, 0, 0, 0, 0, 255}, fetch[strip](t, h, "/api/timeline?width=4").Rows[0].Pixels)

		earlier := fetch[moment](t, h, "/api/moment?at=1200000000")
		assert.Equal(t, []snapshot.State{snapshot.Missing, snapshot.Running}, states(earlier))
		assert.Equal(t, "n0", earlier.Processes[0].Name)
		assert.Empty(t, earlier.Deadlocks)
		assert.Equal(t, []uint64{0, 1, 3, 30}, earlier.Traffic)

		s.err.Store(new(errors.New("no answer")))
		then(stuck)
		assert.Contains(t, fetch[moment](t, h, "/api/moment").Notes[0], "no answer")
		s.err.Store(&ErrEnded)
		then(stuck)
		fetch[moment](t, h, "/api/moment")
		then(stuck)
		last := fetch[moment](t, h, "/api/moment")
		assert.Equal(t, []snapshot.State{stateEnded, stateEnded}, states(last))
		assert.False(t, last.Changing || last.CanEnd)
		assert.Equal(t, http.StatusConflict, ask(h, "POST", "/api/snapshot", nil).Code)
	})
}

func TestAHistoryStaysBoundedAndEvenlySpread(t *testing.T) {
	var h history
	start := time.Unix(0, 0)
	const n = 5 * maxSamples
	for i := range n {
		h.add(start.Add(time.Duration(i)*time.Second), jobOf(member(0, snapshot.Running)))
		require.LessOrEqual(t, len(h.samples), maxSamples)
	}
	assert.Equal(t, start, h.samples[0].taken)
	for i, s := range h.samples[1:] {
		require.Less(t, s.taken.Sub(h.samples[i].taken), 10*n*time.Second/maxSamples)
	}
}

func TestARefusalTellsAMissingTokenFromAWrongOne(t *testing.T) {
	h := Recorded("", &trace.Trace{})
	defer func() { require.NoError(t, h.Close()) }()
	const missing = `no token, which belongs in the header "Authorization: Bearer TOKEN"`
	for header, want := range map[string]string{"": missing, "Bearer": missing, h.Token(): missing, "Bearer other": "The token is wrong"} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.Header.Set("Authorization", header)
		h.authorized(http.NotFound)(w, r)
		assert.Equal(t, http.StatusUnauthorized, w.Code, header)
		assert.Contains(t, w.Body.String(), want, header)
	}
}
