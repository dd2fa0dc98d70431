package settings_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/settings"
	"github.com/spindle-go/spindle/plugins"
	_ "github.com/spindle-go/spindle/plugins/self"
	_ "github.com/spindle-go/spindle/plugins/tcp"
	_ "github.com/spindle-go/spindle/shm"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

func TestTheSettingsPageIsCurrent(t *testing.T) {
	const page = "../../docs/settings.md"
	values, err := settings.Resolve(settings.Config{}, plugins.Registered(), nil)
	require.NoError(t, err)
	layout, err := template.ParseFiles("testdata/settings.md.tmpl")
	require.NoError(t, err)
	var want strings.Builder
	require.NoError(t, layout.Execute(&want, values.Entries()))

	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want.String()), 0o644))
	}
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Equal(t, want.String(), string(got), "run: go test ./internal/settings -update")
}
