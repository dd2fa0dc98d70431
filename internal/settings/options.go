package settings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spindle-go/spindle/plugins"
)

// option is one of a plugin's own settings.
type option struct {
	plugins.Option
	value string // empty unless it is set
}

func optionsOf(p plugins.Plugin) (options []option) {
	if c, ok := p.(plugins.Configurable); ok {
		for _, o := range c.Options() {
			options = append(options, option{Option: o})
		}
	}
	return options
}

// Options returns the plugin's own settings that have been set.
func (p Plugin) Options() map[string]string {
	set := map[string]string{}
	for _, o := range p.options {
		if o.value != "" {
			set[o.Name] = o.value
		}
	}
	return set
}

func (p *Plugin) optionRows(given map[string]string) (rows []row) {
	for i := range p.options {
		o := &p.options[i]
		check := func(value string) (string, error) {
			if o.Valid != nil && !o.Valid(value) {
				return value, errInvalid
			}
			return value, nil
		}
		rows = append(rows, setting[string]{
			variable: prefix + variableName(p.Name+"-"+o.Name), field: fmt.Sprintf("PluginOptions[%q][%q]", p.Name, o.Name),
			givenText: given[o.Name], into: &o.value, rule: o.Default, help: o.Help,
			kind: kind[string]{want: o.Want, parse: parseAsIs, format: asIs, check: check},
		})
	}
	return rows
}

// checkOptions rejects an entry that no row would read.
func checkOptions(given map[string]map[string]string, known []Plugin) error {
	for _, p := range known {
		var names []string
		for _, o := range p.options {
			names = append(names, o.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(given[p.Name])) {
			if !slices.Contains(names, name) {
				return fmt.Errorf("Config.PluginOptions: %s has no option %q: it has %q", p.Name, name, names)
			}
		}
	}
	return checkPluginKeys("Config.PluginOptions", given, known)
}
