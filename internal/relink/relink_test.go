package relink

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// pipe is one end of a link that holds a few frames in each direction.
type pipe struct {
	plugins.Link
	in, out *[]plugins.Frame
	err     error
}

func (p *pipe) Flush() bool { return true }

func (p *pipe) Send(h plugins.Header, data []byte) plugins.Result {
	if len(*p.out) == 4 {
		return plugins.Full
	}
	*p.out = append(*p.out, plugins.Frame{Header: h, Data: bytes.Clone(data)})
	return plugins.Sent
}

func (p *pipe) Recv() (*plugins.Frame, error) {
	if len(*p.in) == 0 {
		return nil, p.err
	}
	f := (*p.in)[0]
	*p.in = (*p.in)[1:]
	return &f, nil
}

// join gives both a new link. What was on the old one is lost.
func join(ends [2]*Link) (a, b *pipe) {
	var there, back []plugins.Frame
	a, b = &pipe{in: &back, out: &there}, &pipe{in: &there, out: &back}
	ends[0].Use(a)
	ends[1].Use(b)
	return a, b
}

func payload(n uint64) []byte { return bytes.Repeat([]byte{byte(n)}, int(n%7*n%5*9000)) }

func TestEveryFrameArrivesOnceAndInOrderWhateverIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ends := [2]*Link{New(), New()}
		join(ends)
		var sent, got [2]uint64
		recv := func(side int) {
			f, err := ends[side].Recv()
			require.NoError(t, err)
			if f != nil {
				require.Equal(t, got[side], f.Arg)
				require.True(t, bytes.Equal(payload(f.Arg), f.Data))
				got[side]++
			}
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 20), 200, 400).Draw(t, "steps") {
			switch side := step % 2; {
			case step == 20:
				join(ends)
			case step >= 10:
				recv(side)
			case ends[side].Send(plugins.Header{Op: 1, Arg: sent[side]}, payload(sent[side])) != plugins.Full:
				sent[side]++
			}
		}
		for i := range 1000 {
			recv(i % 2)
		}
		require.Equal(t, sent, [2]uint64{got[1], got[0]})
	})
}

func TestWhatIsKeptIsBoundedIfThePeerNeverAcknowledges(t *testing.T) {
	ends := [2]*Link{New(), New()}
	a, _ := join(ends)
	_, _ = ends[1].Recv()
	_, _ = ends[0].Recv()
	total := 0
	for n := -1; n != 0 && total < 2*keepBytes; total += n {
		*a.out = nil
		n = ends[0].SendBulk(plugins.Header{Op: 1}, make([]byte, chunkBytes))
	}
	require.Equal(t, keepBytes, total)
}

func TestOnlyTheEndOfTheLinkBelowCanBeHealed(t *testing.T) {
	for cause, harm := range map[string]func(*pipe){
		"never sent": func(p *pipe) { *p.in = []plugins.Frame{{Header: plugins.Header{Op: ackOp, Arg: wire.FirstCount + 1}}} },
		"aborted":    func(p *pipe) { *p.in = []plugins.Frame{{Header: plugins.Header{Op: byeOp}}} },
		"link broke": func(p *pipe) { p.err = io.EOF },
	} {
		ends := [2]*Link{New(), New()}
		a, _ := join(ends)
		harm(a)
		_, err := ends[0].Recv()
		require.ErrorContains(t, err, cause)
		if a.err == nil {
			require.NotErrorIs(t, err, errs.ErrBroken)
		} else {
			require.ErrorIs(t, err, errs.ErrBroken)
		}
	}
}
