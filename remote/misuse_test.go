package remote

import (
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMessageForNoActorIsLoggedWhereItArrives(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	_, err := a.ask(b.pid("gg"), text("ping"))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.Contains(t, b.logs.String(), `no actor \"gg\"`)
	assert.Contains(t, b.logs.String(), `"package":"remote"`)

	a.mustEcho(b.pid("echo"))
	require.NoError(t, b.root.StopFuture(b.pid("echo")).Wait())
	_, err = a.ask(b.pid("echo"), text("ping"))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	eventually(t, "one that has stopped is logged too", func() bool { return strings.Contains(b.logs.String(), `no actor \"echo\"`) })
}

func TestANodeWithoutARemoteIsLoggedLongBeforeTheDialFails(t *testing.T) {
	a := start(t, setup{Config: Config{DialTimeout: 2 * patience}})
	bare, _ := openNode(t, setup{})
	l, err := bare.Listen(loopback)
	require.NoError(t, err)
	a.root.Send(actor.NewPID(l.Addr(), "echo"), text("ping"))
	eventually(t, "the silence is logged", func() bool { return strings.Contains(a.logs.String(), "has it called remote.Start?") })
	assert.Zero(t, a.Stats().Unreachable)
}
