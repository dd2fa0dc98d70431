// Package settings turns a Config and the environment into a node's settings.
//
// One table defines every setting. A value comes from the Config if it is given
// there, else from its variable, else from its default, and passes the same
// bounds whichever it was. Resolve shares no memory with its input.
package settings

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/plugins"
)

// Poll says what a node does while it has nothing to do.
type Poll int

// The poll modes. The zero Poll means that none was given.
const (
	PollAdaptive Poll = iota + 1
	PollSpin
	PollSleep
)

// String returns the word that SPINDLE_POLL takes for p.
func (p Poll) String() string { return pollModes.format(p) }

// Config is what a program gave in code. A zero field was not given. The root
// package's Config documents the fields.
type Config struct {
	Name                                                   string
	Plugins                                                []string
	Poll                                                   Poll
	CPUs                                                   []int
	Key, Advertise, SocketGroup                            string
	Networks                                               []string
	SocketMode                                             os.FileMode
	PeerTimeout, Reconnect, CloseTimeout, HandshakeTimeout time.Duration
	ConnBudget, NodeBudget, MaxAlloc, ReplyQueue, MaxConns int
	LoanBudget                                             int
	LogLevel, Profile, Trace, Inspect                      string
	ProfileLevel                                           int
	Priorities, EagerLimits                                map[string]int
	PluginOptions                                          map[string]map[string]string
	Instances                                              []plugins.Plugin
}

// Values are the settings in force, each within its bounds.
type Values struct {
	Name string
	Poll Poll
	// CPUs is ascending and without repeats; empty if the poller is not pinned.
	CPUs []int
	// Key is empty for none. It is a secret: no Entry, warning or error holds it.
	Key string
	// These four are zero unless they were given.
	Networks               []string
	Advertise, SocketGroup string
	SocketMode             os.FileMode
	// NetworksInherited says that Networks came from pscom's variable.
	NetworksInherited bool
	// PeerTimeout is negative for never.
	PeerTimeout time.Duration
	// Reconnect is zero for off.
	Reconnect                                              time.Duration
	CloseTimeout, HandshakeTimeout                         time.Duration
	ConnBudget, NodeBudget, MaxAlloc, ReplyQueue, MaxConns int
	LoanBudget                                             int
	LogLevel                                               zerolog.Level
	// Profile and Trace are empty for none.
	Profile, Trace string
	ProfileLevel   int
	Inspect        bool
	// Plugins holds every known plugin: the allowed ones first, best first.
	Plugins []Plugin
	// Faults describes SPINDLE_FAULTS, which has no field and is not among the Entries.
	Faults Entry
	// Warnings are about variables that had no effect, for Open to log.
	Warnings []string

	allowed []string
	entries []Entry
}

// Source says where a value came from.
type Source string

// The sources, weakest first.
const (
	FromDefault     Source = "default"
	FromEnvironment Source = "environment"
	FromConfig      Source = "config"
)

// Entry describes one setting and its value, for tools and documentation.
type Entry struct {
	Variable, Field, Help string
	// Value and Default are written as the variable would take them.
	Value, Default string
	// Rule says how the default comes about, if that depends on the host or
	// on other settings.
	Rule string
	// Want says which values are valid.
	Want   string
	Source Source
}

// Entries lists every setting: the node's, then each plugin's.
func (v *Values) Entries() []Entry { return slices.Clone(v.entries) }

// Resolve works out the settings from c and from environ, which is in the form
// of os.Environ. The error names every bad value, not just the first.
func Resolve(c Config, registered []plugins.Plugin, environ []string) (*Values, error) {
	known, err := knownPlugins(registered, c.Instances)
	if err != nil {
		return nil, err
	}
	v := &Values{Plugins: known}
	env := parseEnvironment(environ)
	problems := []error{
		checkPluginKeys("Config.Priorities", c.Priorities, known),
		checkPluginKeys("Config.EagerLimits", c.EagerLimits, known),
		checkOptions(c.PluginOptions, known),
	}
	for _, row := range table(c, v, memoryLimit(os.DirFS("/"))) {
		entry, err := row.resolve(env)
		v.entries = append(v.entries, entry)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	v.NetworksInherited = len(v.Networks) > 0 && len(c.Networks) == 0 && networkList.tidy(env[ownNetwork]) == ""
	rankPlugins(v.Plugins, v.allowed, v.entries)
	v.Warnings = env.strays(slices.Concat(v.Entries(), jobEntries(), []Entry{{Variable: faultsVariable}}))
	if err := v.injectFaults(env, plugins.RegisteredFaults()); err != nil {
		return nil, err
	}
	return v, nil
}
