// Package testkit has what the tests of several packages share, such as a second process and a log.
//
// Only tests import it, and it imports nothing of Spindle's. No process that it starts
// outlives its test.
package testkit

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Child is the test binary in a role, which TestMain reads from its variables.
type Child struct {
	Cmd *exec.Cmd
	// Input stays open until the test closes it, or dies.
	Input io.Closer
	// Addr is the first line of its output, and Lines has the others.
	Addr  string
	Lines *bufio.Scanner
}

// StartChild adds variables, each NAME=VALUE, and returns once the child has printed its address.
func StartChild(t testing.TB, variables ...string) *Child {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), variables...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	c := &Child{Cmd: cmd, Input: stdin, Lines: bufio.NewScanner(stdout)}
	t.Cleanup(c.Kill)
	require.True(t, c.Lines.Scan(), "the child process gave no address")
	c.Addr = c.Lines.Text()
	return c
}

// Kill returns when the child has gone. It may have ended before.
func (c *Child) Kill() { _, _ = c.Cmd.Process.Kill(), c.Cmd.Wait() }
