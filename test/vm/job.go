package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// needDevice makes a test fail where it would skip for want of a device.
const needDevice = "HARNESS_RDMA=1"

// job is a shell script and the programs that it runs.
type job struct {
	options
	checkout string
	// stage holds the script and the programs. A guest sees it, like the
	// checkout, at the host's path.
	stage  string
	script strings.Builder
}

func newJob(ctx context.Context, o options) (*job, error) {
	checkout, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return nil, err
	}
	stage, err := os.MkdirTemp("", "spindle-vm")
	if err != nil {
		return nil, err
	}
	j := &job{options: o, checkout: checkout, stage: stage}
	j.export(needDevice)
	return j, os.Chmod(stage, 0o755)
}

func (j *job) discard() { _ = os.RemoveAll(j.stage) } // it is among the temporary files

func (j *job) linef(format string, args ...any) { fmt.Fprintf(&j.script, format+"\n", args...) }

func (j *job) export(settings ...string) { j.linef("export %s", quote(settings...)) }

// economise spares a guest's tests what emulation makes dearest: the naps of Go's
// monitor thread, 20 µs each and a timer and two switches every time, and the
// collections of a process that has only just started.
func (j *job) economise() {
	j.linef("echo 2000000 >/proc/$$/timerslack_ns")
	j.export("GOGC=400")
}

// passSettings hands on the caller's settings for Spindle, its tests and Go's runtime.
func (j *job) passSettings() {
	for _, setting := range os.Environ() {
		for _, prefix := range []string{"HARNESS_", "SPINDLE_", "GODEBUG=", "GOTRACEBACK=", "GOMAXPROCS=", "GOGC="} {
			if strings.HasPrefix(setting, prefix) {
				j.export(setting)
			}
		}
	}
}

// testProgram is a package's tests, which run in its folder as with go test.
type testProgram struct{ Binary, Dir string }

// findTests lists the packages with tests that a pattern names from dir.
func (j *job) findTests(ctx context.Context, dir, pattern string) ([]testProgram, error) {
	dirs, err := output(ctx, dir, "go", "list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}", pattern)
	if err != nil {
		return nil, err
	}
	if dirs == "" {
		return nil, fmt.Errorf("%q has no tests", pattern)
	}
	var programs []testProgram
	for dir := range strings.SplitSeq(dirs, "\n") {
		binary := filepath.Join(j.stage, "tests", strings.TrimPrefix(dir, j.checkout), filepath.Base(dir)+".test")
		programs = append(programs, testProgram{binary, dir})
	}
	return programs, nil
}

func (p testProgram) build(ctx context.Context) error {
	if _, err := os.Stat(p.Binary); err == nil {
		return nil
	}
	_, err := output(ctx, p.Dir, "go", "test", "-c", "-vet=off", "-o", p.Binary)
	return err
}

// addTests runs one package's tests.
func (j *job) addTests(ctx context.Context, pkg string, flags []string) error {
	programs, err := j.findTests(ctx, "", pkg)
	if err != nil {
		return err
	}
	if len(programs) > 1 {
		return fmt.Errorf("%q is more than one package", pkg)
	}
	j.economise()
	j.passSettings()
	j.linef("cd %s && %s %s", quote(programs[0].Dir), quote(programs[0].Binary), quote(flags...))
	return programs[0].build(ctx)
}

// addCommand runs a command in the checkout. A program named by its path is copied in.
func (j *job) addCommand(command []string) error {
	if program := command[0]; strings.Contains(program, "/") {
		command[0] = filepath.Join(j.stage, "program", filepath.Base(program))
		if err := copyFile(command[0], program); err != nil {
			return err
		}
	}
	j.passSettings()
	j.linef("cd %s && %s", quote(j.checkout), quote(command...))
	return nil
}

// quote makes each word one word of a shell's command line.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// output runs a command and returns what it prints.
func output(ctx context.Context, dir string, command ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, strings.TrimSpace(string(text)+complaint.String()))
	}
	return strings.TrimSpace(string(text)), nil
}

// copyFile makes a copy that anyone may read and run, and the folders above it.
func copyFile(to, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, data)
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o755)
}
