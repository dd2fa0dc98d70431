package cuda

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These need the imitation to play a part, through its variables.
func TestBinding(t *testing.T) {
	b := imitation(t)
	for promise, check := range map[string]func(rig){
		"WhatKeepsAGPUFromOpeningIsNamed":       openFailures,
		"DevicesKeepToTheirOwnMemory":           twoDevices,
		"EveryKindOfMemoryIsCopiedButNotShared": kindsOfMemory,
		"WrapRefusesWhatIsNoDeviceMemory":       wrapRefusals,
		"AFailedCopyIsOverAndNamesItsCall":      copyFailures,
		"AFailedOpenLeavesNoMapping":            failedOpen,
		"AHandleOfAnotherVersionIsNamed":        otherVersion,
		"ACopyAllocatesNothing":                 noAllocations,
	} {
		t.Run(promise, func(t *testing.T) { check(rig{t, b, b.open(t, 0)}) })
	}
}

func openFailures(r rig) {
	_, err := backend(filepath.Join(r.TempDir(), "libcuda.so.1")).device(0)
	assert.ErrorContains(r, err, "install NVIDIA's driver")
	_, err = backend("libc.so.6").device(0)
	assert.ErrorContains(r, err, "libc.so.6")
	assert.ErrorContains(r, err, "install")
	for _, ordinal := range []int{-1, 2, 1 << 32} {
		_, err = r.backend.device(ordinal)
		assert.ErrorContains(r, err, "this process sees 2")
	}
	for fail, want := range map[string]string{
		"cuInit:100":                 "cuInit: CUDA_ERROR_NO_DEVICE (100): no GPU is visible",
		"cuInit:34":                  "the toolkit's stub",
		"cuInit:803":                 "different versions",
		"cuDevicePrimaryCtxRetain:2": "CUDA_ERROR_OUT_OF_MEMORY",
		"cuStreamCreate:12345":       "cuStreamCreate: error (12345)",
	} {
		r.Setenv("FAKECUDA_FAIL", fail)
		_, err := r.backend.device(0)
		assert.ErrorContains(r, err, want)
	}
}

func twoDevices(r rig) {
	second := rig{r.T, r.backend, r.backend.open(r.T, 1)}
	assert.Equal(r, "Imitation 1", second.gpu.Name())
	b := second.holding([]byte("one"))
	assert.Equal(r, "zero", string(r.read(r.holding([]byte("zero")))))
	assert.Equal(r, "one", string(second.read(b)))
	_, err := r.gpu.Wrap(b.Pointer(), b.Len())
	assert.ErrorContains(r, err, "that memory is on device 1")

	r.Setenv("FAKECUDA_KIND", "managed")
	_, err = r.gpu.Wrap(second.holding([]byte("both")).Pointer(), 4)
	assert.NoError(r, err)
}

func kindsOfMemory(r rig) {
	for kind, why := range map[string]string{"managed": "cudaMalloc", "pool": "cudaMalloc", "sparse": "cudaMalloc", "foreign": "primary context"} {
		r.Setenv("FAKECUDA_KIND", kind)
		b, err := r.gpu.Wrap(r.holding([]byte("12345678")).Pointer(), 4)
		require.NoError(r, err, kind)
		assert.Equal(r, "1234", string(r.read(b)), kind)
		_, err = r.gpu.driver.Export(b.Pointer(), b.Len())
		assert.ErrorContains(r, err, why, kind)
	}
}

func wrapRefusals(r rig) {
	r.Setenv("FAKECUDA_KIND", "sparse")
	for why, p := range map[string]uintptr{
		"pass it as a slice":      reflect.ValueOf(r.pinned(make([]byte, 8))).Pointer(),
		"knows no device memory":  reflect.ValueOf(make([]byte, 8)).Pointer(),
		"not all of it is mapped": r.holding(make([]byte, 8)).Pointer(),
	} {
		_, err := r.gpu.Wrap(p, 8)
		assert.ErrorContains(r, err, why)
	}
}

// The imitation aborts if memory is freed under a copy.
func copyFailures(r rig) {
	b := r.holding([]byte("hello"))
	for _, call := range []string{"cuEventRecord", "cuEventCreate", "cuEventQuery", "cuEventSynchronize", "cuMemcpyDtoHAsync_v2"} {
		out, err := r.gpu.driver.AllocHost(b.Len())
		require.NoError(r, err)
		r.Setenv("FAKECUDA_FAIL", call+":700")
		c, err := r.gpu.driver.ToHost(out, b.Pointer())
		if call == "cuEventQuery" {
			require.NoError(r, err)
			var ended bool
			ended, err = c.Poll()
			assert.True(r, ended)
		} else {
			err = wait(c, err)
		}
		assert.ErrorContains(r, err, call[:min(len(call), len("cuMemcpyDtoHAsync"))])
		require.NoError(r, r.gpu.driver.FreeHost(out))
	}
	r.Setenv("FAKECUDA_FAIL", "")
	assert.Equal(r, "hello", string(r.read(b)))
}

func failedOpen(r rig) {
	o := r.startOwner()
	base := r.mapped(o.handle).Pointer()
	r.Setenv("FAKECUDA_FAIL", "cuMemGetAddressRange_v2:500")
	_, _, err := r.gpu.driver.Open(o.handle)
	require.ErrorContains(r, err, "cuMemGetAddressRange")
	require.NoError(r, r.gpu.driver.Unmap(base))
	assert.Error(r, r.gpu.driver.Unmap(base))
}

func otherVersion(r rig) {
	_, _, err := r.gpu.driver.Open([]byte{2})
	assert.ErrorContains(r, err, "has version 2, and ours have 1")
}

func noAllocations(r rig) {
	p, out := r.holding(make([]byte, 8)).Pointer(), r.pinned(make([]byte, 8))
	var err error
	assert.Zero(r, testing.AllocsPerRun(100, func() { err = wait(r.gpu.driver.ToHost(out, p)) }))
	assert.NoError(r, err)
}
