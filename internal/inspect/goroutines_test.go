package inspect

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle/snapshot"
)

// stackOf prints goroutine 7 as the runtime does, with frame i on line i. A leading ~ is our module.
func stackOf(state string, functions ...string) string {
	text := "goroutine 7 [" + state + "]:\n"
	for i, f := range functions {
		if f = strings.Replace(f, "~", module, 1); strings.HasPrefix(f, "created by") {
			f += " in goroutine 1"
		} else {
			f += "({0x1, 0x2}, ...)"
		}
		text += fmt.Sprintf("%s\n\t/my src/f.go:%d +0x1d\n", f, i)
	}
	return text
}

const awaitFrame = "~/internal/engine.(*Engine).await"

func TestOnlyTheProgramsGoroutinesThatCouldActAreFree(t *testing.T) {
	for stack, want := range map[string]int{
		stackOf("running", "main.main"):                                                                     1,
		stackOf("semacquire", "runtime.ReadMemStats", "main.main"):                                          1,
		stackOf("sleep", "time.Sleep", "created by main.main"):                                              1,
		stackOf("select, 2 minutes, locked to thread", "example.com/app.loop"):                              1,
		stackOf("IO wait", "net.(*conn).Read", "created by net/http.(*Server).Serve"):                       1,
		stackOf("chan receive", "main.serve", "~/rpc.(*Server).work", "created by ~/rpc.x"):                 1,
		stackOf("sync.Mutex.Lock", "sync.(*Mutex).Lock", "~.(*Conn).Send", "main.main"):                     1,
		stackOf("chan receive", awaitFrame, "~.(*Conn).Recv", "main.inAnotherNode"):                         1,
		stackOf("sync.WaitGroup.Wait", "~/observe.Look", "main.main"):                                       1,
		stackOf("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "main.main"):                               0,
		stackOf("sync.Mutex.Lock", "sync.(*Mutex).Lock", "main.main"):                                       0,
		stackOf("select (no cases)", "main.main"):                                                           0,
		stackOf("syscall", "os/signal.signal_recv", "created by os/signal.Notify.func1.1"):                  0,
		stackOf("syscall", "golang.org/x/sys/unix.EpollWait", "~/internal/watch.run"):                       0,
		stackOf("select", "time.Sleep", "created by github.com/asynkron/protoactor-go/actor.startTimer"):    0,
		stackOf("GC worker (idle)", "runtime.gopark", "created by runtime.gcBgMarkStartWorkers"):            0,
		stackOf("select", "~/group.(*mesh).run", "sync.(*WaitGroup).Go.func1", "created by sync.WaitGroup"): 0,
	} {
		var p snapshot.Process
		addGoroutines(&p, dump{goroutines: parseDump(stack)})
		assert.Equal(t, want, p.Free, stack)
		assert.Empty(t, p.Calls, stack)
	}
}

func TestAGoroutineThatHasNotBegunIsItsParents(t *testing.T) {
	child := stackOf("runnable", "sync.(*WaitGroup).Go.func1", "created by sync.(*WaitGroup).Go")
	for parent, want := range map[string]bool{"main.main": true, "~/group.(*mesh).run": false} {
		all := parseDump(child + "\n" + strings.Replace(stackOf("select", parent), "7", "1", 1))
		assert.Equal(t, want, all[0].program, parent)
	}
}

func TestACallIsPlacedInTheProgramsOwnFrame(t *testing.T) {
	waits := []snapshot.Wait{{}}
	for stack, want := range map[string][]snapshot.Call{
		stackOf("select", awaitFrame, "~.(*Conn).Recv", "~/group.AllReduce[...]", "main.step", "main.main"): {{Function: "group.AllReduce", Source: "/my src/f.go:3"}},
		stackOf("select", awaitFrame, "~/stream.(*Conn).Read", "io.Copy", "created by main.main"):           {{Function: "stream.Conn.Read", Source: "/my src/f.go:3"}},
		stackOf("select", awaitFrame, "~/rpc.(*Server).receive", "created by ~/rpc.NewServer"):              {{Function: "rpc.Server.receive", Background: true}},
		stackOf("running", "main.main"): {},
	} {
		p := snapshot.Process{Calls: []snapshot.Call{{Goroutine: 7, Waits: waits}}}
		addGoroutines(&p, dump{goroutines: parseDump(stack)})
		for i := range want {
			want[i].Goroutine, want[i].Waits = 7, waits
		}
		assert.Equal(t, want, p.Calls, stack)
	}

	var p snapshot.Process
	addGoroutines(&p, dump{goroutines: parseDump(stackOf("IO wait, 3 minutes", "os.(*File).Read", "~/job.join", "~/job.Join", "main.main"))})
	assert.Equal(t, []snapshot.Call{{Goroutine: 7, Function: "job.Join", Source: "/my src/f.go:3", Blocked: 3 * time.Minute}}, p.Calls)
}

func TestTooManyGoroutinesAreCountedAndNotDumped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Zero(t, dumpGoroutines().cut)
		for range maxGoroutines {
			go func() { <-t.Context().Done() }()
		}
		assert.Greater(t, dumpGoroutines().cut, maxGoroutines)
	})
}

func TestABubbleIsRecognised(t *testing.T) {
	assert.False(t, inBubble())
	synctest.Test(t, func(t *testing.T) { assert.True(t, inBubble()) })
}
