package launch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

const (
	// lineFD is the keeper's end of its socket to the launcher.
	lineFD = 3
	// Family 0 is left to jobs without a launcher, and 65535 is nobody's.
	lastFamily  = 65534
	familyTries = 1000
	firstJob    = 1
	// lastWords bounds the writing that is left when a launch has been told to end.
	lastWords = time.Second
)

// keeper is the state of a launch. All of it belongs to the goroutine of Keep:
// others send it events.
type keeper struct {
	Plan
	events   chan func()
	family   uint16
	key      string
	listener *net.UnixListener
	cpus     []int // nil unless ranks are bound
	output   *output
	hangUps  *hangUps

	jobs       []*jobState      // by local number, less one
	running    map[int]*process // by pid
	clients    map[*client]bool // that are open
	mourners   []*client        // have asked for the launch to end
	departures int              // so far

	// strays holds the pids of those that have been asked to end.
	strays map[int]bool
	// straysDue asks for a sweep, and sweepArmed says that a timer will.
	straysDue, sweepArmed bool
	// strayGrace is when the grace began for strays of no known job.
	strayGrace time.Time

	// interrupted is closed when the launch has been told to end from outside.
	interrupted chan struct{}
	signalled   bool
	// merciless says that no more grace is given.
	merciless bool
}

// Keep is the keeper's main function. The process must exit when it returns.
func Keep() error {
	// The ranks get SIGKILL when the thread that started them ends.
	runtime.LockOSThread()
	unix.CloseOnExec(lineFD)
	line := jobwire.NewConn[report, order](os.NewFile(lineFD, "launcher"))
	first, err := line.Recv()
	if err != nil {
		return fmt.Errorf("this command is for spindle run alone: %w", err)
	}
	catch(unix.SIGPIPE, unix.SIGUSR1, unix.SIGUSR2)
	deaths, signals := catch(unix.SIGCHLD), catch(endingSignals...)

	k, err := newKeeper(first.Plan)
	if err != nil {
		return line.Send(report{Outcome: &jobwire.Outcome{Status: 1, Reason: err.Error()}})
	}
	j, err := k.startJob(k.Programs, nil)
	outcome := jobwire.Outcome{Status: 1}
	if err != nil {
		outcome.Reason = err.Error()
	} else {
		_ = line.Send(report{Job: j.id}) // obey sees it if the launcher has gone
	}
	go k.obey(line)
	go k.accept()
	for k.tend() {
		k.step(deaths, signals)
	}
	k.finish(signals)
	if err == nil {
		outcome = k.outcome()
	}
	if outcome.Status != 0 {
		k.output.endLine()
	}
	_ = line.Send(report{Outcome: &outcome}) // nobody may be left to tell
	return nil
}

func newKeeper(plan Plan) (k *keeper, err error) {
	k = &keeper{
		Plan:        plan,
		events:      make(chan func()),
		key:         rand.Text(),
		output:      newOutput(os.Stdout, os.Stderr),
		running:     make(map[int]*process),
		clients:     make(map[*client]bool),
		strays:      make(map[int]bool),
		interrupted: make(chan struct{}),
	}
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	if k.hangUps, err = newHangUps(); err != nil {
		return nil, err
	}
	if plan.Bind {
		if k.cpus, err = usableCPUs(); err != nil {
			return nil, err
		}
	}
	for range familyTries {
		k.family = uint16(1 + mathrand.N(lastFamily))
		if k.listener, err = jobwire.Listen(k.family); !errors.Is(err, jobwire.ErrTaken) {
			break
		}
	}
	return k, err
}

func (k *keeper) step(deaths, signals <-chan os.Signal) {
	select {
	case event := <-k.events:
		event()
	case <-deaths:
		k.reap()
	case sig := <-signals:
		k.signalledDirectly(sig)
	}
}

// signalledDirectly does not count as a second signal: pkill reaches the launcher too.
func (k *keeper) signalledDirectly(sig os.Signal) {
	if !k.signalled {
		k.forward(sig.(syscall.Signal))
		k.signalled = false
	}
}

// after runs event on the loop.
func (k *keeper) after(d time.Duration, event func()) {
	time.AfterFunc(d, func() { k.events <- event })
}

// obey passes the launcher's signals on, and acts on its death.
func (k *keeper) obey(line *jobwire.Conn[report, order]) {
	for {
		next, err := line.Recv()
		if err != nil {
			k.events <- func() {
				k.interrupt(unix.SIGKILL, "lost its launcher")
				k.killAll()
			}
			return
		}
		k.events <- func() { k.forward(next.Signal) }
	}
}

func (k *keeper) forward(sig syscall.Signal) {
	switch {
	case !slices.Contains(endingSignals, sig):
		for _, p := range k.running {
			p.signal(sig)
		}
	case k.signalled:
		k.killAll()
	default:
		k.signalled = true
		k.interrupt(sig, "was ended by "+signalName(sig))
	}
}

// interrupt ends every job for a reason that lies outside the launch.
func (k *keeper) interrupt(sig syscall.Signal, reason string) {
	select {
	case <-k.interrupted:
	default:
		close(k.interrupted)
	}
	for _, j := range k.jobs {
		k.stop(j, sig, reason)
	}
}

func (k *keeper) killAll() {
	k.merciless, k.straysDue = true, true
	for _, p := range k.running {
		p.end(unix.SIGKILL)
	}
}

// tend ends what is due to end, and reports whether any process is left.
func (k *keeper) tend() bool {
	if k.straysDue {
		k.straysDue = false
		k.sweep()
	}
	return slices.ContainsFunc(k.jobs, func(j *jobState) bool { return j.outcome == nil })
}

// finish waits for the output, however slowly it is read, unless it is told to end.
func (k *keeper) finish(signals <-chan os.Signal) {
	_ = k.listener.Close() // nothing is left to do about it
	for _, c := range k.mourners {
		c.answer(jobwire.Reply{Outcome: k.jobs[0].outcome})
	}
	written := make(chan struct{})
	go func() {
		k.output.drain()
		close(written)
	}()
	interrupted := k.interrupted
	var limit <-chan time.Time
	for written != nil || len(k.clients) > 0 {
		select {
		case <-written:
			written = nil
			limit = time.After(lastWords)
			for c := range k.clients {
				c.dismiss()
			}
		case event := <-k.events:
			event()
		case sig := <-signals:
			k.signalledDirectly(sig)
		case <-interrupted:
			interrupted, limit = nil, time.After(lastWords)
		case <-limit:
			if written != nil {
				k.output.fail(errors.New("it was not being read"))
			}
			return
		}
	}
}

// outcome is the first job's, or else that of a failure that nobody has been told of.
func (k *keeper) outcome() jobwire.Outcome {
	for _, j := range k.jobs {
		if j.outcome.Status != 0 && (j.parent == nil || !j.told) {
			return *j.outcome
		}
	}
	if err := k.output.err(); err != nil {
		return jobwire.Outcome{Status: 1, Reason: "some output was lost: " + err.Error()}
	}
	return jobwire.Outcome{}
}

func (k *keeper) find(id uint32) (*jobState, error) {
	if id := job.ID(id); id.Family() == k.family && id.Local() >= firstJob && int(id.Local()) <= len(k.jobs) {
		return k.jobs[id.Local()-firstJob], nil
	}
	return nil, fmt.Errorf("this launch has no job %v", job.ID(id))
}

func signalName(sig syscall.Signal) string {
	return cmp.Or(unix.SignalName(sig), fmt.Sprintf("signal %d", sig))
}
