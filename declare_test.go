package spindle_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func openNamed(t *testing.T, name, key string) *spindle.Node {
	node, err := spindle.Open(spindle.Config{Name: name, Key: key, Plugins: []string{"tcp"}, IgnoreEnv: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node
}

func TestADeclaredConnectionTakesItsFirstAddressAndNoOther(t *testing.T) {
	// The same key, once as a file would hold it.
	const key = "a key of more than sixteen bytes"
	a, b := openNamed(t, "a", key), openNamed(t, "b", key+"\n")
	listener, err := b.Listen("127.0.0.1:0")
	require.NoError(t, err)

	conn, err := a.Declare("b", "")
	require.NoError(t, err)
	require.Equal(t, `connection to "b"`, fmt.Sprint(conn))
	sent := conn.PostSend(1, nil)
	again, err := a.Declare("b", listener.Addr())
	require.NoError(t, err)
	require.Same(t, conn, again)
	require.NoError(t, spindle.WaitAll(t.Context(), sent))
	require.Equal(t, `connection to "b" over tcp in space "s"`, fmt.Sprint(a.Space("s").On(conn)))

	_, err = a.Declare("b", "127.0.0.1:1")
	require.ErrorContains(t, err, "declared at "+listener.Addr())
}

func TestNilCallbacksAndSignalsAreRefusedAtOnce(t *testing.T) {
	node := openNamed(t, "a", "")
	require.Panics(t, func() { node.Subscribe(nil) })
	require.Panics(t, func() { node.Handle(spindle.AnyTag, nil) })
	require.Panics(t, func() { node.SuspendOn(nil, nil) })
}
