package cuda

import (
	"bytes"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/device"
)

// promises are what holds on every backend.
var promises = map[string]func(rig){
	"BytesComeBackAtEverySize":              everySize,
	"ACopyTouchesItsSliceOnly":              sliceOnly,
	"CopiesTakeEffectAndEndInOrder":         inOrder,
	"SynchronizeEndsEveryCopy":              synchronizeEnds,
	"AnyGoroutineMayCallOnAnyThread":        anyThread,
	"WrapTakesOnlyARangeOfOneAllocation":    wrapChecks,
	"BadArgumentsGetAnErrorAndDoNoHarm":     badArguments,
	"AHandleNamesOneWholeAllocationForGood": handleIsWhole,
	"AHandleOpensTheOwnersMemory":           handleOpens,
	"BadHandlesDoNotOpen":                   badHandles,
	"ACopyEndsAfterTheOwnerHasDied":         ownerDies,
}

func everySize(r rig) {
	for i, n := range []int{0, 1, 4097, stageBytes, 2*stageBytes + 1} {
		data := noise(byte(i), n)
		assert.True(r, bytes.Equal(data, r.read(r.holding(data))), "%d bytes", n)
	}
}

func sliceOnly(r rig) {
	b := r.holding([]byte("0123456789"))
	require.NoError(r, r.gpu.CopyToDevice(b.Slice(3, 6), []byte("abc")))
	assert.Equal(r, "012abc6789", string(r.read(b)))
	assert.Equal(r, "c6", string(r.read(b.Slice(5, 7))))
}

// Each byte has a copy of its own at each of three steps, and only the last is waited for.
func inOrder(r rig) {
	const n = 100
	d, data := r.gpu.driver, noise(1, n)
	a, b := r.holding(make([]byte, n)).Pointer(), r.holding(make([]byte, n)).Pointer()
	in, out := r.pinned(data), r.pinned(make([]byte, n))
	var copies []device.Copy
	started := func(c device.Copy, err error) {
		require.NoError(r, err)
		copies = append(copies, c)
	}
	for i := range uintptr(n) {
		started(d.ToDevice(a+i, in[i:i+1]))
		started(d.Move(b+i, a+i, 1))
		started(d.ToHost(out[i:i+1], b+i))
	}
	last := len(copies) - 1
	for deadline := time.Now().Add(time.Minute); ; runtime.Gosched() {
		ended, err := copies[last].Poll()
		require.NoError(r, err)
		if ended {
			break
		}
		require.True(r, time.Now().Before(deadline), "polling does not end a copy")
	}
	assert.Equal(r, data, out)
	for _, c := range copies[:last] {
		r.requireEnded(c)
	}
}

func (r rig) requireEnded(c device.Copy) {
	ended, err := c.Poll()
	require.NoError(r, err)
	require.True(r, ended)
}

func synchronizeEnds(r rig) {
	out := r.pinned(make([]byte, 5))
	c, err := r.gpu.driver.ToHost(out, r.holding([]byte("hello")).Pointer())
	require.NoError(r, err)
	require.NoError(r, r.gpu.Synchronize())
	assert.Equal(r, "hello", string(out))
	r.requireEnded(c)
}

func anyThread(r rig) {
	var group sync.WaitGroup
	for i := range 8 {
		data := noise(byte(i), 5000)
		b, out := r.holding(data), r.pinned(make([]byte, len(data)))
		group.Go(func() {
			for range 20 {
				// A goroutine that ends while it is locked takes its thread with it.
				var c device.Copy
				started := make(chan error)
				go func() {
					runtime.LockOSThread()
					var err error
					c, err = r.gpu.driver.ToHost(out, b.Pointer())
					started <- err
				}()
				if !assert.NoError(r, <-started) || !assert.NoError(r, c.Wait()) || !assert.Equal(r, data, out) {
					return
				}
				data[0]++
				assert.NoError(r, r.gpu.CopyToDevice(b, data))
			}
		})
	}
	group.Wait()
}

func wrapChecks(r rig) {
	data := noise(2, 2<<20)
	p := r.holding(data).Pointer()
	b, err := r.gpu.Wrap(p+10, len(data)-10)
	require.NoError(r, err)
	assert.True(r, bytes.Equal(data[10:], r.read(b)))
	assert.ErrorIs(r, r.gpu.Free(b), errNotAllocated)

	for _, bad := range []struct {
		p uintptr
		n int
	}{{p + 10, len(data) - 9}, {p, math.MaxInt}, {p, -1}, {0, 1}, {math.MaxUint, 2}} {
		_, err := r.gpu.Wrap(bad.p, bad.n)
		assert.ErrorContains(r, err, "cuda: device 0: wrap", "%d bytes at %#x", bad.n, bad.p)
	}
}

