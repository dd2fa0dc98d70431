// Package gpu tests messages and windows in GPU memory, between real processes. It
// plays them on the stand-in driver and, where there is one, on a GPU.
package gpu
