package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

// Handler answers GET with the text of a new picture, or with ?format=json its JSON. It takes
// one at a time.
//
// It lets in whoever reaches it: serve it where you would serve net/http/pprof. A query
// without Nodes or a Group shows all of this user's programs.
func Handler(q Query) http.Handler {
	turn := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		format := cmp.Or(r.URL.Query().Get("format"), "text")
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "only GET takes a picture", http.StatusMethodNotAllowed)
			return
		case format != "text" && format != "json":
			http.Error(w, fmt.Sprintf("format %.32q: want text or json", format), http.StatusBadRequest)
			return
		}
		select {
		case turn <- struct{}{}:
		case <-r.Context().Done():
			http.Error(w, r.Context().Err().Error(), http.StatusServiceUnavailable)
			return
		}
		picture, err := Look(r.Context(), q)
		<-turn
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case errors.Is(err, ErrNoJob):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case format == "json":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(picture) // the client has gone
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_ = picture.WriteText(w) // the same
		}
	})
}

// DumpOnSignal writes the text of a new picture to w whenever one of the signals comes, by
// default SIGUSR1. The program goes on. stop gives the signals back, and returns when w is no
// longer used.
func DumpOnSignal(w io.Writer, q Query, signals ...os.Signal) (stop func()) {
	if len(signals) == 0 {
		signals = []os.Signal{syscall.SIGUSR1}
	}
	came, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(came, signals...)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-came:
			}
			if picture, err := Look(ctx, q); err == nil {
				_ = picture.WriteText(w) // there is nowhere else to say so
			} else if ctx.Err() == nil {
				fmt.Fprintln(w, plain(err.Error()))
			}
		}
	}()
	return func() {
		signal.Stop(came)
		cancel()
		<-done
	}
}
