package observe_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/rpc"
)

func TestCallsWithoutAServerSaySoOnce(t *testing.T) {
	node := must(spindle.Open(spindle.Config{}))
	defer func() { require.NoError(t, node.Close()) }()
	client := must(rpc.NewClient(node, rpc.ClientConfig{}, "unix:"+filepath.Join(t.TempDir(), "absent")))
	defer func() { require.NoError(t, client.Close()) }()
	var callers sync.WaitGroup
	defer callers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 3 {
		callers.Go(func() { _, _ = rpc.CallRaw(ctx, client, "echo", nil, nil) })
	}
	s := &scene{t: t, query: observe.Query{Nodes: []*spindle.Node{node}}}
	s.until("rpc.CallRaw at ", ", and 2 more like it\n    waits for a server that is up and has room\n")
}
