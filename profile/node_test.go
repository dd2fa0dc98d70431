package profile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/profile"
)

var server = profile.Peer{Rank: profile.NoRank, Name: "server"}

// pair returns a client, and its connection to a server that answers tag 7 and drops the rest.
func pair(t *testing.T, config spindle.Config) (client, served *spindle.Node, conn *spindle.Conn) {
	served, contact := open(t, spindle.Config{Name: server.Name})
	served.Handle(spindle.AnyTag, func(m spindle.Message) {
		if m.Tag == 7 {
			assert.NoError(t, m.Reply(8, m.Data))
		}
	})
	config.Name = "client"
	client, _ = open(t, config)
	conn, err := client.Dial(patient(t), contact.Addr)
	require.NoError(t, err)
	return client, served, conn
}

func folder(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func TestEveryWayToSendCountsOnce(t *testing.T) {
	for _, plugin := range []string{"shm", "tcp"} {
		t.Run(plugin, func(t *testing.T) {
			if node, _ := open(t, spindle.Config{Plugins: []string{plugin}}); node.Plugins()[0].Err != nil {
				t.Skip(node.Plugins()[0].Err)
			}
			ctx := patient(t)
			client, served, conn := pair(t, spindle.Config{Plugins: []string{plugin}})
			require.NoError(t, errors.Join(client.StartProfile(2), served.StartProfile(2)))
			require.NoError(t, conn.TrySend(1, nil))
			require.NoError(t, conn.Send(ctx, 1, make([]byte, 1)))
			require.NoError(t, conn.Send(ctx, 1, make([]byte, 1<<20)))
			require.NoError(t, spindle.WaitAll(ctx, conn.PostSend(1, make([]byte, 3)), conn.PostSend(1, make([]byte, 300_000))))
			require.NoError(t, client.Space("other").On(conn).Send(ctx, 1, make([]byte, 4)))
			loan, err := conn.Loan(5000)
			require.NoError(t, err)
			require.NoError(t, loan.Send(ctx, 1))
			require.NoError(t, conn.Send(ctx, 7, make([]byte, 8)))
			_, err = conn.RecvMessage(ctx, spindle.Match{Tag: 8})
			require.NoError(t, err)

			want := profile.Traffic{Peer: server, External: profile.Count{Messages: 8, Bytes: 1 + 1<<20 + 3 + 300_000 + 4 + 5000 + 8}}
			want.ExternalSizes = profile.Histogram{0: 1, 1: 1, 2: 1, 3: 1, 4: 1, 13: 1, 19: 1, 21: 1}
			assert.Equal(t, []profile.Traffic{want}, client.Profile().Peers)
			require.NoError(t, served.Close())
			assert.Equal(t, profile.Count{Messages: 1, Bytes: 8}, served.Profile().Peers[0].External, "a reply")

			<-conn.Done()
			require.Error(t, conn.Send(ctx, 1, nil))
			assert.Equal(t, []profile.Traffic{want}, client.Profile().Peers, "a failed send")
		})
	}
}

func TestLevel1CountsTheLibrarysMessagesWithTheProgramsAnd2Apart(t *testing.T) {
	w := newWorld(t, 2, spindle.Config{})
	node := w[0].Node()
	require.NoError(t, node.StartProfile(2))
	require.NoError(t, w[0].Send(patient(t), 1, 0, make([]byte, 5)))
	w.together(t, func(g *group.Group) error { return g.Bcast(patient(t), 0, make([]byte, 100)) })

	apart := with(node.Profile(), profile.Peer{Rank: 1})
	assert.Equal(t, profile.Count{Messages: 1, Bytes: 5}, apart.External)
	assert.Equal(t, profile.Count{Messages: 1, Bytes: 100}, apart.Internal)
	assert.Equal(t, []profile.Group{{Name: "world", Members: []profile.Peer{{Rank: 0}, {Rank: 1}}, OneToAll: apart.Collective}}, node.Profile().Groups)

	require.NoError(t, node.StartProfile(1))
	together := with(node.Profile(), profile.Peer{Rank: 1})
	assert.Equal(t, profile.Count{Messages: 2, Bytes: 105}, together.External)
	assert.Equal(t, profile.Histogram{3: 1, 7: 1}, together.ExternalSizes)
	assert.Zero(t, together.Internal)

	assert.ErrorContains(t, node.StartProfile(3), "want 1 or 2")
	w.close(t)
	assert.ErrorIs(t, node.StartProfile(2), spindle.ErrClosed)
}

func TestAStoppedProfileKeepsItsCountsAndAFlushStartsAPhase(t *testing.T) {
	client, _, conn := pair(t, spindle.Config{})
	send := func(n int) { require.NoError(t, conn.Send(patient(t), 1, make([]byte, n))) }
	dir := t.TempDir()
	send(1)
	assert.Empty(t, client.ResetProfile().Peers)
	_, err := client.FlushProfile(dir + "/none")
	assert.ErrorContains(t, err, "StartProfile")

	require.NoError(t, client.StartProfile(2))
	send(2)
	client.StopProfile()
	assert.False(t, client.Space("").Observed(), "the fast paths are back")
	send(4)
	require.NoError(t, client.StartProfile(2))
	send(8)
	_, err = client.FlushProfile(dir + "/absent/first")
	assert.ErrorIs(t, err, os.ErrNotExist)
	send(16)

	for phase, bytes := range []uint64{2 + 8 + 16, 32} {
		path, err := client.FlushProfile(dir + "/phase")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("%s/phase.%d.prof", dir, os.Getpid()), path)
		read, err := profile.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, phase, read[0].Phase)
		assert.Equal(t, bytes, with(read[0], server).External.Bytes)
		send(32)
	}
	assert.Len(t, folder(t, dir), 1)
}

