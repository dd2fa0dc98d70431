package fault_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/tcp"
)

type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func nameRulesFile(t *testing.T, text string) (rewrite func(string), path string) {
	path = filepath.Join(t.TempDir(), "rules")
	t.Setenv("SPINDLE_FAULTS", path)
	rewrite = func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	rewrite(text)
	return rewrite, path
}

func TestTheFileIsFollowedAndABadEditKeepsTheOldRules(t *testing.T) {
	rewrite, path := nameRulesFile(t, "delay delay=1s")
	play(t, 1, plain, func(s *scene) {
		var book logBook
		log := zerolog.New(&book)
		node, err := spindle.Open(spindle.Config{
			Instances: []plugins.Plugin{s.network}, Plugins: []string{"memory"}, Poll: spindle.PollSleep, Logger: &log,
		})
		require.NoError(s, err)
		ours, theirs := connect(s.T, node, s.listen("db"))
		for _, step := range []struct {
			edit  func()
			delay time.Duration
			log   string
		}{
			{func() {}, time.Second, `"rules":1,"seed":0`},
			{func() { rewrite("seed 5\ndelay delay=2s") }, 2 * time.Second, `"rules":1,"seed":5`},
			{func() { rewrite("cut\ndelay delay=3") }, 2 * time.Second, "line 2: "},
			{func() { require.NoError(s, os.Remove(path)) }, 2 * time.Second, "no such file"},
			{func() { rewrite("") }, 0, `"rules":0`},
		} {
			step.edit()
			time.Sleep(time.Second)
			s.takes(step.delay, ours, theirs)
			assert.Equal(s, 1, strings.Count(book.String(), step.log), "%s in %s", step.log, &book)
		}
		require.NoError(s, node.Close())
		assert.Regexp(s, `"Delayed":[1-9]`, book.String())
		assert.NotContains(s, book.String(), "SPINDLE_FAULTS", "it is neither unknown nor without effect")
	})
}

func TestTheFileReachesRegisteredPlugins(t *testing.T) {
	nameRulesFile(t, "cut plugin=tcp after=1KiB")
	node, err := spindle.Open(spindle.Config{LogLevel: "off"})
	require.NoError(t, err)
	defer func() { _ = node.Close() }()
	listener, err := open(t, plain, tcp.Plugin()).Listen("127.0.0.1:0")
	require.NoError(t, err)
	ours, theirs := connect(t, node, listener)
	ours.PostSend(1, make([]byte, 2048))
	_, err = theirs.RecvMessage(t.Context(), spindle.AnyTag)
	assert.ErrorIs(t, err, spindle.ErrPeerLost)
}

func TestABadFileFailsOpenUnlessTheEnvironmentIsIgnored(t *testing.T) {
	rewrite, path := nameRulesFile(t, "")
	for _, c := range []struct {
		prepare func()
		want    string
	}{
		{func() { rewrite("\nexplode") }, `line 2: unknown kind "explode"`},
		{func() { rewrite(strings.Repeat("#", 1<<20)) }, "larger than 256 KiB"},
		{func() { rewrite(strings.Repeat("cut\n", 2000)) }, "more than 1024 rules"},
		{func() { require.NoError(t, os.Remove(path)) }, "no such file"},
		{func() { require.NoError(t, unix.Mkfifo(path, 0o600)) }, "not a regular file"},
	} {
		c.prepare()
		_, err := spindle.Open(spindle.Config{})
		assert.ErrorContains(t, err, `SPINDLE_FAULTS="`+path+`": `)
		assert.ErrorContains(t, err, c.want)
	}
	open(t, plain, tcp.Plugin())
}
