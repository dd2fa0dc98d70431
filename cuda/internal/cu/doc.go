// Package cu is a device.Driver on CUDA's driver API, which it loads at run time.
//
// A GPU works in its device's primary context, which CUDA's runtime uses too, and
// keeps that for the life of the process. A context is current on a thread and a
// goroutine moves between threads, so each call enters and leaves the context
// within one call into C, and leaves the thread as it found it.
package cu

// Soname is the library that NVIDIA's driver installs.
const Soname = "libcuda.so.1"
