package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
)

func TestTheManualPageHasEveryCommandAndFlagThatHelpShows(t *testing.T) {
	page, _ := run(t, 0, "manual-page")
	for _, cmd := range rootCommand().Commands() {
		_, section, found := strings.Cut(page, `.SS "`+roff(cmd.CommandPath())+`"`)
		section, _, _ = strings.Cut(section, "\n.SS ")
		assert.Equal(t, cmd.IsAvailableCommand(), found, cmd.Name())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if found && !f.Hidden {
				assert.Contains(t, section, roff("--"+f.Name), cmd.Name())
			}
		})
	}
}

func TestHelpTextIsNeverTakenForRoff(t *testing.T) {
	assert.Equal(t, `\&./a \-n \e`+"\n"+`\&.b 1.5\[u00B5]s`+"\n"+`\(aqc\(dq`, roff("./a -n \\\n.b 1.5µs\n'c\""))
}
