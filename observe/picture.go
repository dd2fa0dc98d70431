package observe

import (
	"time"

	"github.com/spindle-go/spindle/snapshot"
)

// Picture is what some processes were doing at one moment.
type Picture struct {
	// Version is [snapshot.Version].
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
	Jobs    []Job     `json:"jobs"`
	// Warnings say what could not be looked at.
	Warnings []string `json:"warnings,omitempty"`
}

// Job is the processes of one job, or else nodes that are connected to each other.
type Job struct {
	// ID is what spindle kill takes if the job is Launched. Otherwise it is a key: its
	// World's, or that of its node with the lowest PID. A [Query] finds the job by an
	// earlier key for as long as that node is in it.
	ID string `json:"id"`
	// Name is that of its programs.
	Name string `json:"name"`
	// Launched says that spindle run has started it, and can end it.
	Launched bool `json:"launched"`
	// Processes are in the order of their ranks, absent ones included. Those without a
	// rank follow.
	Processes []snapshot.Process `json:"processes"`
	Edges     []Edge             `json:"edges,omitempty"`
	Deadlocks []Deadlock         `json:"deadlocks,omitempty"`
	Holdups   []Holdup           `json:"holdups,omitempty"`
}

// Any is the To of an [Edge] whose call takes a message from any peer.
const Any = -1

// Edge says that one process waits for another.
type Edge struct {
	// From and To are indexes into the job's Processes, or To is [Any].
	From int `json:"from"`
	To   int `json:"to"`
	// Call is an index into From's Calls.
	Call int `json:"call"`
}

// Deadlock is a cycle of waits, or a wait for a process that has gone.
type Deadlock struct {
	// Processes are indexes into the job's. Those that only wait for these are left out.
	Processes []int `json:"processes"`
	// Certain is false where a goroutine, a handler or a deadline could still end it.
	Certain bool `json:"certain"`
	// Text is one sentence that says who waits for whom.
	Text string `json:"text"`
	// Hints name messages that wait in vain, and what could still end it.
	Hints []string `json:"hints,omitempty"`
}

// Holdup is a process that is stopped or does not answer, and that others wait for. It is
// no deadlock, since the process may go on.
type Holdup struct {
	// Process and Waiters are indexes into the job's Processes. Waiters wait for it
	// directly or through each other.
	Process int   `json:"process"`
	Waiters []int `json:"waiters"`
	// Text is one sentence that says so.
	Text string `json:"text"`
}
