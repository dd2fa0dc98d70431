package simulation

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

// quickSeeds is enough for every kind of event to occur many times.
const quickSeeds = 200

var (
	seedsFlag = flag.Uint64("seeds", quickSeeds, "how many seeds to run")
	fromFlag  = flag.Uint64("from", 1, "the first seed")
	forFlag   = flag.Duration("for", 0, "run seeds for this long instead (mind -timeout)")
	seedFlag  = flag.Uint64("seed", 0, "run only this seed, and print its history")
	keepFlag  = flag.Bool("keepgoing", false, "go on after a seed has failed, and print no histories")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRandomHistoriesKeepThePromises(t *testing.T) {
	// With labels in tracebacks, a panic on any goroutine names its seed.
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	defer system.Shutdown()
	// The live heap is tiny, so the default would collect several times per seed.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))

	if seed := *seedFlag; seed != 0 {
		w := simulate(t, seed, system)
		if t.Logf("history:\n%v", &w.history); w.failed() {
			t.Fatal(verdict(seed, w))
		}
		return
	}
	total, start := counts{}, time.Now()
	for n := uint64(0); *forFlag == 0 && n < *seedsFlag || time.Since(start) < *forFlag; n++ {
		seed := *fromFlag + n
		w := simulate(t, seed, system)
		if w.failed() && !*keepFlag {
			t.Fatalf("history:\n%v\n%s", &w.history, verdict(seed, w))
		} else if w.failed() {
			t.Error(verdict(seed, w))
		}
		for what, n := range w.counts {
			total[what] += n
		}
	}
	t.Logf("in %v:\n%v", time.Since(start).Round(time.Millisecond), total)
	if total[countSeeds] >= quickSeeds {
		for _, what := range allCounts {
			assert.Positive(t, total[what], "the run has had no %s", what)
		}
	}
}

func verdict(seed uint64, w *world) string {
	return fmt.Sprintf("seed %d failed: %s\nreplay it with -seed %d", seed, strings.Join(w.failures, "\n  and "), seed)
}

// simulate runs one seed in a bubble of its own.
func simulate(t *testing.T, seed uint64, system *actor.ActorSystem) (w *world) {
	// The fake clock stands still while a goroutine spins or waits for a mutex.
	const realLimit = time.Minute
	watchdog := time.AfterFunc(realLimit, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d failed: hang: it has not ended in %v of real time", seed, realLimit))
	})
	defer watchdog.Stop()

	w, finished := &world{counts: counts{countSeeds: 1}}, false
	defer func() {
		// synctest panics if the bubble ends with goroutines in it.
		if finished {
			if p := recover(); p != nil {
				w.failf("leak: %v\n%s", p, goleak.Find())
			}
		}
	}()
	pprof.Do(context.Background(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			w.run(seed, system)
			finished = true
		})
	})
	return w
}
