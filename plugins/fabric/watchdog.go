package fabric

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
)

// In libfabric 1.17 the provider shm guards each segment with a spin lock that both
// sides take. A peer that is killed or stopped while it holds one would leave us
// spinning inside the library for ever, and with us the node's engine. The watchdog
// opens the locks then, and the link ends.

const (
	// A segment of that layout begins with this version, and has its owner's process
	// id and its lock at these offsets.
	lockedLayout, pidOffset, lockOffset = 4, 4, 24

	watchdogTick = 200 * time.Millisecond
	// patience is for how many ticks a peer that is alive may keep a lock.
	patience = 25
)

var errForced = errors.New("the peer died or stopped while it held a lock of the provider shm")

type watchdog struct {
	files      [2]*os.File // our segment and the peer's
	stat       *os.File    // the peer's in /proc, or nil if we cannot see it
	line       [128]byte   // the start of that
	quit, done chan struct{}
}

// watch returns nil for segments of another layout.
func watch(s *segment, peer string) (*watchdog, error) {
	w := &watchdog{quit: make(chan struct{}), done: make(chan struct{})}
	var head [pidOffset + 4]byte
	for i, name := range []string{s.name, peer} {
		var err error
		if w.files[i], err = os.OpenFile(segmentFolder+name, os.O_RDWR, 0); err == nil {
			_, err = w.files[i].ReadAt(head[:], 0)
		}
		if err != nil || head[0] != lockedLayout {
			w.closeFiles()
			return nil, err
		}
	}
	w.stat, _ = os.Open(fmt.Sprintf("/proc/%d/stat", binary.NativeEndian.Uint32(head[pidOffset:])))
	go w.run(s)
	return w, nil
}

// run counts ticks and not time, so a pause of our own is not held against the peer.
func (w *watchdog) run(s *segment) {
	defer close(w.done)
	timer := time.NewTimer(untilBeat(watchdogTick))
	defer timer.Stop()
	for last, stuck := uint64(0), 0; ; timer.Reset(untilBeat(watchdogTick)) {
		select {
		case <-w.quit:
			return
		case <-timer.C:
		}
		if pulse := s.lib.Pulse(); pulse != last || pulse%2 == 0 {
			last, stuck = pulse, 0
		} else if stuck++; stuck >= patience || w.peerIsDead() {
			s.forced.Store(true)
			w.unlock()
		}
	}
}

func (w *watchdog) peerIsDead() bool {
	if w.stat == nil {
		return false
	}
	n, err := w.stat.ReadAt(w.line[:], 0)
	stat := w.line[:n]
	return n == 0 && err != nil || bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

func (w *watchdog) unlock() {
	var open [4]byte
	if runtime.GOARCH == "amd64" {
		open[0] = 1 // glibc's spin locks count down there, and up elsewhere
	}
	for _, f := range w.files {
		_, _ = f.WriteAt(open[:], lockOffset) // the next tick tries again
	}
}

func (w *watchdog) stop() {
	close(w.quit)
	<-w.done
	w.closeFiles()
}

func (w *watchdog) closeFiles() {
	for _, f := range append(w.files[:], w.stat) {
		if f != nil {
			f.Close()
		}
	}
}
