package engine

import (
	"errors"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ownerLog has the calls that an owner got, in their order.
type ownerLog []string

func (o *ownerLog) Ended(error)    { *o = append(*o, "ended") }
func (o *ownerLog) Drained()       { *o = append(*o, "drained") }
func (o *ownerLog) Wanted()        {}
func (o *ownerLog) Unlinked(error) {}

// Ended wakes whoever waits for the end, and they may call Accept or Dial at once.
func TestAnEmptyConnectionIsDrainedBeforeItsEndIsKnown(t *testing.T) {
	e, err := New(Options{ConnBudget: 1 << 20, NodeBudget: 4 << 20, MaxAlloc: 1 << 20, ReplyQueue: 64 << 10, Logger: zerolog.Nop()})
	require.NoError(t, err)
	var calls ownerLog
	e.NewConn(ConnOptions{Owner: &calls}).Abort(errors.New("enough"))
	require.NoError(t, e.Close(t.Context()))
	assert.Equal(t, ownerLog{"drained", "ended"}, calls)
}
