package trace_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/snapshot"
)

const patience = time.Minute

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func open(t *testing.T, dir, name string, plugins ...string) (*spindle.Node, *spindle.Listener) {
	node, err := spindle.Open(spindle.Config{Name: name, Trace: dir, Plugins: plugins, IgnoreEnv: true})
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() }) // some tests lose a peer
	l, err := node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return node, l
}

func connect(t *testing.T, from *spindle.Node, to *spindle.Listener) (out, in *spindle.Conn) {
	out, err := from.Dial(patient(t), to.Addr())
	require.NoError(t, err)
	in, err = to.Accept(patient(t))
	require.NoError(t, err)
	return out, in
}

func TestEveryMessageIsPairedWithItsSendAndItsReceive(t *testing.T) {
	for _, plugin := range []string{"shm", "tcp", "self"} {
		t.Run(plugin, func(t *testing.T) {
			dir, ctx := t.TempDir(), patient(t)
			a, l := open(t, dir, "a", plugin, "tcp")
			b := a
			if plugin != "self" {
				b, l = open(t, dir, "b", plugin, "tcp")
			}
			out, in := connect(t, a, l)
			out2, in2 := connect(t, a, l)
			const goroutines, each = 8, 12
			sizes := []int{0, 8, 5000, 300 << 10}
			var wg sync.WaitGroup
			for g := range goroutines {
				from, to := [...]*spindle.Conn{out, in, out2, in2}[g%4], [...]*spindle.Conn{in, out, in2, out2}[g%4]
				wg.Go(func() {
					for i := range each {
						assert.NoError(t, from.Send(ctx, spindle.Tag(g*each+i), make([]byte, sizes[i%4])))
					}
				})
				wg.Go(func() {
					var posted []*spindle.Request
					for i := range each {
						posted = append(posted, to.PostRecv(spindle.Match{Tag: spindle.Tag(g*each + i)}, make([]byte, sizes[i%4]+1)))
					}
					for _, r := range posted {
						_, err := r.Wait(ctx)
						assert.NoError(t, err)
					}
				})
			}
			wg.Wait()
			require.NoError(t, errors.Join(a.Close(), b.Close()))

			tr := load(t, dir)
			require.Empty(t, tr.Warnings)
			require.Len(t, tr.Messages, goroutines*each)
			require.Len(t, importChrome(t, tr).arrows, goroutines*each)
			ends := map[string]int{}
			for i, p := range tr.Processes {
				require.True(t, p.Closed)
				require.Zero(t, p.Offset)
				for _, c := range p.Calls {
					m := tr.Messages[c.Message]
					require.Equal(t, []any{m.Tag, sizes[m.Tag%4], m.Size}, []any{c.Tag, c.Size, c.Size})
					require.Equal(t, [2]int{m.From, m.To}, map[string][2]int{"send": {i, c.Peer}, "recv": {c.Peer, i}}[c.Op])
					ends[c.Op]++
				}
			}
			require.Equal(t, map[string]int{"send": goroutines * each, "recv": goroutines * each}, ends)
		})
	}
}

type column struct{}

func (column) String() string  { return "column" }
func (column) TypeMap() string { return "{(byte,0)}" }

