package spindle

import "github.com/spindle-go/spindle/internal/settings"

// Setting is one setting of a node, as [Node.Settings] reports it.
type Setting struct {
	// Variable is the environment variable, such as "SPINDLE_POLL".
	Variable string
	// Field is the field of Config, such as "Poll" or `Priorities["shm"]`. It is
	// empty for SPINDLE_FAULTS, which has none.
	Field string
	// Value is the value in force, written as the variable would take it. It
	// is empty for a list or text that was not given, and "(hidden)" for a key.
	Value string
	// Default is what Value would be on this host if nothing were set.
	Default string
	// Source is "default", "environment" or "config".
	Source string
	// Help says in one line what the setting does.
	Help string
}

func listSettings(v *settings.Values) []Setting {
	var list []Setting
	for _, e := range append(v.Entries(), v.Faults) {
		list = append(list, Setting{
			Variable: e.Variable, Field: e.Field,
			Value: e.Value, Default: e.Default,
			Source: string(e.Source), Help: e.Help,
		})
	}
	return list
}
