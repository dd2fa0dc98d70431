package datatype

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func connect(t *testing.T) (ctx context.Context, from, to *spindle.Conn) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	open := func() *spindle.Node {
		node, err := spindle.Open(spindle.Config{IgnoreEnv: true})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, node.Close()) })
		return node
	}
	listener, err := open().Listen("127.0.0.1:0")
	require.NoError(t, err)
	from, err = open().Dial(ctx, listener.Addr())
	require.NoError(t, err)
	to, err = listener.Accept(ctx)
	require.NoError(t, err)
	return ctx, from, to
}

func TestTheTwoSidesMayUseDifferentLayouts(t *testing.T) {
	ctx, from, to := connect(t)
	for _, n := range []int{0, 1, 5, 100_000} {
		src, want, got := make([]int32, 2*n), make([]int32, 3*n), make([]int32, 3*n)
		for i := range n {
			src[2*i], src[2*i+1], want[3*i] = int32(i+1), -1, int32(i+1)
		}
		require.NoError(t, SendLayout(ctx, from, 7, src, Must(Vector(n, 1, 2, Int32))))
		st, err := RecvLayout(ctx, to, spindle.AnyTag, got, Must(Vector(n, 1, 3, Int32)))
		require.NoError(t, err)
		assert.Equal(t, spindle.Status{Conn: to, Tag: 7, N: 4 * n, Len: 4 * n}, st)
		assert.Equal(t, want, got)
	}
}

func TestAShortMessageFillsAPrefixAndALongOneIsTruncated(t *testing.T) {
	ctx, from, to := connect(t)
	gapped, run := Must(Vector(2, 1, 2, Int16)), Must(Indexed([]int{2}, []int{1}, Int16))
	for _, c := range []struct {
		l          *Layout
		sent, want []int16
		err        error
	}{
		{gapped, []int16{1, 2, 3}, []int16{1, 9, 2, 9}, spindle.ErrTruncated},
		{gapped, []int16{1}, []int16{1, 9, 9, 9}, nil},
		{run, []int16{1, 2, 3}, []int16{9, 1, 2, 9}, spindle.ErrTruncated},
		{run, []int16{1}, []int16{9, 1, 9, 9}, nil},
	} {
		buf := []int16{9, 9, 9, 9}
		require.NoError(t, SendSlice(ctx, from, 0, c.sent))
		st, err := RecvLayout(ctx, to, spindle.AnyTag, buf, c.l)
		assert.ErrorIs(t, err, c.err)
		assert.Equal(t, 2*len(c.sent), st.Len)
		assert.Equal(t, c.want, buf)
	}
}

func TestARefusedCallSendsAndConsumesNothing(t *testing.T) {
	ctx, from, to := connect(t)
	column, buf := Must(Vector(2, 1, 2, Byte)), []byte{9, 9, 9}
	assert.ErrorIs(t, SendLayout(ctx, from, 0, buf[:2], column), ErrOutOfRange)
	assert.ErrorIs(t, SendLayout(ctx, from, 0, []string{""}, column), ErrPointers)
	assert.ErrorIs(t, SendSlice(ctx, from, 0, []*int{nil}), ErrPointers)
	assert.ErrorIs(t, SendLayout(ctx, from, 0, buf, nil), errNil)

	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err := RecvLayout(ended, to, spindle.AnyTag, buf, column)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []byte{9, 9, 9}, buf)

	require.NoError(t, SendLayout(ctx, from, 0, []byte{0, 1, 2, 3}, Must(Indexed([]int{2}, []int{1}, Byte))))
	_, err = RecvLayout(ctx, to, spindle.AnyTag, buf[:2], column)
	assert.ErrorIs(t, err, ErrOutOfRange)
	_, err = RecvLayout(ctx, to, spindle.AnyTag, buf, Must(Vector(1<<50, 1, 0, Byte)))
	assert.ErrorIs(t, err, spindle.ErrTooLarge)
	_, err = RecvSlice(ctx, to, spindle.AnyTag, []string{""})
	assert.ErrorIs(t, err, ErrPointers)
	_, err = RecvLayout(ctx, to, spindle.AnyTag, buf, column)
	require.NoError(t, err)
	assert.Equal(t, []byte{1, 9, 2}, buf)
}

func TestAnyByteFromAPeerMakesAProperBool(t *testing.T) {
	ctx, from, to := connect(t)
	for _, sent := range [][]byte{{0, 2, 255}, {0, 2, 255, 4}} {
		slice, laidOut := make([]bool, 3), make([]bool, 3)
		require.NoError(t, SendSlice(ctx, from, 0, sent))
		require.NoError(t, SendSlice(ctx, from, 0, sent))
		_, err := RecvSlice(ctx, to, spindle.AnyTag, slice)
		assert.Equal(t, len(sent) > 3, err != nil)
		_, err = RecvLayout(ctx, to, spindle.AnyTag, laidOut, Must(Contiguous(3, Bool)))
		assert.Equal(t, len(sent) > 3, err != nil)
		assert.Equal(t, []byte{0, 1, 1}, memory(slice))
		assert.Equal(t, []byte{0, 1, 1}, memory(laidOut))
	}
}

func TestASliceArrivesWholeOrSaysThatItEndedInsideAnElement(t *testing.T) {
	ctx, from, to := connect(t)
	sent, got := []state{{true, 1}, {false, 2}}, make([]state, 3)
	require.NoError(t, SendSlice(ctx, from, 0, sent))
	st, err := RecvSlice(ctx, to, spindle.AnyTag, got)
	require.NoError(t, err)
	assert.Equal(t, sent, got[:st.N/8])

	require.NoError(t, SendSlice(ctx, from, 0, []byte{0, 0, 0, 0, 0, 0, 0, 0, 5}))
	_, err = RecvSlice(ctx, to, spindle.AnyTag, got)
	assert.ErrorContains(t, err, "9 bytes are no whole number of datatype.state")
	assert.Equal(t, byte(1), memory(got)[8])

	require.NoError(t, SendSlice(ctx, from, 0, make([]struct{}, 2)))
	_, err = RecvSlice(ctx, to, spindle.AnyTag, make([]struct{}, 2))
	assert.NoError(t, err)
}
