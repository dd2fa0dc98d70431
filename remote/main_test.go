package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

const (
	patience = 30 * time.Second
	loopback = "127.0.0.1:0"
	// childVariable makes the test binary a node: "ADDRESS PLUGIN [SERVER]".
	childVariable = "REMOTE_TEST_CHILD"
)

func TestMain(m *testing.M) {
	if args := strings.Fields(os.Getenv(childVariable)); len(args) != 0 {
		if err := runChild(args); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// runChild serves "echo", says hello to SERVER's "inbox", and ends with its stdin.
func runChild(args []string) error {
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true, Plugins: args[1:2], LogLevel: "off"})
	if err != nil {
		return err
	}
	r, err := Start(node, strings.TrimPrefix(args[0], "-"))
	if err != nil {
		return err
	}
	pid, err := node.System().Root.SpawnNamed(actor.PropsFromFunc(echo), "echo")
	if err != nil {
		return err
	}
	for _, server := range args[2:] {
		node.System().Root.RequestWithCustomSender(actor.NewPID(server, "inbox"), text("hello"), pid)
	}
	fmt.Println(r.Address())
	_, _ = io.Copy(io.Discard, os.Stdin)
	return node.Close()
}

func startChild(t *testing.T, args ...string) (address string, kill func()) {
	t.Helper()
	c := testkit.StartChild(t, childVariable+"="+strings.Join(args, " "))
	return c.Addr, c.Kill
}

func eachPlugin(t *testing.T, f func(t *testing.T, plugin string)) {
	for _, plugin := range []string{"shm", "tcp"} {
		t.Run(plugin, func(t *testing.T) {
			node, err := spindle.Open(spindle.Config{IgnoreEnv: true})
			require.NoError(t, err)
			statuses := node.Plugins()
			require.NoError(t, node.Close())
			for _, s := range statuses {
				if s.Name == plugin && s.Err == nil {
					f(t, plugin)
					return
				}
			}
			t.Skipf("this system has no %s", plugin)
		})
	}
}

func text(s string) *wrapperspb.StringValue { return wrapperspb.String(s) }
func blob(n int) *wrapperspb.BytesValue     { return wrapperspb.Bytes(bytes.Repeat([]byte{7}, n)) }

func isLifecycle(message any) bool {
	switch message.(type) {
	case *actor.Started, actor.AutoReceiveMessage:
		return true
	}
	return false
}

func echo(c actor.Context) {
	if !isLifecycle(c.Message()) && c.Sender() != nil {
		c.Respond(c.Message())
	}
}

// member is a node with a remote, and an actor "echo".
type member struct {
	*Remote
	t      *testing.T
	logs   *testkit.Log
	dead   chan *actor.DeadLetterEvent
	events chan event
}

type setup struct {
	Config
	addr   string // "-" for no listener; by default loopback
	plugin string
	faults *fault.Injector
	node   spindle.Config
}

func openNode(t *testing.T, s setup) (*spindle.Node, *testkit.Log) {
	t.Helper()
	logs := &testkit.Log{}
	logger := zerolog.New(logs).Level(zerolog.WarnLevel)
	s.node.IgnoreEnv, s.node.Logger = true, &logger
	if s.faults != nil {
		s.plugin, s.node.Instances = "tcp", []plugins.Plugin{s.faults.Wrap(tcp.Plugin())}
	}
	if s.plugin != "" {
		s.node.Plugins = []string{s.plugin}
	}
	node, err := spindle.Open(s.node)
	require.NoError(t, err)
	t.Cleanup(func() { abort(node) })
	return node, logs
}

func abort(node *spindle.Node) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = node.Shutdown(ctx)
}

func start(t *testing.T, s setup) *member {
	t.Helper()
	node, logs := openNode(t, s)
	if s.addr == "" {
		s.addr = loopback
	}
	r, err := StartWith(node, strings.TrimPrefix(s.addr, "-"), s.Config)
	require.NoError(t, err)
	m := &member{Remote: r, t: t, logs: logs, dead: make(chan *actor.DeadLetterEvent, 64), events: make(chan event, 64)}
	r.system.EventStream.Subscribe(func(e any) {
		switch e := e.(type) {
		case *actor.DeadLetterEvent:
			offer(m.dead, e)
		case event:
			offer(m.events, e)
		}
	})
	m.named("echo", echo)
	t.Cleanup(func() {
		abort(node)
		next(t, r.done)
		if t.Failed() {
			t.Logf("%s logged:\n%s", r.address, logs)
		}
	})
	return m
}

func offer[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, time.Millisecond, what)
}

// pid makes a new PID each time: one remembers the system that first used it.
func (m *member) pid(id string) *actor.PID { return actor.NewPID(m.address, id) }

func (m *member) named(id string, f actor.ReceiveFunc, options ...actor.PropsOption) *actor.PID {
	m.t.Helper()
	pid, err := m.root.SpawnNamed(actor.PropsFromFunc(f, options...), id)
	require.NoError(m.t, err)
	return pid
}

func (m *member) ask(pid *actor.PID, message any) (any, error) {
	return m.root.RequestFuture(pid, message, patience).Result()
}

func (m *member) mustEcho(pid *actor.PID) {
	m.t.Helper()
	answer, err := m.ask(pid, text("ping"))
	require.NoError(m.t, err)
	require.Equal(m.t, "ping", answer.(*wrapperspb.StringValue).Value)
}

// inbox is an actor that passes on what it gets, and runs functions.
type inbox struct {
	m    *member
	self *actor.PID
	got  chan actor.MessageEnvelope
}

func (m *member) inbox(id string) *inbox {
	in := &inbox{m: m, got: make(chan actor.MessageEnvelope, 1<<15)}
	in.self = m.named(id, func(c actor.Context) {
		if f, ok := c.Message().(func(actor.Context)); ok {
			f(c)
		} else if !isLifecycle(c.Message()) {
			e := actor.MessageEnvelope{Message: c.Message(), Sender: c.Sender()}
			if h := c.MessageHeader(); h != nil {
				e.Header = h.ToMap()
			}
			in.got <- e
		}
	})
	return in
}

func (in *inbox) do(f func(actor.Context)) {
	done := make(chan struct{})
	in.m.root.Send(in.self, func(c actor.Context) {
		defer close(done)
		f(c)
	})
	next(in.m.t, done)
}

func (in *inbox) watch(pid *actor.PID) { in.do(func(c actor.Context) { c.Watch(pid) }) }

func (in *inbox) next() actor.MessageEnvelope {
	in.m.t.Helper()
	return next(in.m.t, in.got)
}

func (in *inbox) mustHearOfEnd(who *actor.PID, why actor.TerminatedReason) {
	t := in.m.t
	t.Helper()
	message := in.next().Message
	require.IsType(t, &actor.Terminated{}, message)
	require.True(t, who.Equal(message.(*actor.Terminated).Who), "%v", message)
	require.Equal(t, why, message.(*actor.Terminated).Why)
}

func (in *inbox) mustCount(from, to int) {
	in.m.t.Helper()
	for i := from; i < to; i++ {
		require.EqualValues(in.m.t, i, in.next().Message.(*wrapperspb.Int64Value).Value)
	}
}

func number(i int) *wrapperspb.Int64Value { return wrapperspb.Int64(int64(i)) }

const (
	stopped  = actor.TerminatedReason_Stopped
	notFound = actor.TerminatedReason_NotFound
)
