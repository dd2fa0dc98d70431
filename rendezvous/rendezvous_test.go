package rendezvous_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/rendezvous"
)

func TestPiecesCoverExactlyWhatWasPulled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length, room := rapid.IntRange(0, 100).Draw(t, "length"), rapid.IntRange(0, 120).Draw(t, "room")
		var s rendezvous.Sender
		var r rendezvous.Receiver
		s.Announce(length)
		r.Announce(length)
		n, first := r.Pull(room)
		require.True(t, first)
		require.Equal(t, min(length, room), n)
		require.NoError(t, s.Pull(n))

		total := 0
		for s.State() != rendezvous.Complete {
			piece := rapid.IntRange(min(1, s.Left()), s.Left()).Draw(t, "piece")
			s.Sent(piece)
			offset, err := r.Piece(piece)
			require.NoError(t, err)
			require.Equal(t, total, offset)
			require.Equal(t, s.State(), r.State())
			require.False(t, s.Withdraw(), "the first piece commits the sender")
			require.Error(t, r.Withdraw())
			total += piece
		}
		require.Equal(t, n, total)
	})
}

func TestASenderMayWithdrawUntilItsFirstPiece(t *testing.T) {
	for _, pulled := range []bool{false, true} {
		var s rendezvous.Sender
		var r rendezvous.Receiver
		s.Announce(10)
		r.Announce(10)
		if pulled {
			n, _ := r.Pull(10)
			require.NoError(t, s.Pull(n))
		}
		require.True(t, s.Withdraw())
		require.NoError(t, r.Withdraw())
		_, err := r.Piece(1)
		require.Error(t, err)
	}
}

func TestAPeersViolationChangesNothing(t *testing.T) {
	var s rendezvous.Sender
	s.Announce(10)
	require.ErrorContains(t, s.Pull(11), "11 bytes were pulled of a message of 10")
	require.NoError(t, s.Pull(4))
	require.ErrorContains(t, s.Pull(4), "twice")
	require.Equal(t, 4, s.Left())

	var r rendezvous.Receiver
	r.Announce(10)
	_, err := r.Piece(1)
	require.ErrorContains(t, err, "not pulled")
	r.Pull(4)
	_, first := r.Pull(10)
	require.False(t, first)
	_, err = r.Piece(5)
	require.ErrorContains(t, err, "lacks 4")
	require.Equal(t, rendezvous.Pulled, r.State())
}
