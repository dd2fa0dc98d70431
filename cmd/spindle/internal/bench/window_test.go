package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// opened returns a dialler whose listener has agreed to the test.
func opened(t *testing.T, test Test, size int) (context.Context, *dialler) {
	ctx, node, dial := serving(t)
	d := &dialler{conn: dial(), test: test, size: size}
	t.Cleanup(d.close)
	require.NoError(t, d.open(ctx, node))
	return ctx, d
}

func TestAVersion1ListenerIsAskedOnlyForWhatItKnowsOrSaysWhyNot(t *testing.T) {
	ctx, node, listener, dial := listening(t)
	for _, test := range Tests() {
		conn := dial()
		accepted, err := listener.Accept(ctx)
		require.NoError(t, err)
		go func() {
			r, _ := recvControl[request](ctx, accepted, tagRequest)
			var answer reply
			if r.Version != 1 {
				answer.Error = fmt.Sprintf("protocol version %d, not 1: use the same spindle on both sides", r.Version)
			}
			assert.NoError(t, sendControl(ctx, accepted, tagReply, answer))
		}()
		d := dialler{conn: conn, test: test, size: 8}
		if err := d.open(ctx, node); test == Latency || test == Rate || test == Bandwidth {
			assert.NoError(t, err, test)
		} else {
			assert.ErrorContains(t, err, "use the same spindle on both sides", test)
		}
		d.close()
	}
}

func TestADamagedPutFailsEitherKindOfPass(t *testing.T) {
	for _, damaged := range []int{0, 1} {
		ctx, d := opened(t, Put, 100)
		for _, p := range passes[:damaged] {
			_, err := d.run(ctx, p, time.Nanosecond)
			require.NoError(t, err)
		}
		side, err := newPutter(d.conn, d.windows, passes[damaged], d.out)
		require.NoError(t, err)
		require.NoError(t, side.send(ctx, 7))
		assert.ErrorContains(t, d.explain(ctx, side.receive(ctx, 0)), "message 0 arrived corrupt")
	}
}

func TestADamagedLoanFailsTheCheckingPass(t *testing.T) {
	ctx, d := opened(t, Loan, 4096)
	_, err := d.run(ctx, pass{everyByte: false}, time.Nanosecond)
	assert.ErrorContains(t, d.explain(ctx, err), "message 0 arrived corrupt")
}

func TestAGetOfOtherBytesFailsAPassThatLooksAtThem(t *testing.T) {
	ctx, node, _, dial := listening(t)
	for offset, atAnEnd := range map[int]bool{0: true, 50: false, 99: true} {
		d := dialler{conn: dial(), test: Get, out: make([]byte, 100), in: make([]byte, 100)}
		key, err := d.alloc(node, 100, spindle.AccessRead)
		require.NoError(t, err)
		require.NoError(t, d.attach(ctx, d.conn, key))
		fill(d.out, windowSeq)
		copy(d.own.Bytes(), d.out)
		require.NoError(t, d.getChecked(ctx, 1))

		d.own.Bytes()[offset]++
		assert.ErrorIs(t, d.getChecked(ctx, 1), errWrongBytes)
		assert.Equal(t, atAnEnd, d.get(ctx, 1) != nil)
		d.close()
	}
}

func TestAnAdditionTooManyIsNoticed(t *testing.T) {
	ctx, d := opened(t, Atomic, wordSize)
	_, err := d.remote.FetchAdd(ctx, 0, 1)
	require.NoError(t, err)
	assert.ErrorContains(t, d.add(ctx, 1), "FetchAdd 0 returned 1")
	assert.ErrorContains(t, d.finish(ctx, 1), "the listener received 2")
}

func TestOnlyFastOperationsShareAClockRead(t *testing.T) {
	for ns, want := range map[float64]int{0: 4000, 10: 400, 999: 5, 1000: 1, 1e9: 1} {
		assert.Equal(t, want, batchFor(ns), ns)
	}
}
