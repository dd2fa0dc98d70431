package card_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/test/internal/card"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	p := card.New(card.Options{Atomics: true})
	plugintest.Run(t, p, plugintest.Options{Network: "unix"})
	assert.Zero(t, p.Counts().Live)
}

func TestItFailsAndStallsOnDemand(t *testing.T) {
	p := card.New(card.Options{Depth: 2})
	a, b := plugintest.Pair(t, p, plugintest.Options{})
	for _, link := range []plugins.Link{a, b} {
		link.Start(nil)
		t.Cleanup(func() { assert.NoError(t, link.Close()) })
	}
	from, to := a.(plugins.Accessor), b.(plugins.Accessor)

	p.FailRegister(1)
	mem := make([]byte, 2)
	region, err := to.Register(mem, plugins.MayWrite|plugins.MayAtomic)
	require.NoError(t, err)
	assert.Equal(t, plugins.MayWrite, region.Rights())
	_, err = to.Register(mem, plugins.MayWrite)
	assert.ErrorIs(t, err, card.ErrInjected)

	write := func(at int64) error {
		return from.Post(plugins.Operation{Kind: plugins.Write, Token: region.Token(), Offset: at, Local: []byte{1}})
	}
	completed := func(count uint64) {
		require.Eventually(t, func() bool { return from.Completed() == count }, time.Minute, time.Millisecond)
	}
	p.Stall(0)
	p.FailPost(2)
	require.NoError(t, write(0))
	require.NoError(t, write(1))
	assert.ErrorIs(t, write(0), plugins.ErrBusy)
	p.Stall(1)
	completed(1)
	assert.ErrorIs(t, write(0), card.ErrInjected)
	assert.Equal(t, []byte{1, 0}, mem)
	p.Mend()
	completed(2)
	assert.Equal(t, []byte{1, 1}, mem)

	want := card.Counts{Registered: 1, Live: 1, Refused: 2}
	want.Posted[plugins.Write], want.Done[plugins.Write], want.Bytes[plugins.Write] = 2, 2, 2
	assert.Equal(t, want, p.Counts())
}
