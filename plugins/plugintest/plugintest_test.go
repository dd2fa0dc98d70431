package plugintest

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// verdict collects the failures of a check that is meant to fail.
type verdict struct {
	testing.TB
	failures strings.Builder
	cleanups []func()
}

func (v *verdict) Cleanup(f func())                  { v.cleanups = append(v.cleanups, f) }
func (v *verdict) Failed() bool                      { return v.failures.Len() > 0 }
func (v *verdict) FailNow()                          { runtime.Goexit() }
func (v *verdict) Errorf(format string, args ...any) { fmt.Fprintf(&v.failures, format, args...) }
func (v *verdict) Fatal(args ...any)                 { v.Fatalf("%s", fmt.Sprint(args...)) }

func (v *verdict) Fatalf(format string, args ...any) {
	v.Errorf(format, args...)
	v.FailNow()
}

// wrapped is the tcp plugin with something between its links and the suite.
type wrapped struct {
	plugins.Plugin
	plugins.Transport
	wrap func(plugins.Link) plugins.Link
}

func (w wrapped) Open(env plugins.Env) (t plugins.Transport, err error) {
	w.Transport, err = w.Plugin.Open(env)
	return w, err
}

func (w wrapped) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	l, err := w.Transport.Connect(ctx, s)
	if err != nil {
		return nil, err
	}
	return w.wrap(l), nil
}

type (
	plain      struct{ plugins.Link }
	truncating struct{ plugins.Link }
	boastful   struct{ plugins.Link }
	deaf       struct{ plugins.Link }
	roomless   struct{ plugins.Link }
	allocating struct{ plugins.Link }
	leaking    struct {
		plugins.Link
		t *testing.T
	}
)

func (l truncating) Send(h plugins.Header, data []byte) plugins.Result {
	return l.Link.Send(h, data[:min(len(data), plugins.MaxFrame-1)])
}

func (l boastful) Send(h plugins.Header, data []byte) plugins.Result {
	if l.Link.Send(h, data) == plugins.Full {
		return plugins.Sent
	}
	return plugins.Held
}

func (deaf) Arm(bool) bool       { return true }
func (l roomless) Arm(bool) bool { return l.Link.Arm(false) }

func (l allocating) Send(h plugins.Header, data []byte) plugins.Result {
	return l.Link.Send(h, slices.Clone(data))
}

func (l leaking) Close() error {
	f, err := os.Open(os.DevNull)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { f.Close() })
	return l.Link.Close()
}

func TestLinkWithoutTheOptionalMethodsPasses(t *testing.T) {
	p := wrapped{Plugin: tcp.Plugin(), wrap: func(l plugins.Link) plugins.Link { return plain{l} }}
	Run(t, p, Options{SameNode: true, Network: "unix"})
}

func TestPlantedBugsAreCaught(t *testing.T) {
	type link = plugins.Link
	for name, c := range map[string]struct {
		wrap  func(link) link
		check func(*rig)
		want  string
		hangs bool
	}{
		"short frame":  {func(l link) link { return truncating{l} }, everySize, "with 262143 bytes", false},
		"never full":   {func(l link) link { return boastful{l} }, frameStaysValid, "is not full", false},
		"allocation":   {func(l link) link { return allocating{l} }, noAllocations, "allocations per", false},
		"leak":         {func(l link) link { return leaking{l, t} }, closeWithoutStart, "descriptor was left open", false},
		"no wake-up":   {func(l link) link { return deaf{l} }, wakesForFrame, errNotWoken.Error(), true},
		"room ignored": {func(l link) link { return roomless{l} }, raceForRoom, errNotWoken.Error(), true},
	} {
		t.Run(name, func(t *testing.T) {
			v := &verdict{TB: t}
			var check sync.WaitGroup
			check.Go(func() {
				forbidLeaks(v)
				r := newRig(v, wrapped{Plugin: tcp.Plugin(), wrap: c.wrap}, Options{Network: "unix"})
				if c.hangs {
					r.patience = 200 * time.Millisecond
				}
				c.check(r)
			})
			check.Wait()
			for _, cleanup := range slices.Backward(v.cleanups) {
				cleanup()
			}
			require.Contains(t, v.failures.String(), c.want)
		})
	}
}

func TestSessionCarriesNotesAndFilesWithinTheLimits(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()

	sides := newRig(t, tcp.Plugin(), Options{Network: "unix"}).meet()
	a, b := sides[0], sides[1]
	require.Error(t, a.Send(make([]byte, plugins.MaxNote+1)))
	require.Error(t, a.Send(nil, w, w, w, w, w))
	require.NoError(t, a.Send([]byte("first")))
	require.NoError(t, a.Send(nil, w))

	note, files, err := b.Recv()
	require.NoError(t, err)
	require.Equal(t, "first", string(note))
	require.Empty(t, files)
	note, files, err = b.Recv()
	require.NoError(t, err)
	require.Empty(t, note)
	require.Len(t, files, 1)
	_, err = files[0].WriteString("through")
	require.NoError(t, err)
	local.CloseFiles(append(files, w))
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	require.Equal(t, "through", string(got))

	overTCP := newRig(t, tcp.Plugin(), Options{Network: "tcp"}).meet()[0]
	require.ErrorContains(t, overTCP.Send(nil, r), "Unix socket")
}
