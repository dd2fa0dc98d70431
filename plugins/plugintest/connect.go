package plugintest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// briefly is the life of a handshake that need not succeed. A plugin may wait
// all of it for a peer that has gone wrong.
const briefly = 150 * time.Millisecond

func concurrentHandshakes(r *rig) {
	var sides []*side
	for range 8 {
		pair := r.meet()
		sides = append(sides, pair[:]...)
	}
	r.mustConnect(sides...)
	var ends []*end
	for _, s := range sides {
		e := r.adopt(s)
		e.start()
		ends = append(ends, e)
	}
	// Each link must lead to the other side of its own handshake.
	a := newAuthor(30)
	var tasks []task
	for i, e := range ends {
		script := a.frames(3, 1000)
		tasks = append(tasks, e.sender(script...), ends[i^1].receiver(script...))
	}
	r.poll(tasks...)
}

// decliner gives up without a note.
type decliner struct{ plugins.Transport }

var errDeclined = errors.New("declined by the test")

func (decliner) Connect(context.Context, plugins.Session) (plugins.Link, error) {
	return nil, errDeclined
}

// tampers returns the ways in which one note goes wrong. Garbage is never made
// from the real note, so it cannot come out as a neighbouring address.
func tampers(wrongFile *os.File) []tamper {
	replace := func(garbage func(size int) []byte) tamper {
		return func(note []byte, files []*os.File) ([]byte, []*os.File, error) {
			return garbage(len(note)), files, nil
		}
	}
	return []tamper{
		replace(func(int) []byte { return nil }),
		replace(func(int) []byte { return []byte{0xff} }),
		replace(func(size int) []byte { return bytes.Repeat([]byte{0xff}, size) }),
		replace(func(size int) []byte { return noise()[:size] }),
		replace(func(int) []byte { return noise()[:plugins.MaxNote] }),
		func([]byte, []*os.File) ([]byte, []*os.File, error) { return nil, nil, errDeclined },
		func(note []byte, _ []*os.File) ([]byte, []*os.File, error) { return note, nil, nil },
		func(note []byte, _ []*os.File) ([]byte, []*os.File, error) {
			return note, []*os.File{wrongFile}, nil
		},
		func(note []byte, _ []*os.File) ([]byte, []*os.File, error) {
			return note, []*os.File{wrongFile, wrongFile, wrongFile, wrongFile}, nil
		},
	}
}

// Connect may succeed or fail here, but not panic, hang or leak, and the
// transports must be none the worse.
func badPeers(r *rig) {
	wrongFile, err := os.CreateTemp(r.TempDir(), "empty")
	require.NoError(r, err)
	defer wrongFile.Close()

	honest := r.agree()
	r.discard(honest[:]...)
	var sides []*side
	for bad := range 2 {
		pair := r.meet()
		pair[bad].transport = decliner{}
		sides = append(sides, pair[:]...)
		for victim := range honest[bad].sent {
			for _, spoil := range tampers(wrongFile) {
				pair := r.meet()
				pair[bad].tamper = func(note []byte, files []*os.File) ([]byte, []*os.File, error) {
					if pair[bad].sent != victim {
						return note, files, nil
					}
					return spoil(note, files)
				}
				sides = append(sides, pair[:]...)
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), briefly)
	defer cancel()
	r.connectAll(ctx, sides...)
	r.discard(sides...)

	from, to := r.started()
	r.transfer(from, to, newAuthor(31).frames(10, 1000)...)
}

func connectHonoursContext(r *rig) {
	for _, life := range []time.Duration{0, briefly / 10} {
		// Each of these faces a peer that stays silent.
		sides := []*side{r.meet()[0], r.meet()[1]}
		ctx, cancel := context.WithTimeout(context.Background(), life)
		r.connectAll(ctx, sides...)
		cancel()
		r.discard(sides...)
	}
	from, to := r.started()
	r.transfer(from, to, newAuthor(32).frames(10, 1000)...)
}
