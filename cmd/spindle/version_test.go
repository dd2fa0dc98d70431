package main

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/profile"
	"github.com/spindle-go/spindle/snapshot"
)

func TestVersionGivesTheBuildAndEachFormatAsTextAndAsJSON(t *testing.T) {
	text, _ := run(t, 0, "version")
	stdout, _ := run(t, 0, "version --json")
	all := objects(t, stdout)
	require.NotEmpty(t, all)

	build := all[0]
	assert.Equal(t, "build", build["kind"])
	assert.Contains(t, text, fmt.Sprintf("spindle %s (%s, %s, ", build["version"], runtime.Version(), build["platform"]))
	short, _ := run(t, 0, "--version")
	assert.Equal(t, fmt.Sprintf("spindle version %s\n", build["version"]), short)

	versions := map[any]any{}
	for _, format := range all[1:] {
		assert.NotContains(t, versions, format["name"])
		versions[format["name"]] = format["version"]
		assert.Positive(t, format["version"], format["name"])
		assert.Regexp(t, fmt.Sprintf(`(?m)^%s +%s +(\d+ to )?%v `, format["name"], format["kind"], format["version"]), text)
	}
	assert.Contains(t, versions, "wire")
	assert.EqualValues(t, tracefile.Version, versions["trace"])
	assert.EqualValues(t, profile.Version, versions["profile"])
	assert.EqualValues(t, snapshot.Version, versions["snapshot"])
}
