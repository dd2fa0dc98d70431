package harness

import (
	"context"
	"encoding/json"
	"os"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// maxUnheard is how many steps one side may be ahead of the other.
const maxUnheard = 1024

// Line is a side channel between two sides. It runs over pipes, so it works
// whatever becomes of their connection, and using it makes no call on a node.
// Both sides name each step, and must name the same ones in the same order.
type Line struct {
	side *Side
	pipe *pipe
}

// Signal tells the other side that a step is done, without waiting.
func (l *Line) Signal(step string) { Tell(l, step, struct{}{}) }

// Await waits for the other side's Signal.
func (l *Line) Await(step string) { Hear[struct{}](l, step) }

// Tell sends a value as JSON, without waiting for Hear.
func Tell[T any](l *Line, step string, value T) {
	text, err := json.Marshal(value)
	require.NoError(l.side, err)
	require.NoError(l.side, l.pipe.send(note{step, text}), "telling %q", step)
}

// Hear waits for the value that the other side tells next.
func Hear[T any](l *Line, step string) (value T) {
	s := l.side
	select {
	case n, ok := <-l.pipe.inbox:
		if !ok {
			s.giveUp(step, errHungUp)
		}
		require.Equal(s, step, n.Step, "the sides are out of step")
		require.NoError(s, json.Unmarshal(n.Value, &value))
	case <-s.Ctx.Done():
		s.giveUp(step, context.Cause(s.Ctx))
	}
	return value
}

type note struct {
	Step  string
	Value json.RawMessage `json:",omitempty"`
}

// ends is what one side holds of a pair of pipes.
type ends struct{ in, out *os.File }

func pipeEnds() (a, b ends, err error) {
	if a.in, b.out, err = os.Pipe(); err != nil {
		return a, b, err
	}
	if b.in, a.out, err = os.Pipe(); err != nil {
		a.in.Close()
		b.out.Close()
	}
	return a, b, err
}

func (e ends) close() {
	e.in.Close()
	e.out.Close()
}

type pipe struct {
	ends
	inbox chan note // closed when the other side hangs up
	// over is set once a hang-up is no longer a failure.
	over atomic.Bool
}

func newPipe(e ends, hungUp func()) *pipe {
	p := &pipe{ends: e, inbox: make(chan note, maxUnheard)}
	go func() {
		defer close(p.inbox)
		for notes := json.NewDecoder(e.in); ; {
			var n note
			if notes.Decode(&n) != nil {
				break
			}
			p.inbox <- n
		}
		if !p.over.Load() {
			hungUp()
		}
	}()
	return p
}

func (p *pipe) send(n note) error { return json.NewEncoder(p.out).Encode(n) }

func (p *pipe) close() {
	p.over.Store(true)
	p.ends.close()
}