func TestEveryWayToSendAndReceiveIsRecordedAndNoPayload(t *testing.T) {
	for _, plugin := range []string{"shm", "tcp"} {
		dir, ctx, secret := filepath.Join(t.TempDir(), "new", "folder"), patient(t), []byte("a secret payload")
		a, _ := open(t, dir, "../a/*", plugin, "tcp")
		b, l := open(t, dir, "b", plugin, "tcp")
		out, in := connect(t, a, l)
		b.Handle(spindle.Match{Tag: 1}, func(m spindle.Message) { assert.NoError(t, m.Reply(2, m.Data)) })
		require.NoError(t, out.SendSync(ctx, 1, secret))
		_, err := out.Probe(ctx, spindle.AnyTag)
		require.NoError(t, err)
		_, err = a.Recv(ctx, spindle.AnyTag, make([]byte, 100))
		require.NoError(t, err)
		require.NoError(t, out.TrySend(3, secret))
		borrowed, err := in.Borrow(ctx, spindle.Match{Tag: 3})
		require.NoError(t, err)
		borrowed.Release()
		require.NoError(t, out.SendParts(ctx, 4, secret[:2], secret[2:]))
		require.True(t, out.PostRecv(spindle.Match{Tag: 5}, nil).Cancel())
		window, err := b.Alloc(64, spindle.AccessRead|spindle.AccessWrite)
		require.NoError(t, err)
		remote, err := out.Attach(ctx, window.Key())
		require.NoError(t, err)
		require.NoError(t, errors.Join(remote.Put(ctx, 0, secret), remote.Get(ctx, 0, make([]byte, 24)), out.Flush(ctx)))
		out.Space().LabelSends(4, len(secret), column{})
		out.Emit(6, "phase two")
		require.NoError(t, errors.Join(a.Close(), b.Close()))

		tr := load(t, dir)
		var messages, calls []string
		for _, m := range tr.Messages {
			messages = append(messages, fmt.Sprint(m.Tag, m.Size, m.Sent >= 0, m.Arrived >= 0, m.Received >= 0))
		}
		require.Equal(t, []string{"1 16 true true true", "2 16 true true true", "3 16 true true true", "4 16 true true false"}, messages)
		_, p := named(t, tr, a.Name())
		for _, c := range p.Calls {
			if c.Op != "access" || c.Size != 0 {
				calls = append(calls, fmt.Sprint(c.Op, " ", c.Tag, c.Size, c.Failed))
			}
		}
		require.Equal(t, []string{
			"send 1 16 false", "probe 2 16 false", "recv 2 16 false", "send 3 16 false", "send 4 16 false", "recv 5 0 true",
			"access 0 16 false", "access 0 24 false", "flush 0 0 false",
		}, calls)
		require.Equal(t, []snapshot.Datatype{{Name: "column", TypeMap: "{(byte,0)}"}}, p.Datatypes)
		require.Equal(t, "phase two", p.Events[0].Text)
		require.Equal(t, "b", tr.Processes[p.Events[0].Peer].Name)

		for _, p := range tr.Processes {
			file, err := os.ReadFile(filepath.Join(dir, p.File))
			require.NoError(t, err)
			require.NotContains(t, string(file), "secret")
			for _, path := range []string{dir, filepath.Join(dir, p.File)} {
				info, err := os.Stat(path)
				require.NoError(t, err)
				require.Zero(t, info.Mode().Perm()&0o077, "others may not look")
			}
		}
	}
}

func TestGroupsHaveTheirRanksMembersCollectivesAndLatestNames(t *testing.T) {
	dir, ctx := t.TempDir(), patient(t)
	roster, nodes := group.Roster{ID: "the same in every run", Name: "world"}, []*spindle.Node{}
	for rank, folder := range []string{dir, dir, "", dir} {
		node, l := open(t, folder, fmt.Sprint("n", rank))
		nodes, roster.Members = append(nodes, node), append(roster.Members, spindle.Contact{Name: node.Name(), ID: node.ID(), Addr: l.Addr()})
	}
	var wg sync.WaitGroup
	for rank, node := range nodes {
		world, err := group.New(ctx, node, roster)
		require.NoError(t, err)
		wg.Go(func() {
			half, err := world.Split(ctx, rank%2, -rank)
			if assert.NoError(t, err) {
				assert.NoError(t, errors.Join(half.Bcast(ctx, 1, make([]byte, 40)), world.Barrier(ctx)))
				half.SetName([]string{"even", "odd"}[rank%2])
			}
		})
	}
	wg.Wait()
	for _, node := range nodes {
		require.NoError(t, node.Close())
	}

	tr := load(t, dir)
	require.Len(t, tr.Processes, 4)
	members := map[string][]int{}
	for _, g := range tr.Groups {
		members[g.Name] = g.Members
		require.Equal(t, g.WorldRanks, g.Members)
		require.Equal(t, "world", tr.Groups[g.World].Name)
	}
	require.Equal(t, map[string][]int{"world": {0, 1, 2, 3}, "even": {2, 0}, "odd": {3, 1}}, members)
	for rank, p := range tr.Processes {
		require.Equal(t, []any{rank, fmt.Sprint("n", rank), rank == 2}, []any{p.Rank, p.Name, p.File == ""})
	}
	collectives := tr.Processes[1].Collectives
	bcast := collectives[slices.IndexFunc(collectives, func(c trace.Collective) bool { return c.Name == "Bcast" })]
	require.Equal(t, []any{1, 40, "odd", false}, []any{bcast.Root, bcast.Size, tr.Groups[tr.Spaces[bcast.Space].Group].Name, bcast.Unfinished})
	require.Equal(t, 3, importChrome(t, tr).count("collective", "Barrier"))
}