func TestEachMessageIsInExactlyOnePhase(t *testing.T) {
	const count = 5000
	client, _, conn := pair(t, spindle.Config{})
	require.NoError(t, client.StartProfile(2))
	ctx, done := patient(t), make(chan struct{})
	go func() {
		defer close(done)
		for range count {
			assert.NoError(t, conn.Send(ctx, 1, nil))
		}
	}()
	var seen uint64
	for last := false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		_, err := client.FlushProfile(os.DevNull + "/x")
		require.Error(t, err)
		seen += with(client.ResetProfile(), server).External.Messages
	}
	assert.EqualValues(t, count, seen)
}

func TestGroupsThatComeAndGoKeepTheirTotalsInBoundedRoom(t *testing.T) {
	const count, limit = 1100, 1024
	w := newWorld(t, 2, spindle.Config{})
	require.NoError(t, w[0].Node().StartProfile(2))
	ctx := patient(t)
	w.together(t, func(g *group.Group) error {
		for i := range count {
			dup, err := g.Dup(ctx)
			if err != nil {
				return err
			}
			dup.SetName(fmt.Sprint("step ", i))
			if err := errors.Join(group.AllReduce(ctx, dup, group.Sum, []int64{1}), dup.Close()); err != nil {
				return err
			}
		}
		return nil
	})
	p := w[0].Node().ResetProfile()
	require.Len(t, p.Groups, limit+1)
	assert.Equal(t, []string{"world", "step 1099", profile.Others}, []string{p.Groups[0].Name, p.Groups[limit-1].Name, p.Groups[limit].Name})
	var sum profile.Count
	for _, g := range p.Groups {
		sum.Add(g.AllToAll)
	}
	assert.Equal(t, profile.Count{Messages: count, Bytes: 8 * count}, sum)
	assert.Equal(t, sum, with(p, profile.Peer{Rank: 1}).Collective)
	assert.Len(t, w[0].Node().Profile().Groups, 1, "a reset forgets the closed ones")
}

func TestAGroupOfAnotherWorldHasItsMembersByOurRanksOrByName(t *testing.T) {
	w := newWorld(t, 2, spindle.Config{})
	stranger, contact := open(t, spindle.Config{Name: "stranger"})
	first, _ := w[0].Member(0)
	second, _ := w[0].Member(1)
	roster := group.Roster{ID: "another", Name: "another", Members: []spindle.Contact{contact, second, first}}
	var another world
	for _, node := range []*spindle.Node{stranger, w[1].Node(), w[0].Node()} {
		require.NoError(t, node.StartProfile(2))
		g, err := group.New(patient(t), node, roster)
		require.NoError(t, err)
		another = append(another, g)
	}
	another.together(t, func(g *group.Group) error { return g.Barrier(patient(t)) })
	p, named := w[0].Node().Profile(), profile.Peer{Rank: profile.NoRank, Name: "stranger"}
	assert.Equal(t, []profile.Peer{named, {Rank: 1}, {Rank: 0}}, p.Groups[1].Members)
	assert.EqualValues(t, 1, with(p, named).Collective.Messages)
}

func TestNodesOfOneProcessKeepTheirOwnFilesAndReplaceThoseOfAnEarlierRun(t *testing.T) {
	dir := t.TempDir()
	stale := fmt.Sprintf("run.%d.prof", os.Getpid())
	require.NoError(t, os.WriteFile(filepath.Join(dir, stale), []byte("E\t0\t1\t1 bytes\t1 msgs sent\n"), 0o600))
	require.NoError(t, os.Chtimes(filepath.Join(dir, stale), time.Time{}, time.Unix(1e9, 0)))
	t.Chdir(dir)
	var nodes []*spindle.Node
	for range 4 {
		node, _ := open(t, spindle.Config{Profile: "run"})
		nodes = append(nodes, node)
	}
	assert.Equal(t, []string{stale}, folder(t, dir), "nothing is written before Close")
	t.Chdir(t.TempDir())
	var wg sync.WaitGroup
	for _, node := range nodes {
		wg.Go(func() { assert.NoError(t, errors.Join(node.Close(), node.Close())) })
	}
	wg.Wait()

	files, err := profile.Find(filepath.Join(dir, "run"))
	require.NoError(t, err)
	assert.Len(t, folder(t, dir), len(files))
	var want, got []string
	for i, file := range files {
		read, err := profile.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, 2, read[0].Level)
		want, got = append(want, nodes[i].ID()), append(got, read[0].ID)
	}
	assert.Len(t, got, len(nodes))
	assert.ElementsMatch(t, want, got)
}

func TestAFolderThatCannotBeWrittenFailsOpenOrElseClose(t *testing.T) {
	dir := t.TempDir()
	for name, want := range map[string]string{dir + "/absent/run": "cannot write in the folder", os.DevNull + "/run": "not a directory", dir + "/": "is a folder"} {
		_, err := spindle.Open(spindle.Config{Profile: name, IgnoreEnv: true})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "SPINDLE_PROFILE")
	}
	node, _ := open(t, spindle.Config{Profile: dir + "/run"})
	inTheWay := fmt.Sprintf("run.%d.prof", os.Getpid())
	require.NoError(t, os.Mkdir(filepath.Join(dir, inTheWay), 0o700))
	assert.ErrorContains(t, node.Close(), inTheWay)
	assert.Equal(t, []string{inTheWay}, folder(t, dir))
}
