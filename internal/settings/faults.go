package settings

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/plugins"
)

// faultsVariable is not in the table: it has no field, and no effect in a
// program that does not ask for it.
const faultsVariable = prefix + "FAULTS"

// injectFaults wraps every plugin if a file of rules is named.
func (v *Values) injectFaults(env environment, faults plugins.Faults) error {
	v.Faults = Entry{
		Variable: faultsVariable, Source: FromDefault,
		Help: "The file of rules for faults to inject, in a program that imports plugins/fault.",
	}
	file := strings.TrimSpace(env[faultsVariable])
	if file == "" {
		return nil
	}
	if faults == nil {
		v.Warnings = append(v.Warnings, faultsVariable+` has no effect: the program needs import _ "github.com/spindle-go/spindle/plugins/fault"`)
		return nil
	}
	wrap, err := faults(file)
	if err != nil {
		return fmt.Errorf("%s=%q: %w", faultsVariable, file, err)
	}
	v.Faults.Value, v.Faults.Source = file, FromEnvironment
	if _, err := filePath.check(file); err != nil {
		v.Faults.Value = strconv.Quote(file) // tools print it
	}
	for i, p := range v.Plugins {
		v.Plugins[i].Plugin = wrap(p.Plugin)
	}
	return nil
}
