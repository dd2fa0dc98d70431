package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	prefix     = "SPINDLE_"
	ownNetwork = prefix + "NETWORK"
	// pscomNetwork is already set on clusters that run pscom.
	pscomNetwork = "PSP_NETWORK"
)

// environment holds the variables that are, or were meant to be, Spindle's.
type environment map[string]string

func parseEnvironment(environ []string) environment {
	env := make(environment)
	// Backwards, because of two with one name os.Getenv gives the first.
	for _, pair := range slices.Backward(environ) {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(strings.ToUpper(name), prefix) || name == pscomNetwork {
			env[name] = value
		}
	}
	return env
}

// strays warns of each variable that is set and is no setting. It leaves the
// values out: a misspelt variable may hold a secret.
func (env environment) strays(entries []Entry) []string {
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch hint := missingImport(name, entries); {
		case strings.TrimSpace(env[name]) == "", name == pscomNetwork:
		case slices.ContainsFunc(entries, func(e Entry) bool { return e.Variable == name }):
		case strings.EqualFold(name, prefix+"INSECURE"):
			warnings = append(warnings, name+" is ignored: Insecure has no variable, and is set in code only (Config.Insecure)")
		case hint != "":
			warnings = append(warnings, fmt.Sprintf("%q is ignored: the program has no such plugin%s", name, hint))
		default:
			warnings = append(warnings, fmt.Sprintf("unknown variable %q is ignored: the nearest is %s", name, nearest(name, entries)))
		}
	}
	return warnings
}

// missingImport gives the import hint if name is for a plugin that the program lacks.
func missingImport(name string, entries []Entry) string {
	family, _, _ := strings.Cut(strings.TrimPrefix(name, prefix), "_")
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.Variable == prefix+family+"_PRIORITY" }) {
		return ""
	}
	return importHint(strings.ToLower(family))
}

// nearest measures edits against length, or a short name would be nearest to
// everything that is only half remembered.
func nearest(name string, entries []Entry) string {
	typed := strings.TrimPrefix(strings.ToUpper(name), prefix)
	distance := func(e Entry) float64 {
		if strings.HasPrefix(e.Variable, jobPrefix) && !strings.Contains(typed, "JOB") {
			return 1 // most programs are no job
		}
		known := strings.TrimPrefix(e.Variable, prefix)
		return float64(levenshtein.ComputeDistance(typed, known)) / float64(max(len(typed), len(known)))
	}
	return slices.MinFunc(entries, func(a, b Entry) int { return cmp.Compare(distance(a), distance(b)) }).Variable
}
