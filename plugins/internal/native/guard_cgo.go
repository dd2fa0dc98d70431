//go:build cgo && linux && (amd64 || arm64)

package native

// C's copy of the handlers is used under the lock guarding only.

/*
#include <signal.h>

static struct sigaction spindle_native_saved[NSIG];

static void spindle_native_save(void) {
	for (int s = 1; s < NSIG; s++) sigaction(s, 0, &spindle_native_saved[s]);
}

// A signal that has got the Go runtime's handler meanwhile, which is that of
// SIGURG, got it from os/signal and keeps it.
static void spindle_native_restore(void) {
	for (int s = 1; s < NSIG; s++) {
		struct sigaction now, *was = &spindle_native_saved[s];
		if (sigaction(s, 0, &now)) continue;
		if (now.sa_handler == was->sa_handler) {
			if (now.sa_flags == was->sa_flags) continue;
		} else if (now.sa_handler == spindle_native_saved[SIGURG].sa_handler) {
			continue;
		}
		sigaction(s, was, 0);
	}
}
*/
import "C"

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

var guarding sync.Mutex

// Guard runs f on one thread, and then puts back every signal's handler and that
// thread's processors as they were. One f runs at a time in the process, so it
// calls neither Guard nor Load.
func Guard(f func()) {
	guarding.Lock()
	defer guarding.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var before unix.CPUSet
	if unix.SchedGetaffinity(0, &before) == nil {
		defer func() {
			var after unix.CPUSet
			if unix.SchedGetaffinity(0, &after) == nil && after != before {
				_ = unix.SchedSetaffinity(0, &before) // fails only if they have all been taken away
			}
		}()
	}
	C.spindle_native_save()
	defer C.spindle_native_restore()
	f()
}
