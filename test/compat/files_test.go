package compat

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/profile"
	"github.com/spindle-go/spindle/snapshot"
)

// These stand for the recording machine's own.
const host, program = "host", "program"

// runPair returns two ranks after a broadcast of 16 bytes and a message each from rank 0: one
// that rank 1 has received, and one that it has not.
func runPair(t *testing.T, config spindle.Config) (ranks [2]*group.Group) {
	ctx := bounded(t)
	var nodes [2]*spindle.Node
	var addrs []string
	for rank, name := range []string{"zero", "one"} {
		config.Name = name
		nodes[rank] = open(t, config)
		l, err := nodes[rank].Listen("127.0.0.1:0")
		require.NoError(t, err)
		addrs = append(addrs, l.Addr())
	}
	done := make(chan error, 2)
	for rank, node := range nodes {
		go func() {
			g, err := group.Form(ctx, node, "pair", rank, addrs)
			if ranks[rank] = g; err == nil {
				err = g.Bcast(ctx, 0, make([]byte, 16))
			}
			done <- err
		}()
	}
	require.NoError(t, <-done)
	require.NoError(t, <-done)
	t.Cleanup(func() { _, _ = ranks[0].Close(), ranks[1].Close() })

	ranks[0].Emit(3, "a step")
	require.NoError(t, ranks[0].Send(ctx, 1, 8, []byte("unread")))
	require.NoError(t, ranks[0].Send(ctx, 1, 7, []byte("hello")))
	_, _, err := ranks[1].RecvMessage(ctx, 0, spindle.Match{Tag: 7})
	require.NoError(t, err)
	return ranks
}

func recordTrace(t *testing.T, dir string) {
	raw := t.TempDir()
	require.True(t, t.Run("record", func(t *testing.T) { runPair(t, spindle.Config{Trace: raw}) }))
	require.NoError(t, os.Mkdir(dir, 0o755))
	paths, err := filepath.Glob(filepath.Join(raw, "*"+tracefile.Suffix))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		r, err := tracefile.NewReader(bytes.NewReader(data), int64(len(data)))
		require.NoError(t, err)
		node := r.Node
		rest, ok := bytes.CutPrefix(data, tracefile.AppendStart(nil, node))
		require.True(t, ok)
		node.Host, node.Program, node.Clock = host, program, "clock"
		data = append(tracefile.AppendStart(nil, node), rest...)
		require.NoError(t, os.WriteFile(filepath.Join(dir, node.Name+tracefile.Suffix), data, 0o644))
	}
}

func TestEachReleasesTraceIsRead(t *testing.T) {
	eachRelease(t, "trace", recordTrace, func(t *testing.T, dir string) {
		tr, err := trace.Load(dir)
		require.NoError(t, err)
		assert.Empty(t, tr.Warnings)
		require.Len(t, tr.Processes, 2)
		for rank, name := range []string{"zero", "one"} {
			p := tr.Processes[rank]
			assert.Equal(t, []string{name, host, program}, []string{p.Name, p.Host, p.Program})
			assert.Equal(t, rank, p.Rank)
			assert.True(t, p.Closed)
			require.NotEmpty(t, p.Collectives)
			last := p.Collectives[len(p.Collectives)-1]
			assert.Equal(t, "Bcast", last.Name)
			assert.Equal(t, []int{0, 16}, []int{last.Root, last.Size})
		}
		require.Len(t, tr.Processes[0].Events, 1)
		assert.Equal(t, "a step", tr.Processes[0].Events[0].Text)

		type message struct {
			from, to, size int
			tag            uint64
			received       bool
		}
		var messages []message
		for _, m := range tr.Messages {
			if s := tr.Spaces[m.Space]; s.Group != trace.None && !s.Internal {
				messages = append(messages, message{m.From, m.To, m.Size, m.Tag, m.Received != trace.None})
			}
		}
		assert.Equal(t, []message{{0, 1, 6, 8, false}, {0, 1, 5, 7, true}}, messages)

		var chrome bytes.Buffer
		require.NoError(t, tr.WriteChrome(&chrome))
		assert.True(t, json.Valid(chrome.Bytes()))
	})
}

func TestEachReleasesProfileIsRead(t *testing.T) {
	eachRelease(t, "profile.txt", func(t *testing.T, path string) {
		p := runPair(t, spindle.Config{Profile: filepath.Join(t.TempDir(), "p"), ProfileLevel: 2})[0].Node().Profile()
		var b bytes.Buffer
		require.NoError(t, p.Write(&b))
		require.NoError(t, os.WriteFile(path, b.Bytes(), 0o644))
	}, func(t *testing.T, path string) {
		all, err := profile.ReadFile(path)
		require.NoError(t, err)
		require.Len(t, all, 1)
		p := all[0]
		assert.Equal(t, "zero", p.Name)
		assert.Equal(t, []int{0, 2}, []int{p.Rank, p.Level})
		assert.True(t, p.End.After(p.Start))
		require.NotEmpty(t, p.Peers)
		assert.Equal(t, profile.Peer{Rank: 1}, p.Peers[0].Peer)
		assert.Equal(t, profile.Count{Messages: 2, Bytes: 11}, p.Peers[0].External)
		assert.Equal(t, profile.Histogram{3: 2}, p.Peers[0].ExternalSizes)
		assert.NotZero(t, p.Peers[0].Internal)
		require.Len(t, p.Groups, 1)
		assert.Equal(t, profile.Count{Messages: 1, Bytes: 16}, p.Groups[0].OneToAll)
	})
}

func recordSnapshot(t *testing.T, path string) {
	ctx, ranks := bounded(t), runPair(t, spindle.Config{})
	done := make(chan error, 1)
	go func() {
		_, _, err := ranks[1].RecvMessage(ctx, 0, spindle.Match{Tag: 9})
		done <- err
	}()
	var p snapshot.Process
	require.Eventually(t, func() bool {
		p = ranks[1].Node().Snapshot()
		return p.State == snapshot.Blocked
	}, patience, time.Millisecond)
	require.NoError(t, ranks[0].Send(ctx, 1, 9, nil))
	require.NoError(t, <-done)

	p.Host, p.Program = host, program
	for i, c := range p.Calls {
		if c.Source != "" {
			p.Calls[i].Source = filepath.Base(c.Source)
		}
	}
	writeLines(t, path, []snapshot.Process{p})
}

func TestEachReleasesSnapshotIsRead(t *testing.T) {
	eachRelease(t, "snapshot.json", recordSnapshot, func(t *testing.T, path string) {
		p := readLines[snapshot.Process](t, path)[0]
		assert.Equal(t, snapshot.Version, p.Version)
		assert.Equal(t, "one", p.Name)
		assert.Equal(t, snapshot.Blocked, p.State)
		require.Len(t, p.Groups, 1)
		assert.Equal(t, []int{1, 2}, []int{p.Groups[0].Rank, p.Groups[0].Size})
		require.Len(t, p.Unreceived, 1)
		assert.Equal(t, []int{8, 6, 1}, []int{int(p.Unreceived[0].Tag), p.Unreceived[0].Size, p.Unreceived[0].Count})

		var waits []snapshot.Wait
		for _, c := range p.Calls {
			if !c.Background {
				waits = append(waits, c.Waits...)
			}
		}
		require.Len(t, waits, 1)
		assert.Equal(t, "recv", waits[0].Op)
		assert.EqualValues(t, 9, waits[0].Tag)
		require.NotNil(t, waits[0].Peer)
		assert.Equal(t, "zero", waits[0].Peer.Name)
	})
}
