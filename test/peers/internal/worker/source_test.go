package worker

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLedgerTakesSendersInAnyMixButEachInOrder(t *testing.T) {
	sources, book := newSources(3, 64), newLedger(3, 64)
	for _, sender := range []int{2, 0, 0, 1, 2} {
		require.NoError(t, book.enter(sources[sender].next()))
	}
	require.ErrorContains(t, book.enter(sources[0].data), "lost or damaged", "a message came twice")
	sources[1].next()
	require.ErrorContains(t, book.enter(sources[1].next()), "lost or damaged")
}

func TestTheLedgerSeesEveryByteButThoseOfTheTime(t *testing.T) {
	good := newSources(1, 64)[0].next()
	for i := range good {
		bad := bytes.Clone(good)
		bad[i]++
		assert.Equal(t, i >= timeOffset && i < bodyOffset, newLedger(1, 64).enter(bad) == nil, "byte %d", i)
		assert.Error(t, newLedger(1, 64).enter(good[:i]), "%d bytes", i)
	}
}
