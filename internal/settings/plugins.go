package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/plugins"
)

// Plugin is a known plugin with its settings in force.
type Plugin struct {
	plugins.Plugin
	Name, Summary        string
	Priority, EagerLimit int
	// Allowed is false if a list of plugins was given and leaves this one out.
	Allowed bool
	// Placed says that the user has ranked it, by a list of plugins or a priority.
	Placed bool

	options []option
}

// knownPlugins returns the plugins with their own defaults, in order of name.
func knownPlugins(registered, instances []plugins.Plugin) ([]Plugin, error) {
	byName := make(map[string]plugins.Plugin)
	for i, p := range instances {
		if p == nil {
			return nil, fmt.Errorf("Config.Instances[%d] is nil", i)
		}
		info := p.Info()
		if err := info.Validate(); err != nil {
			return nil, fmt.Errorf("Config.Instances[%d]: %w", i, err)
		}
		if byName[info.Name] != nil {
			return nil, fmt.Errorf("Config.Instances[%d]: a second plugin named %s", i, info.Name)
		}
		byName[info.Name] = p
	}
	for _, p := range registered {
		if name := p.Info().Name; byName[name] == nil {
			byName[name] = p
		}
	}
	var known []Plugin
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		info := byName[name].Info()
		known = append(known, Plugin{
			Plugin: byName[name], Name: name, Summary: info.Summary,
			Priority: info.Priority, EagerLimit: info.EagerLimit, options: optionsOf(byName[name]),
		})
	}
	return known, nil
}

// optionalPlugins gives the folder of each plugin of this module that needs an import.
var optionalPlugins = map[string]string{"verbs": "verbs", "ucx": "plugins/ucx", "fabric": "plugins/fabric"}

// importHint says how to get a plugin of this module that the program lacks.
func importHint(name string) string {
	family, _, _ := strings.Cut(name, "-")
	if folder := optionalPlugins[family]; folder != "" {
		return ` (it needs import _ "github.com/spindle-go/spindle/` + folder + `")`
	}
	return ""
}

func pluginNames(known []Plugin) []string {
	names := make([]string, len(known))
	for i, p := range known {
		names[i] = p.Name
	}
	return names
}

func pluginList(known []Plugin) kind[[]string] {
	names := pluginNames(known)
	return kind[[]string]{
		want:   "one or more of " + strings.Join(names, ", "),
		parse:  func(text string) ([]string, error) { return splitList(text), nil },
		format: func(list []string) string { return strings.Join(list, ",") },
		check: func(list []string) ([]string, error) {
			var allowed []string
			for _, item := range list {
				name := strings.ToLower(strings.TrimSpace(item))
				if !slices.Contains(names, name) {
					return nil, fmt.Errorf("unknown plugin %q%s", item, importHint(name))
				}
				if !slices.Contains(allowed, name) {
					allowed = append(allowed, name)
				}
			}
			return allowed, nil
		},
	}
}

// checkPluginKeys rejects an entry of a Config map that no row would read.
func checkPluginKeys[V any](field string, m map[string]V, known []Plugin) error {
	names := pluginNames(known)
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !slices.Contains(names, key) {
			return fmt.Errorf("%s: unknown plugin %q: want one of %s", field, key, strings.Join(names, ", "))
		}
	}
	return nil
}

// rankPlugins puts the listed plugins first, as listed, and the others after
// them by priority. An empty list allows all.
func rankPlugins(known []Plugin, listed []string, entries []Entry) {
	for i := range known {
		priority := prefix + variableName(known[i].Name) + "_PRIORITY"
		known[i].Placed = len(listed) != 0 || slices.ContainsFunc(entries, func(e Entry) bool {
			return e.Variable == priority && e.Source != FromDefault
		})
		known[i].Allowed = len(listed) == 0 || slices.Contains(listed, known[i].Name)
	}
	place := func(p Plugin) int {
		if i := slices.Index(listed, p.Name); i >= 0 {
			return i
		}
		return len(listed)
	}
	slices.SortStableFunc(known, func(a, b Plugin) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(b.Priority, a.Priority))
	})
}
