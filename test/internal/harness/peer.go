package harness

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
)

// Peer is the main side's hold on one peer. Its faults need Scene.Apart, and are
// for one goroutine at a time. Each returns once it has taken effect.
type Peer struct {
	// Line leads to this peer.
	*Line
	// Conn leads to this peer.
	Conn *spindle.Conn

	process         *process // nil if the peer is a goroutine
	killed, stopped bool
}

// PID is the peer's process id.
func (p *Peer) PID() int {
	require.NotNil(p.side, p.process, "the peer has no process of its own: set Scene.Apart")
	return p.process.cmd.Process.Pid
}

// Kill ends the peer with SIGKILL.
func (p *Peer) Kill() {
	p.pipe.over.Store(true)
	p.signal(unix.SIGKILL)
	p.killed, p.stopped = true, false
	Take(p.side, "the peer's death", p.process.exited)
	require.EqualError(p.side, p.process.err, "signal: killed")
	p.forget()
}

// Stop freezes the peer with SIGSTOP. One that is still stopped when the scene
// ends is killed.
func (p *Peer) Stop() {
	p.signal(unix.SIGSTOP)
	p.stopped = true
	p.side.Until("the peer to stop", func() bool {
		var status unix.WaitStatus
		pid, err := unix.Wait4(p.PID(), &status, unix.WUNTRACED|unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) || err == nil && pid == 0 {
			return false
		}
		require.NoError(p.side, err)
		require.False(p.side, status.Exited() || status.Signaled(), "the peer ended instead of stopping")
		return true
	})
}

// Continue undoes Stop.
func (p *Peer) Continue() {
	p.signal(unix.SIGCONT)
	p.stopped = false
}

func (p *Peer) signal(sig unix.Signal) {
	pid := p.PID()
	require.NoError(p.side, p.process.cmd.Process.Signal(sig), "%v to process %d", sig, pid)
}

func (s *Side) livePeers() []*Peer {
	return slices.DeleteFunc(slices.Clone(s.Peers), func(p *Peer) bool { return p.killed || p.stopped })
}

// AwaitKill is the last call of a peer that is to be killed. It fails the test
// if the scene ends first.
func (s *Side) AwaitKill() {
	<-s.Ctx.Done()
	s.FailNow()
}
