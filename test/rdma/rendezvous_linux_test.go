package rdma

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const (
	// endless takes so long to move that a test can act in its middle.
	endless = 4 * gib
	// readable is large enough to be read from its sender's buffer.
	readable = 4 * mib
)

// pinned is how many bytes a process has registered with a card.
func pinned(s *side, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(s, err)
	_, field, _ := strings.Cut(string(status), "VmPin:")
	var kibs int
	_, err = fmt.Sscan(field, &kibs)
	require.NoError(s, err)
	return kibs * kib
}

// awaitOffer shows that a transfer goes by RDMA read: frames would pin nothing.
func awaitOffer(s *side, sender, before int) {
	s.Until("the sender to register its buffer", func() bool { return pinned(s, sender) >= before+readable })
}

func sendEndless(s *side) (r *spindle.Request, free func()) {
	data, free := s.Reserve(endless)
	data[0] = 1
	return s.Conn.PostSend(1, data), free
}

// recvEndless returns when the first bytes have arrived.
func recvEndless(s *side) (r *spindle.Request, free func()) {
	buf, free := s.Reserve(endless)
	r = s.Conn.PostRecv(spindle.AnyTag, buf)
	s.Until("the first byte", func() bool { return buf[0] != 0 })
	return r, free
}

// survive kills the victim in the middle of r. The buffer must be out of the
// card's reach by the time r ends, and the node's other link must still read.
func survive(s *side, r *spindle.Request, free func(), pinnedBefore int) {
	s.Peers[victim].Kill()
	_, err := r.Wait(s.Ctx)
	require.ErrorIs(s, err, spindle.ErrPeerLost)
	assert.LessOrEqual(s, pinned(s, os.Getpid()), pinnedBefore, "a registration outlives its request")
	free()

	c, buf := s.Peers[bystander].Conn, make([]byte, readable)
	require.NoError(s, c.Send(s.Ctx, 1, harness.Payload(1, readable)))
	_, err = c.Recv(s.Ctx, spindle.AnyTag, buf)
	require.NoError(s, err)
	assert.NoError(s, harness.Check(buf, 1))
}

// victimDoes is the peers' role: the victim begins a transfer, and the bystander
// sends one message back.
func victimDoes(begin func(*side) (*spindle.Request, func())) func(*side) {
	return func(s *side) {
		if s.Index == bystander {
			m, err := s.Conn.RecvMessage(s.Ctx, spindle.AnyTag)
			require.NoError(s, err)
			require.NoError(s, s.Conn.Send(s.Ctx, 1, m.Data))
			return
		}
		s.Await("go")
		begin(s)
		s.Signal("begun")
		s.AwaitKill()
	}
}

var reading = scene{Only: []string{"verbs"}, Peers: 2, Config: noTimeout}

func TestASenderKilledWhileItsBufferIsReadIsALoss(t *testing.T) {
	reading.Run(t, func(s *side) {
		sender := s.Peers[victim].PID()
		ours, theirs := pinned(s, os.Getpid()), pinned(s, sender)
		s.Signal("go")
		s.Await("begun")
		r, free := recvEndless(s)
		awaitOffer(s, sender, theirs)
		survive(s, r, free, ours)
	}, victimDoes(sendEndless))
}

func TestAReceiverKilledWhileItReadsOurBufferIsALoss(t *testing.T) {
	reading.Run(t, func(s *side) {
		ours := pinned(s, os.Getpid())
		r, free := sendEndless(s)
		s.Signal("go")
		s.Await("begun")
		awaitOffer(s, os.Getpid(), ours)
		survive(s, r, free, ours)
	}, victimDoes(recvEndless))
}
