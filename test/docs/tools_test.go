package docs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// patience bounds a process that should end by itself. It is no promise of speed.
const patience = 2 * time.Minute

// bin holds the programs that commands in the docs call.
var bin string

func TestMain(m *testing.M) {
	bin = must(os.MkdirTemp("", "spindle-docs"))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(bin)
		os.Exit(code)
	}))
}

// command runs in dir without the user's settings. The end of ctx kills its children too.
func command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.WaitDelay = patience
	return cmd
}

// stdout runs cmd, and puts its standard error into a failure.
func stdout(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out), err
}

// build links a main package, with further files laid over the repository. It goes
// through "go run", which caches executables, and lets cp take the place of running.
func build(target, program string, overlay map[string]string) error {
	replace := map[string]string{}
	for name, file := range overlay {
		replace[filepath.Join(root, name)] = file
	}
	listing := program + ".overlay"
	if err := os.WriteFile(listing, must(json.Marshal(map[string]map[string]string{"Replace": replace})), 0o600); err != nil {
		return err
	}
	_, err := stdout(command(context.Background(), root, "go", "run", "-buildvcs=false", "-overlay", listing, "-exec", "cp", target, program))
	return err
}

var buildSpindle = sync.OnceValue(func() error {
	overlay := map[string]string{"cmd/spindle/zz_parse.go": must(filepath.Abs("testdata/parse.go.txt"))}
	return build("./cmd/spindle", filepath.Join(bin, "spindle"), overlay)
})

// examples are those that a command finds in its folder.
var examples = []string{"heat", "deadlock"}

var buildExamples = sync.OnceValue(func() (err error) {
	for _, name := range examples {
		err = errors.Join(err, build("./examples/"+name, filepath.Join(bin, name), nil))
	}
	return err
})

// runSpindle runs the program with these variables.
func runSpindle(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	if err := buildSpindle(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := command(ctx, dir, filepath.Join(bin, "spindle"), args...)
	cmd.Env = append(cmd.Env, env...)
	return stdout(cmd)
}

var errMissing = errors.New("this machine lacks something")

// missing turns a failure into a reason to skip, except in CI, which has everything.
func missing(err error) error {
	if os.Getenv("CI") != "" {
		return err
	}
	return fmt.Errorf("%w: %w", errMissing, err)
}

// statusMissing is that of need, in testdata/scenes/prelude.sh.
const statusMissing = 77

// runScript returns all that a script prints. It fails with its first command that does.
func runScript(ctx context.Context, dir, script string) (string, error) {
	if _, err := exec.LookPath("bash"); err != nil {
		return "", missing(err)
	}
	if err := errors.Join(buildExamples(), buildSpindle()); err != nil {
		return "", err
	}
	for _, name := range examples {
		if err := os.Symlink(filepath.Join(bin, name), filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	// This hides all other jobs from the script. dir may be too long for a socket.
	private, err := os.MkdirTemp(bin, "")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := command(ctx, dir, "bash", "-c", `. "$SCENES/prelude.sh"`+"\n"+script)
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"), "SPINDLE_JOB_DIR="+private,
		"ROOT="+root, "SCENES="+must(filepath.Abs("testdata/scenes")))
	out, err := stdout(cmd)
	if cmd.ProcessState.ExitCode() == statusMissing {
		err = missing(err)
	}
	return out, err
}
