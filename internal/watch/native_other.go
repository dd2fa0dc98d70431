//go:build !linux

package watch

type native = pollSet

func newNative(ready func()) (*native, error) { return newPollSet(ready) }