func TestRunsInOneFolderStayApart(t *testing.T) {
	dir := t.TempDir()
	for run := range 2 {
		a, _ := open(t, dir, "same")
		b, _ := open(t, dir, "same")
		a.Emit(spindle.Tag(run), "run")
		b.Emit(spindle.Tag(run), "run")
		require.NoError(t, errors.Join(a.Close(), b.Close()))
	}
	idle, _ := open(t, dir, "a tool that had the variable set")
	require.NoError(t, idle.Close())

	latest := load(t, dir)
	require.Len(t, latest.Processes, 2)
	require.EqualValues(t, 1, latest.Processes[1].Events[0].Tag)
	require.Contains(t, latest.Warnings[0], "3 runs, and this is number 2")
	runs, err := trace.Runs(dir)
	require.NoError(t, err)
	first, err := runs[0].Load()
	require.NoError(t, err)
	require.Len(t, first.Processes, 2)
	require.Zero(t, first.Processes[1].Events[0].Tag)
}

func TestABadFolderFailsOpenAndNamesTheSetting(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := spindle.Open(spindle.Config{Trace: file, IgnoreEnv: true})
	require.ErrorContains(t, err, "SPINDLE_TRACE")
	require.ErrorContains(t, err, "not a directory")
	_, err = trace.Load(file)
	require.ErrorContains(t, err, "is not a folder")
}

// victim sends a message, and waits for an answer that never comes.
func victim(addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	node, err := spindle.Open(spindle.Config{Name: "victim"})
	if err != nil {
		return err
	}
	conn, err := node.Dial(ctx, addr)
	if err != nil {
		return err
	}
	if err := conn.Send(ctx, 1, nil); err != nil {
		return err
	}
	_, err = conn.Recv(ctx, spindle.Match{Tag: 2}, nil)
	return err
}

func TestARunningProcessCanBeReadAndAKilledOneToo(t *testing.T) {
	dir, ctx := t.TempDir(), patient(t)
	node, l := open(t, dir, "survivor")
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env, cmd.Stderr = []string{victimVariable + "=" + l.Addr(), "SPINDLE_TRACE=" + dir}, os.Stderr
	require.NoError(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // if the test fails before it has
	st, err := node.Recv(ctx, spindle.AnyTag, nil)
	require.NoError(t, err)
	waiting := func(p trace.Process) bool {
		return len(p.Calls) == 2 && p.Calls[1].Unfinished && p.Calls[1].Tag == 2 && p.States[len(p.States)-1].State == snapshot.Blocked
	}
	require.Eventually(t, func() bool {
		tr, err := trace.Load(dir)
		return err == nil && slices.ContainsFunc(tr.Processes, func(p trace.Process) bool { return p.Live && waiting(p) })
	}, patience, 5*time.Millisecond)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	_, err = st.Conn.Recv(ctx, spindle.AnyTag, nil)
	require.ErrorIs(t, err, spindle.ErrPeerLost)
	require.NoError(t, node.Close())

	tr := load(t, dir)
	require.Empty(t, tr.Warnings)
	_, survivor := named(t, tr, "survivor")
	_, p := named(t, tr, "victim")
	require.True(t, waiting(p) && !p.Closed && !p.Live, "%+v", p)
	require.Equal(t, survivor.Calls[1].End, p.End, "it ends when its peer misses it")
	im := importChrome(t, tr)
	require.Len(t, im.arrows, 1)
	require.Equal(t, 1, im.count("end", "ended without closing"))
}

func TestATraceOnAFakeClockHasExactTimes(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		config := spindle.Config{Trace: dir, Instances: []plugins.Plugin{memory.New()}, Plugins: []string{"memory"}, Poll: spindle.PollSleep, IgnoreEnv: true}
		a, err := spindle.Open(config)
		require.NoError(t, err)
		b, err := spindle.Open(config)
		require.NoError(t, err)
		l, err := b.Listen("memory://b")
		require.NoError(t, err)
		out, in := connect(t, a, l)
		time.AfterFunc(time.Minute, func() { assert.NoError(t, out.Send(t.Context(), 1, nil)) })
		_, err = in.Recv(t.Context(), spindle.AnyTag, nil)
		require.NoError(t, errors.Join(err, a.Close(), b.Close()))
	})
	tr := load(t, dir)
	require.EqualValues(t, time.Minute, tr.Processes[tr.Messages[0].To].Calls[0].Waited)
}
