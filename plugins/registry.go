package plugins

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
)

var registry struct {
	sync.Mutex
	plugins []Plugin
	faults  Faults
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// Validate reports what is wrong with the description, if anything.
func (i Info) Validate() error {
	if !validName.MatchString(i.Name) {
		return fmt.Errorf("plugin name %q: want 1 to 32 lower-case letters, digits or hyphens, a letter first", i.Name)
	}
	if i.EagerLimit < 0 || i.EagerLimit > MaxFrame {
		return fmt.Errorf("plugin %s: eager limit %d: want 0 to %d", i.Name, i.EagerLimit, MaxFrame)
	}
	return nil
}

// Register makes p known to every node that is opened later. A plugin's package
// calls it from init, so that a blank import adds the plugin. It panics if the
// description is invalid or the name is taken.
func Register(p Plugin) {
	info := p.Info()
	if err := info.Validate(); err != nil {
		panic("spindle: " + err.Error())
	}
	registry.Lock()
	defer registry.Unlock()
	if slices.ContainsFunc(registry.plugins, func(q Plugin) bool { return q.Info().Name == info.Name }) {
		panic("spindle: plugin " + info.Name + " is registered twice")
	}
	registry.plugins = append(registry.plugins, p)
}

// Registered returns the known plugins, in the order of their registration.
func Registered() []Plugin {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.plugins)
}

// Faults reads a file of rules for one node, and returns what wraps each of that
// node's plugins.
type Faults func(file string) (wrap func(Plugin) Plugin, err error)

// RegisterFaults gives SPINDLE_FAULTS its effect. Package fault calls it from init.
func RegisterFaults(f Faults) {
	registry.Lock()
	defer registry.Unlock()
	registry.faults = f
}

// RegisteredFaults returns what RegisterFaults was given, or nil.
func RegisteredFaults() Faults {
	registry.Lock()
	defer registry.Unlock()
	return registry.faults
}
