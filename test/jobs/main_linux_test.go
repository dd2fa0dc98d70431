package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/testkit"
)

const (
	// folderVariable has the built programs. It is set in the run that does the tests.
	folderVariable = "JOBS_FOLDER"
	// troubleVariable says why that run has no network of its own.
	troubleVariable = "JOBS_TROUBLE"

	key      = "SPINDLE_KEY=the key of the tests' jobs"
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(folderVariable) != "" {
		goleak.VerifyTestMain(m)
	}
	if err := buildAndRunAgain(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRunAgain() error {
	folder, err := os.MkdirTemp("", "jobs")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // it is temporary
	if err := testkit.Build(folder, "../../cmd/spindle", "../../examples/heat", "./rank"); err != nil {
		return err
	}

	// The tests may themselves run under a launcher.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return slices.ContainsFunc([]string{"SPINDLE_", "PSP_", "PMI", "OMPI_", "SLURM_", "JOB_"}, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	// In a user namespace every user is root, so mpirun would share its folder with the real one.
	env = append(env, folderVariable+"="+folder, "SPINDLE_JOB_DIR="+folder, "TMPDIR="+folder, "PATH="+folder+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
	apart := &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if os.Getuid() != 0 {
		apart.Cloneflags |= unix.CLONE_NEWUSER
		apart.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		apart.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	const loopback = "ip link set lo up"
	cmd := exec.Command("sh", append([]string{"-c", loopback + ` && exec "$@"`, "sh"}, os.Args...)...)
	probe := exec.Command("sh", "-c", loopback)
	cmd.SysProcAttr, probe.SysProcAttr, probe.Env = apart, apart, env
	if output, err := probe.CombinedOutput(); err != nil {
		cmd = exec.Command(os.Args[0], os.Args[1:]...)
		env = append(env, fmt.Sprintf("%s=%v %s", troubleVariable, err, output))
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	return cmd.Run()
}

// lack ends a test that this host cannot run.
func lack(t *testing.T, what string, err error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must have %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

func needOwnNetwork(t *testing.T) {
	t.Helper()
	if trouble := os.Getenv(troubleVariable); trouble != "" {
		lack(t, "a network namespace, and ip from iproute2", errors.New(trouble))
	}
}

// process is a command that ends with its test.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
	wait           func() error
}

func command(t *testing.T, env []string, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p := &process{Cmd: exec.CommandContext(ctx, args[0], args[1:]...), t: t}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), env...), &p.stdout, &p.stderr
	// A launcher that is asked takes its ranks with it.
	p.Cancel, p.WaitDelay = func() error { return p.Process.Signal(unix.SIGTERM) }, 10*time.Second
	p.wait = sync.OnceValue(p.Wait)
	t.Cleanup(func() {
		cancel()
		_ = p.wait() // the test has judged it, or has failed
	})
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	require.NoError(p.t, p.Start())
	return p
}

// succeeds returns the standard output.
func (p *process) succeeds() string {
	p.t.Helper()
	require.NoError(p.t, p.wait(), "%s\n%s%s", p, &p.stdout, &p.stderr)
	return p.stdout.String()
}

// fails returns the standard error.
func (p *process) fails() string {
	p.t.Helper()
	require.Error(p.t, p.wait(), "%s\n%s%s", p, &p.stdout, &p.stderr)
	return p.stderr.String()
}
