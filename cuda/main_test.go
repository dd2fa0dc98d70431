package cuda

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cuda/internal/cu"
	"github.com/spindle-go/spindle/internal/device/fakecuda"
	"github.com/spindle-go/spindle/internal/device/standin"
)

// ownerVariable makes the test binary the owner of an allocation, on the backend that it names.
const ownerVariable = "CUDA_TEST_OWNER"

func TestMain(m *testing.M) {
	if name := os.Getenv(ownerVariable); name != "" {
		if err := own(backend(name)); err != nil {
			log.Fatal(err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// A backend is standIn, or the name of a library.
type backend string

const standIn backend = "stand-in"

func imitation(t *testing.T) backend { return backend(filepath.Join(fakecuda.Build(t), fakecuda.Name)) }

func (b backend) device(ordinal int) (*Device, error) {
	if b == standIn {
		return newDevice(standin.New(), ordinal, string(b))
	}
	l, err := load(string(b))
	if err != nil {
		return nil, err
	}
	return l.open(ordinal)
}

// open returns a device, and holds a stand-in to having seen no leak or misuse.
func (b backend) open(t *testing.T, ordinal int) *Device {
	d, err := b.device(ordinal)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, d.driver.FreeHost(d.stage.mem))
		if s, ok := d.driver.(*standin.Driver); ok {
			assert.NoError(t, s.Close())
		}
	})
	return d
}

// The stand-in and the imitation are worth something only as far as this suite
// passes on a GPU too.
func TestConformance(t *testing.T) {
	for name, find := range map[string]func(*testing.T) backend{
		"stand-in":  func(*testing.T) backend { return standIn },
		"imitation": imitation,
		"GPU": func(t *testing.T) backend {
			if _, err := Open(0); err != nil {
				t.Skip(err)
			}
			return cu.Soname
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := find(t)
			for promise, check := range promises {
				t.Run(promise, func(t *testing.T) { check(rig{t, b, b.open(t, 0)}) })
			}
		})
	}
}

type rig struct {
	*testing.T
	backend backend
	gpu     *Device
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

// holding returns a buffer with data in it, which is freed when the test ends.
func (r rig) holding(data []byte) spindle.DeviceBuffer {
	b, err := r.gpu.Alloc(len(data))
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, r.gpu.Free(b)) })
	require.NoError(r, r.gpu.CopyToDevice(b, data))
	return b
}

func (r rig) read(b spindle.DeviceBuffer) []byte {
	data := make([]byte, b.Len())
	require.NoError(r, r.gpu.CopyToHost(data, b))
	return data
}

func (r rig) pinned(data []byte) []byte {
	mem, err := r.gpu.driver.AllocHost(len(data))
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, r.gpu.driver.FreeHost(mem)) })
	require.Len(r, mem, len(data))
	copy(mem, data)
	return mem
}

// An owner's allocation has ownedBytes of noise(ownedSeed).
const ownedSeed, ownedBytes = 99, 2 << 20

// own prints a handle, and then, for each line of input, the first 8 bytes behind it.
func own(b backend) error {
	gpu, err := b.device(0)
	if err != nil {
		return err
	}
	buffer, err := gpu.Alloc(ownedBytes)
	if err != nil {
		return err
	}
	if err := gpu.CopyToDevice(buffer, noise(ownedSeed, ownedBytes)); err != nil {
		return err
	}
	whole, err := gpu.driver.Export(buffer.Pointer()+1000, 1)
	if err != nil {
		return err
	}
	fmt.Printf("%x\n", whole.Handle)
	for in, head := bufio.NewScanner(os.Stdin), make([]byte, 8); in.Scan(); {
		if err := gpu.CopyToHost(head, buffer.Slice(0, len(head))); err != nil {
			return err
		}
		fmt.Printf("%x\n", head)
	}
	return gpu.Free(buffer)
}

// owner is the process that runs own.
type owner struct {
	rig
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Scanner
	handle []byte
}

func (r rig) startOwner() *owner {
	r.needsHandles()
	o := &owner{rig: r, cmd: exec.CommandContext(r.Context(), os.Args[0])}
	o.cmd.Env, o.cmd.Stderr = append(os.Environ(), ownerVariable+"="+string(r.backend)), os.Stderr
	var err error
	o.in, err = o.cmd.StdinPipe()
	require.NoError(r, err)
	out, err := o.cmd.StdoutPipe()
	require.NoError(r, err)
	require.NoError(r, o.cmd.Start())
	r.Cleanup(o.kill)
	o.out = bufio.NewScanner(out)
	o.handle = o.line()
	return o
}

func (r rig) needsHandles() {
	if r.gpu.driver.Domain() == "" {
		r.Skip("this driver has no handles on this system")
	}
}

func (o *owner) line() []byte {
	require.True(o, o.out.Scan(), "the owner has ended")
	data, err := hex.DecodeString(o.out.Text())
	require.NoError(o, err)
	return data
}

func (o *owner) head() []byte {
	_, err := fmt.Fprintln(o.in)
	require.NoError(o, err)
	return o.line()
}

// kill may be repeated, so neither error means anything.
func (o *owner) kill() {
	_ = o.cmd.Process.Kill()
	_ = o.cmd.Wait()
}
