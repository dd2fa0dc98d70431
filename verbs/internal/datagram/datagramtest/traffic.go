package datagramtest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 2*plugins.MaxFrame)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// Script is a series of frames that depends on its fields alone.
type Script struct {
	// Seed tells the frames from those of another script.
	Seed uint32
	// Frames is their count, and Size the most bytes in one.
	Frames, Size int
}

func (s Script) frame(i int) (plugins.Header, []byte) {
	var dice rand.PCG
	dice.Seed(uint64(s.Seed), uint64(i))
	size := dice.Uint64() % uint64(s.Size+1)
	return plugins.Header{Op: s.Seed, Arg: uint64(i)}, noise()[dice.Uint64()%plugins.MaxFrame:][:size]
}

// Offer sends frames until the link is full, and returns the script of those it took.
func (e *End) Offer(s Script) Script {
	for i := range s.Frames {
		if e.Send(s.frame(i)) == plugins.Full {
			s.Frames = i
			break
		}
	}
	return s
}

// Play sends the script, and sleeps whenever the link is full.
func (e *End) Play(s Script) error {
	for i := range s.Frames {
		for e.Send(s.frame(i)) == plugins.Full {
			if err := e.Sleep(true); err != nil {
				return fmt.Errorf("sending frame %d of %+v: %w", i, s, err)
			}
		}
	}
	return nil
}

// Next sleeps until Recv has something to return.
func (e *End) Next() (*plugins.Frame, error) {
	for {
		if f, err := e.Recv(); f != nil || err != nil {
			return f, err
		}
		if err := e.Sleep(false); err != nil {
			return nil, err
		}
	}
}

// Expect receives the script.
func (e *End) Expect(s Script) error {
	for i := range s.Frames {
		f, err := e.Next()
		if err != nil {
			return fmt.Errorf("receiving frame %d of %+v: %w", i, s, err)
		}
		if h, data := s.frame(i); f.Header != h || !bytes.Equal(f.Data, data) {
			return fmt.Errorf("frame %d of %+v came as %+v with %d bytes", i, s, f.Header, len(f.Data))
		}
	}
	return nil
}

// Echo plays a script of its own from the first end of each pair to the second and
// back, on all pairs at once.
func Echo(t testing.TB, s Script, pairs ...[2]*End) {
	errs := make([]error, 2*len(pairs))
	var group sync.WaitGroup
	for i, pair := range pairs {
		s := Script{s.Seed + uint32(i), s.Frames, s.Size}
		group.Go(func() {
			if errs[2*i] = pair[0].Play(s); errs[2*i] == nil {
				errs[2*i] = pair[0].Expect(s)
			}
		})
		group.Go(func() {
			if errs[2*i+1] = pair[1].Expect(s); errs[2*i+1] == nil {
				errs[2*i+1] = pair[1].Play(s)
			}
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(errs...))
}
