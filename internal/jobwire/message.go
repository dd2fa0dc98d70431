// Package jobwire is the protocol between the launcher of spindle run, its ranks
// and the tools.
//
// A client connects to the launcher's Unix socket and sends a [Request]. Messages
// are JSON, one to a line, and each carries the [Version]. Both sides refuse
// another user. A connection serves one request, which closing it takes back.
// Those of [Hello] and [Tether] last for as long as the rank is in its job.
//
//	rank                  launcher
//	Hello             ->
//	                  <-  Key, ProcessGroup
//	Arrive            ->
//	                  <-  World, Parent     when all ranks have arrived
//	                  <-  Replaced          whenever a rank has been restarted
//	Noted             ->
package jobwire

import "github.com/spindle-go/spindle"

// Version rises when a message changes its meaning. New fields do not raise it.
const Version = 1

// The variables that a rank is started with.
const (
	// EnvLauncher is the address of the launcher's socket.
	EnvLauncher = "SPINDLE_JOB_LAUNCHER"
	// EnvName is the process's name, as it prints.
	EnvName = "SPINDLE_JOB_NAME"
	// EnvID, EnvRank and EnvEpoch are the parts of the name, for scripts.
	EnvID    = "SPINDLE_JOB_ID"
	EnvRank  = "SPINDLE_JOB_RANK"
	EnvEpoch = "SPINDLE_JOB_EPOCH"
	// EnvSize is the number of ranks in the job.
	EnvSize = "SPINDLE_JOB_SIZE"
)

// Op says what a request is for.
type Op string

// The requests. All but Describe and Kill come from a rank.
const (
	// Hello begins to join.
	Hello Op = "hello"
	// Tether opens a second connection whose end shows that the rank has left: see
	// [DialLifeline]. The answer is empty.
	Tether Op = "tether"
	// Arrive gives the rank's Contact.
	Arrive Op = "arrive"
	// RollCall comes from a rank that is about to give up its Join, and is answered
	// with Absent.
	RollCall Op = "roll call"
	// Noted answers one Reply.Replaced, or the reply to Spawn.
	Noted Op = "noted"
	// Rejoin is answered with a new World when all ranks have asked.
	Rejoin Op = "rejoin"
	// Spawn starts Programs, and is answered like Child. The job is ended if the
	// connection closes before the answer has been Noted.
	Spawn Op = "spawn"
	// Child is answered with Job and its World when its ranks have arrived.
	Child Op = "child"
	// Wait is answered with Job's Outcome when it has ended.
	Wait Op = "wait"
	// Kill ends Job, and is then answered like Wait. Local job 0 or 1 ends the launch.
	Kill Op = "kill"
	// Describe is answered with Launch.
	Describe Op = "describe"
)

// Process is a process's name. A job is its family times 65,536 plus its local number.
type Process struct {
	Job   uint32 `json:"job"`
	Rank  uint32 `json:"rank"`
	Epoch uint32 `json:"epoch"`
}

// Request is what a client sends.
type Request struct {
	Op       Op              `json:"op"`
	From     Process         `json:"from,omitzero"`
	Job      uint32          `json:"job,omitzero"`
	Contact  spindle.Contact `json:"contact,omitzero"`
	Programs []Program       `json:"programs,omitzero"`
	// Round is that of the last answer to Rejoin that the rank has received.
	Round int `json:"round,omitzero"`
	// Expired says that the reason for a RollCall is a deadline.
	Expired bool `json:"expired,omitzero"`
}

// Reply is what the launcher sends.
type Reply struct {
	// Error says why the request has failed.
	Error string `json:"error,omitzero"`
	// Absent are the ranks that have not arrived. With Error, another rank's time has
	// run out while it waited for them.
	Absent []int `json:"absent,omitzero"`

	Key string `json:"key,omitzero"`
	// ProcessGroup is the one that was made for the rank.
	ProcessGroup int `json:"process_group,omitzero"`

	Job      uint32       `json:"job,omitzero"`
	Round    int          `json:"round,omitzero"`
	World    *Roster      `json:"world,omitzero"`
	Parent   *Roster      `json:"parent,omitzero"`
	Replaced *Replacement `json:"replaced,omitzero"`
	Outcome  *Outcome     `json:"outcome,omitzero"`
	Launch   *Launch      `json:"launch,omitzero"`
}

// Roster is what a group is made from.
type Roster struct {
	ID      string            `json:"id"`
	Members []spindle.Contact `json:"members"`
}

// Replacement is the new process of a restarted rank.
type Replacement struct {
	Rank    int             `json:"rank"`
	Contact spindle.Contact `json:"contact"`
}

// Outcome is how a job or a launch has ended.
type Outcome struct {
	// Status is an exit status: 128+n stands for signal n.
	Status int `json:"status"`
	// Reason is one line, if Status is not 0.
	Reason string `json:"reason,omitzero"`
}

// Launch describes one launcher.
type Launch struct {
	Family uint16 `json:"family"`
	// Jobs are those that have not ended, oldest first.
	Jobs []Job `json:"jobs"`
}

// Job describes one job.
type Job struct {
	ID uint32 `json:"id"`
	// Parent is the job that spawned it, or 0.
	Parent uint32 `json:"parent,omitzero"`
	Ranks  []Rank `json:"ranks"`
}

// Rank describes the latest process of one rank.
type Rank struct {
	Process
	// Name is Process as it prints, and the name of its node.
	Name string `json:"name"`
	// PID is that of the process that was started, which may be a wrapper.
	PID     int    `json:"pid"`
	Program string `json:"program"`
	State   State  `json:"state"`
	// Status is the exit status, once the state is Exited.
	Status int `json:"status"`
}

// State is how far a rank has come.
type State string

// The states. A program that never joins goes from Started to Exited.
const (
	Started State = "not yet joined"
	Joined  State = "joined"
	Left    State = "left"
	Exited  State = "exited"
)
