package spindle_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestPrintingAWindowShowsNeitherItsKeyNorItsContent(t *testing.T) {
	node := ctlOpen(t, spindle.Config{})
	conn, _ := ctlConnect(t, node, ctlListen(t, node))
	window, err := node.Expose([]byte("secret"), spindle.AccessRead|spindle.AccessWrite)
	require.NoError(t, err)
	remote, err := conn.Attach(ctlContext(t), window.Key())
	require.NoError(t, err)
	for _, verb := range []string{"%v", "%+v", "%#v"} {
		require.Equal(t, "window of 6 bytes (read|write)", fmt.Sprintf(verb, window))
		require.Equal(t, "remote window of 6 bytes (read|write)", fmt.Sprintf(verb, remote))
	}
	require.Equal(t, "atomic Access(0) Access(9) OpXor Op(0)", fmt.Sprint(spindle.AccessAtomic, spindle.Access(0), spindle.Access(9), spindle.OpXor, spindle.Op(0)))
}

func TestUsingANilOrZeroWindowPanicsAndSaysWhereToGetOne(t *testing.T) {
	const (
		local  = "spindle: the Window is nil or zero: use one that Node.Expose, Alloc or ExposeDevice has returned without an error"
		remote = "spindle: the RemoteWindow is nil or zero: use one that Conn.Attach has returned without an error"
	)
	ctx := t.Context()
	for _, w := range []*spindle.Window{nil, {}} {
		for _, use := range []func(){
			func() { w.Key() },
			func() { w.Bytes() },
			func() { _, _ = w.Word(0) },
			func() { _ = w.Close() },
		} {
			require.PanicsWithValue(t, local, use)
		}
	}
	for _, w := range []*spindle.RemoteWindow{nil, {}} {
		for _, use := range []func(){
			func() { w.Size() },
			func() { w.Access() },
			func() { w.Direct() },
			func() { _ = w.Put(ctx, 0, nil) },
			func() { _ = w.Get(ctx, 0, nil) },
			func() { _, _ = w.FetchAdd(ctx, 0, 1) },
			func() { _ = spindle.Accumulate(ctx, w, 0, spindle.OpSum, []int{1}) },
			func() { w.PostPutDevice(0, spindle.DeviceBuffer{}) },
			func() { _ = w.Flush(ctx) },
			func() { _ = w.Close() },
		} {
			require.PanicsWithValue(t, remote, use)
		}
	}
}