func badArguments(r rig) {
	_, err := r.gpu.Alloc(-1)
	assert.ErrorIs(r, err, errNegative)
	_, err = r.gpu.Alloc(math.MaxInt / 2)
	assert.ErrorContains(r, err, "cuda: device 0: allocate")

	freed, err := r.gpu.Alloc(8)
	require.NoError(r, err)
	require.NoError(r, r.gpu.Free(freed))
	assert.ErrorIs(r, r.gpu.Free(freed), errNotAllocated)

	b := r.holding([]byte("12345678"))
	assert.ErrorIs(r, r.gpu.Free(b.Slice(0, 4)), errNotAllocated)
	assert.ErrorContains(r, r.gpu.CopyToDevice(b, make([]byte, 9)), "has 8 bytes and the slice 9")
	assert.ErrorContains(r, r.gpu.CopyToHost(make([]byte, 7), b), "has 8 bytes and the slice 7")
	other := standIn.open(r.T, 1)
	assert.ErrorIs(r, other.CopyToHost(make([]byte, 8), b), errOtherDevice)
	assert.ErrorIs(r, other.Free(b), errNotAllocated)
	assert.Equal(r, "12345678", string(r.read(b)))
}

func handleIsWhole(r rig) {
	r.needsHandles()
	const n = 2 << 20
	d, seen := r.gpu.driver, map[string]bool{}
	assert.LessOrEqual(r, len(d.Domain()), device.MaxDomain)
	for range 3 {
		p, err := d.Alloc(n)
		require.NoError(r, err)
		whole, err := d.Export(p+100, 10)
		require.NoError(r, err)
		assert.Equal(r, device.Allocation{Handle: whole.Handle, Base: p, Size: n}, whole)
		assert.LessOrEqual(r, len(whole.Handle), device.MaxHandle)
		again, err := d.Export(p, n)
		require.NoError(r, err)
		assert.Equal(r, whole, again)
		_, err = d.Export(p+1, n)
		assert.Error(r, err)

		assert.False(r, seen[string(whole.Handle)], "an earlier allocation had this handle")
		seen[string(whole.Handle)] = true
		require.NoError(r, d.Free(p))
	}
}

func (r rig) mapped(handle []byte) spindle.DeviceBuffer {
	base, size, err := r.gpu.driver.Open(handle)
	require.NoError(r, err)
	return spindle.DeviceBuffer(device.NewBuffer(r.gpu.driver, base, size))
}

func handleOpens(r rig) {
	o, d := r.startOwner(), r.gpu.driver
	first, second := r.mapped(o.handle), r.mapped(o.handle)
	require.Equal(r, ownedBytes, second.Len())
	require.NoError(r, d.Unmap(first.Pointer()))

	local := r.holding(make([]byte, ownedBytes))
	require.NoError(r, wait(d.Move(local.Pointer(), second.Pointer(), ownedBytes)))
	assert.True(r, bytes.Equal(noise(ownedSeed, ownedBytes), r.read(local)))
	require.NoError(r, wait(d.Move(second.Pointer(), r.holding([]byte("from far")).Pointer(), 8)))
	assert.Equal(r, "from far", string(o.head()))
	require.NoError(r, d.Unmap(second.Pointer()))
}

func badHandles(r rig) {
	o := r.startOwner()
	ours, err := r.gpu.driver.Export(r.holding([]byte{1}).Pointer(), 1)
	require.NoError(r, err)
	refuse := func(name string, handle []byte) {
		_, _, err := r.gpu.driver.Open(handle)
		assert.Error(r, err, name)
	}
	refuse("empty", nil)
	refuse("short", o.handle[:len(o.handle)-1])
	refuse("noise", noise(3, len(o.handle)))
	refuse("our own", ours.Handle)
	o.in.Close()
	require.NoError(r, o.cmd.Wait())
	refuse("stale", o.handle)
}

// Whether the copy succeeds is open. Ours must go on working.
func ownerDies(r rig) {
	o, local := r.startOwner(), r.holding(make([]byte, 8))
	theirs := r.mapped(o.handle)
	o.kill()
	if wait(r.gpu.driver.Move(local.Pointer(), theirs.Pointer(), 8)) == nil {
		assert.Equal(r, noise(ownedSeed, 8), r.read(local))
	}
	assert.NoError(r, r.gpu.driver.Unmap(theirs.Pointer()))
	assert.Equal(r, "alive", string(r.read(r.holding([]byte("alive")))))
}
