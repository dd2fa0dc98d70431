package spindle_test

import (
	"errors"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
)

// logLines receives each record, and has room for all of a test's.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func warnings() (logLines, *zerolog.Logger) {
	lines := make(logLines, 64)
	return lines, new(zerolog.New(lines).Level(zerolog.WarnLevel))
}

func explode(ctx actor.Context) {
	if text, ok := ctx.Message().(string); ok {
		panic(text)
	}
}

func TestAUsersActorThatPanicsIsLoggedWithItsStack(t *testing.T) {
	lines, log := warnings()
	root := ctlOpen(t, spindle.Config{Logger: log}).System().Root
	stop := actor.NewOneForOneStrategy(0, 0, func(any) actor.Directive { return actor.StopDirective })
	root.Send(root.Copy().WithGuardian(stop).SpawnPrefix(actor.PropsFromFunc(explode), "fuse"), "boom")
	assert.Regexp(t, `"level":"error".*fuse.*"panic":"boom".*spindle_test\.explode`, <-lines)
	assert.Regexp(t, `"level":"error".*fuse.*has stopped an actor`, <-lines)
}

func TestOnlyAPluginThatWasAskedForWarnsThatItIsUnusable(t *testing.T) {
	for want, listed := range [][]string{nil, {"broken", "tcp"}} {
		lines, log := warnings()
		broken := &ctlPlugin{name: "broken", open: func() error { return errors.New("no card") }}
		ctlOpen(t, spindle.Config{Logger: log, Instances: []plugins.Plugin{broken}, Plugins: listed}).Plugins()
		if assert.Len(t, lines, want) && want != 0 {
			assert.Regexp(t, `"plugin":"broken".*no card`, <-lines)
		}
	}
}
