// Spindle measures, uses and inspects Spindle connections from a shell.
//
// Results go to standard output and progress to standard error. The exit status
// is 0 for success, 1 for a failure and 2 for a usage error.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	cmd, err := rootCommand().ExecuteC()
	if err == nil {
		return
	}
	message := strings.TrimPrefix(strings.TrimSpace(err.Error()), "spindle: ")
	fmt.Fprintf(os.Stderr, "%s: %s\n", cmd.CommandPath(), printable(message))
	if failed, ok := errors.AsType[failure](err); ok {
		if job, ok := errors.AsType[jobFailure](failed.error); ok {
			os.Exit(job.status)
		}
		os.Exit(exitFailure)
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	os.Exit(exitUsage)
}

// failure is an error met after the command line was accepted. Any other error,
// cobra's own included, is a usage error.
type failure struct{ error }

// failing makes the RunE of a command whose PreRunE has checked its usage. Only
// a node can tell that no plugin has an address's scheme.
func failing(run func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		err := run(cmd)
		if err == nil || errors.Is(err, spindle.ErrBadAddress) {
			return err
		}
		return failure{err}
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "spindle",
		Short: "Tagged messages over shared memory, RDMA and TCP",
		Long: `Spindle sends tagged messages between processes, over shared memory, RDMA and
TCP.

Results go to stdout and progress to stderr. The exit status is 0 for success,
1 for a failure and 2 for a usage error. SPINDLE_ variables apply to every
command; 'spindle info' lists them.`,
		Example: `  spindle bench
  spindle info
  spindle run -n 4 ./heat
  spindle pipe --listen unix:/tmp/pipe.sock > copy.tar`,
		Version:       thisBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(benchCommand(), peerCommand(), pipeCommand(), infoCommand(), keygenCommand(), runCommand(), keeperCommand(), killCommand(), psCommand(), traceCommand(), profileCommand(), viewCommand(), versionCommand(), manualCommand())
	tightenBuiltins(root)
	return root
}

// tightenBuiltins makes an unknown help topic or shell a usage error, where
// cobra would print some help and succeed.
func tightenBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// printable escapes whatever a terminal would act on, except line breaks and tabs.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
