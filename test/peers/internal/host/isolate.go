package host

import "errors"

// ExitNoIsolation is the status with which a process ends when Enter fails.
const ExitNoIsolation = 97

// ErrNoIsolation says that no private network could be had.
var ErrNoIsolation = errors.New("no network namespace")
