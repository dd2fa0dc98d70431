// Package harness runs a test as several real processes that use Spindle's
// public API, once on each plugin.
//
// A test hands [Scene.Run] two functions: its own side and its peer's. The test
// binary executes itself again for each, selects the same test by name, and so
// arrives at the same call, where it plays its role. Code outside the two
// functions therefore runs in every process: it must give the same values each
// time, and the sides must share no variable that they write. A (sub)test calls
// Run once.
//
// No process outlives its test, every wait ends with the scene's time limit, and
// each process checks that it has leaked no goroutine, descriptor or mapping.
// To keep the test's own side under a debugger or a profiler, select one plugin
// with -run and set HARNESS_ROLE=main.
//
// HARNESS_PLUGINS=verbs,verbs-ud plays the scenes on those plugins instead. One
// that lacks its device skips, or fails if HARNESS_RDMA is set. On an emulated
// machine, HARNESS_SCALE shrinks the work and stretches the timeouts: see [Scaled].
// Only with HARNESS_FULL set, and no scale, does a scene play all its rounds.
// HARNESS_EITHER plays a scene on shm or on tcp, by its name, where it would on both.
package harness

import (
	"bytes"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

const defaultLimit = time.Minute

// grace is how long a process has to wind up once its scene is over.
var grace = Patience(5 * time.Second)

// Scene says how a test's processes are set up. The zero value is one peer that
// has dialled the test's own side on IPv4 loopback, with default settings.
type Scene struct {
	// Config is that of every node. The harness sets Name, Plugins and Logger.
	Config spindle.Config
	// Tune changes one side's copy of Config. Peers that share the main side's
	// node get what was set for it.
	Tune func(*Side, *spindle.Config)
	// Peers is how many play the peer's role; 0 means 1.
	Peers int
	// Only limits the scene to these plugins.
	Only []string
	// Apart leaves out the plugins whose peer shares our process.
	Apart bool
	// Listen is where the main side listens.
	Listen string
	// Proxy puts Side.Proxy between the main side and the first peer.
	Proxy bool
	// Unconnected opens the nodes but neither listens nor dials.
	Unconnected bool
	// OwnNetworks starts each process in an empty network namespace, which ends
	// with it. That needs Linux, privilege and Unconnected.
	OwnNetworks bool
	// Env is added to the environment of every process.
	Env []string
	// Quiet says that the scene mostly waits, so it may run beside the others.
	Quiet bool
	// Alone plays one plugin after the other, for a scene that needs the machine to itself.
	Alone bool
	// Limit ends a scene that hangs: a minute, and four times as long under -race.
	Limit time.Duration
}

// Run plays the scene on each plugin, in a subtest of that name. The default plugins
// play at the same time.
func (sc Scene) Run(t *testing.T, main, peer func(*Side)) {
	t.Helper()
	// Emulated cards and libraries are too slow to share the cores with a busy scene.
	overlap := !sc.Alone && slices.Equal(Plugins(), DefaultPlugins())
	if sc.Quiet && !overlap {
		t.Parallel()
	}
	var running sync.WaitGroup
	plugins := sc.plugins(t.Name())
	for _, p := range plugins {
		running.Go(func() {
			t.Run(p.Name, func(t *testing.T) {
				if role := os.Getenv(roleVariable); role != "" {
					play(t, sc, p, role, main, peer)
				} else {
					p.require(t)
					sc.conduct(t)
				}
			})
		})
		if !sc.Quiet && !overlap {
			running.Wait()
		}
	}
	if sc.Quiet && overlap {
		t.Parallel() // it has begun, and goes on beside the tests that follow
	}
	running.Wait()
	if len(plugins) == 0 {
		t.Skipf("the scene is for none of the plugins in use (it wants %q)", sc.Only)
	}
}

// plugins lists those that the test plays the scene on.
func (sc Scene) plugins(test string) []Plugin {
	list := slices.DeleteFunc(Plugins(), func(p Plugin) bool {
		return sc.Apart && p.OneNode || sc.Only != nil && !slices.Contains(sc.Only, p.Name)
	})
	shm, tcp := slices.Index(list, Plugin{Name: "shm"}), slices.Index(list, Plugin{Name: "tcp"})
	if os.Getenv(eitherVariable) == "" || shm < 0 || tcp < 0 {
		return list
	}
	spared := []int{shm, tcp}[crc32.ChecksumIEEE([]byte(test))%2]
	return slices.Delete(list, spared, spared+1)
}

func (sc Scene) limit() time.Duration {
	limit := sc.Limit
	if limit == 0 {
		limit = defaultLimit
	}
	if Race {
		limit *= 4
	}
	return limit
}

// conduct starts the main side, which starts its peers, and reports for all.
func (sc Scene) conduct(t *testing.T) {
	// t.TempDir is too long for the path of a Unix socket.
	dir, err := os.MkdirTemp("", "scene")
	require.NoError(t, err)
	defer func() { assert.NoError(t, os.RemoveAll(dir)) }()

	var output bytes.Buffer
	env := slices.Concat(cleanEnv(), []string{"TMPDIR=" + dir}, sc.Env)
	p, err := sc.startProcess(t.Name(), mainRole, env, &output, func() {})
	require.NoError(t, err)
	err = p.finish(sc.limit() + 4*grace)
	if text := withoutVerdicts(output.String()); text != "" {
		t.Log("\n" + text)
	}
	if err != nil {
		t.Errorf("main side: %v", err)
	}
}

// withoutVerdicts drops the lines in which a child's testing package sums up,
// since tools would take them for the parent's.
func withoutVerdicts(output string) string {
	var kept strings.Builder
	for line := range strings.Lines(output) {
		text := strings.TrimSpace(line)
		if text != "PASS" && text != "FAIL" && !strings.HasPrefix(text, "--- FAIL") && !strings.HasPrefix(text, "coverage:") {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}
