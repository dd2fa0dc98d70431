package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipeCopiesEveryByte(t *testing.T) {
	data := make([]byte, 20<<20+3) // more than a connection's budget
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	require.NoError(t, err)
	for _, plugin := range hostPlugins() {
		for _, n := range []int{0, 1, len(data)} {
			listener := command(t, "pipe --listen 127.0.0.1:0").start()
			dialler := command(t, "pipe --plugin "+plugin+" --dial "+listener.address())
			dialler.Stdin = bytes.NewReader(data[:n])
			assert.Empty(t, dialler.start().exits(0))
			assert.Empty(t, listener.exits(0))
			assert.True(t, bytes.Equal(data[:n], listener.stdout.Bytes()), "%d bytes over %s", n, plugin)
			assert.Empty(t, dialler.stdout.String())
		}
	}
}

// livePipe is a running pipe whose input and output the test holds.
type livePipe struct {
	listener, dialler *process
	in, out           *os.File
}

// startPipe returns once a line has come through, with the input still open.
func startPipe(t *testing.T, plugin string) livePipe {
	stdin, in := osPipe(t)
	defer stdin.Close()
	out, stdout := osPipe(t)
	defer stdout.Close()
	p := livePipe{in: in, out: out, listener: command(t, "pipe --listen 127.0.0.1:0")}
	p.listener.Stdout = stdout
	p.dialler = command(t, "pipe --plugin "+plugin+" --dial "+p.listener.start().address())
	p.dialler.Stdin = stdin
	p.dialler.start()

	const line = "hello\n"
	_, err := in.WriteString(line)
	require.NoError(t, err)
	got := make([]byte, len(line))
	_, err = io.ReadFull(out, got)
	require.NoError(t, err)
	require.Equal(t, line, string(got))
	return p
}

func eachPipe(t *testing.T, test func(*testing.T, livePipe)) {
	for _, plugin := range hostPlugins() {
		t.Run(plugin, func(t *testing.T) { test(t, startPipe(t, plugin)) })
	}
}

func TestPipePassesALineBeforeItsInputEnds(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.in.Close())
		assert.Empty(t, p.dialler.exits(0))
		assert.Empty(t, p.listener.exits(0))
	})
}

func TestPipeFailsWhenTheDiallerDies(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.dialler.Process.Kill())
		assert.Contains(t, p.listener.exits(exitFailure), "lost the dialler after 6 bytes")
	})
}

func TestPipeFailsWhenTheListenerDiesWhileTheInputIsIdle(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.listener.Process.Kill())
		assert.Contains(t, p.dialler.exits(exitFailure), "lost the listener")
	})
}

func TestAnInterruptedDiallerIsNotTakenForTheEndOfTheInput(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.dialler.Process.Signal(os.Interrupt))
		assert.Contains(t, p.dialler.exits(exitFailure), "interrupted")
		assert.Contains(t, p.listener.exits(exitFailure), "before the end of its input")
	})
}

func TestBothSidesOfAPipeFailWhenTheLastWriteDoes(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.out.Close())
		_, err := p.in.WriteString("lost\n")
		require.NoError(t, err)
		require.NoError(t, p.in.Close())
		assert.Regexp(t, "cannot write the output.*broken pipe", p.listener.exits(exitFailure))
		assert.Regexp(t, "the listener failed.*broken pipe", p.dialler.exits(exitFailure))
	})
}

func TestAStalledOutputHoldsBackTheInput(t *testing.T) {
	eachPipe(t, func(t *testing.T, p livePipe) {
		require.NoError(t, p.in.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := p.in.Write(make([]byte, 64<<20))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Less(t, n, 20<<20, "the connection's budget and a few chunks")

		require.NoError(t, p.in.Close())
		written, err := io.Copy(io.Discard, p.out)
		require.NoError(t, err)
		assert.EqualValues(t, n, written)
		p.dialler.exits(0)
		p.listener.exits(0)
	})
}

func TestBothSidesOfAPipeFailWhenTheInputDoes(t *testing.T) {
	directory, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer directory.Close()
	listener := command(t, "pipe --listen 127.0.0.1:0").start()
	dialler := command(t, "pipe --dial "+listener.address())
	dialler.Stdin = directory
	assert.Contains(t, dialler.start().exits(exitFailure), "cannot read the input")
	assert.Contains(t, listener.exits(exitFailure), "before the end of its input")
}
