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
