package pubsub

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
)

// roleVariable makes the test binary a peer: "publish ADDR" or "subscribe ADDR".
const roleVariable = "PUBSUB_TEST_ROLE"

func play(role string) int {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true, LogLevel: "off", PeerTimeout: -1})
	if err == nil {
		defer func() { _ = node.Close() }() // the test may have gone first
		name, addr, _ := strings.Cut(role, " ")
		err = map[string]func(context.Context, *spindle.Node, string) error{"publish": playPublisher, "subscribe": playSubscriber}[name](ctx, node, addr)
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// playPublisher has its process id as a last value, and waits to be killed.
func playPublisher(ctx context.Context, node *spindle.Node, addr string) error {
	p, err := Listen(node, addr, Config{})
	if err == nil {
		err = p.Publish(ctx, "pid", fmt.Append(nil, os.Getpid()))
		fmt.Println(p.Addr())
		<-ctx.Done()
	}
	return err
}

// playSubscriber follows numbered messages until the publisher closes.
func playSubscriber(ctx context.Context, node *spindle.Node, addr string) error {
	sub, err := Subscribe(ctx, node, addr, Options{}, "t")
	if err != nil {
		return err
	}
	fmt.Println("subscribed")
	var count tally
	if err := count.follow(ctx, sub, 1<<62); !errors.Is(err, ErrPublisherClosed) {
		return err
	}
	fmt.Println(count.received, count.dropped)
	return sub.Close()
}

type child struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func (s scene) spawn(role, addr string) child {
	self, err := os.Executable()
	require.NoError(s, err)
	cmd := exec.CommandContext(s.ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role+" "+addr), os.Stderr
	out, err := cmd.StdoutPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	c := child{cmd, bufio.NewScanner(out)}
	s.Cleanup(c.kill)
	return c
}

func (c child) line() string {
	c.lines.Scan()
	return c.lines.Text()
}

// kill ignores errors: they say that it has been killed, or had ended.
func (c child) kill() { _, _ = c.Process.Kill(), c.Wait() }

func (s scene) stop(c child) {
	require.NoError(s, c.Process.Signal(unix.SIGSTOP))
	var status unix.WaitStatus
	_, err := unix.Wait4(c.Process.Pid, &status, unix.WUNTRACED, nil)
	require.NoError(s, err)
}

// patient keeps a stopped peer from being taken for a lost one.
func patient(c *spindle.Config) { c.PeerTimeout = -1 }

func TestWithDroppingAStoppedProcessDelaysNobody(t *testing.T) {
	for _, c := range []struct{ size, burst, rounds int }{{64, 500, 40}, {1 << 20, 1, 24}} {
		t.Run(fmt.Sprint(c.size), func(t *testing.T) {
			onEachPlugin(t, func(s scene) {
				p := s.listen(s.node(patient), loopback, Config{Policy: DropOldest, QueueBytes: 256 << 10})
				sleeper := s.spawn("subscribe", p.Addr())
				require.Equal(s, "subscribed", sleeper.line())
				s.stop(sleeper)

				// Each round ends only when the other subscriber has all of it, and
				// nothing wakes the sleeper before the last.
				awake := s.subscribe(p, Options{}, "t")
				var count tally
				for range c.rounds {
					end := count.next() + uint64(c.burst)
					require.NoError(s, publishRange(s.ctx, p, "t", count.next(), end, c.size))
					require.NoError(s, count.follow(s.ctx, awake, end))
				}
				assert.Zero(s, count.dropped)
				dropped := p.Stats().Dropped
				assert.Greater(s, dropped, count.received/2)

				require.NoError(s, sleeper.Process.Signal(unix.SIGCONT))
				require.NoError(s, p.Close())
				assert.Equal(s, fmt.Sprint(count.received-dropped, dropped), sleeper.line())
			})
		})
	}
}

func TestAKilledSubscriberFreesAWaitingPublish(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.listen(s.node(patient), loopback, narrow)
		victim := s.spawn("subscribe", p.Addr())
		require.Equal(s, "subscribed", victim.line())
		s.stop(victim)
		published := meanwhile(func() error { return publishRange(s.ctx, p, "t", 0, 3, 8) })
		s.awaitWaiter(p)
		victim.kill()
		require.NoError(s, published())
		assert.Zero(s, p.Stats().Subscribers)
	})
}

func TestShutdownGivesUpOnAStoppedSubscriberAndSaysSo(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.listen(s.node(patient), loopback, Config{})
		sleeper := s.spawn("subscribe", p.Addr())
		require.Equal(s, "subscribed", sleeper.line())
		s.stop(sleeper)
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 1000, 1000))
		require.ErrorIs(s, p.Shutdown(s.briefly()), context.DeadlineExceeded)

		require.NoError(s, sleeper.Process.Signal(unix.SIGCONT))
		var count tally
		_, err := fmt.Sscan(sleeper.line(), &count.received, &count.dropped)
		require.NoError(s, err)
		assert.NotZero(s, count.dropped)
		assert.EqualValues(s, 1000, count.received+count.dropped)
	})
}

func TestASubscriberOutlivesAKilledPublisher(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		addr := s.socket()
		first := s.spawn("publish", addr)
		require.Equal(s, addr, first.line())
		sub := s.adopt(Subscribe(s.ctx, s.node(), addr, Options{LastValue: true, MaxBackoff: moment}, "pid"))
		s.expect(sub, fmt.Sprint("!pid=", first.Process.Pid))

		first.kill()
		s.fails(sub, ErrBreak, spindle.ErrPeerLost)
		second := s.spawn("publish", addr)
		// The subscription may come before that value or after.
		assert.Equal(s, fmt.Sprint(second.Process.Pid), string(s.recv(sub).Data))
	})
}
