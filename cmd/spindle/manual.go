package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// manualCommand is for packagers, and so is hidden.
func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manual-page",
		Short:  "Print the help of every command as spindle(1), in roff",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: failing(func(cmd *cobra.Command) error {
			_, err := manualPage(cmd.Root()).WriteTo(cmd.OutOrStdout())
			return err
		}),
	}
}

func manualPage(root *cobra.Command) *bytes.Buffer {
	page := new(bytes.Buffer)
	fmt.Fprintf(page, ".TH SPINDLE 1 \"\" \"spindle %s\" \"User Commands\"\n", roff(root.Version))
	fmt.Fprintf(page, ".SH NAME\nspindle \\- %s\n", roff(root.Short))
	page.WriteString(".SH SYNOPSIS\n.B spindle\n.I command\n.RI [ flags ]\n.SH DESCRIPTION\n")
	describe(page, root)
	page.WriteString(".SH COMMANDS\n")
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			fmt.Fprintf(page, ".SS \"%s\"\n", roff(cmd.CommandPath()))
			verbatim(page, cmd.UseLine())
			describe(page, cmd)
		}
	}
	return page
}

func describe(page *bytes.Buffer, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)), "\n\n") {
		if strings.Contains(paragraph, "  ") { // a table or an indented example
			verbatim(page, paragraph)
		} else {
			fmt.Fprintf(page, ".PP\n%s\n", roff(paragraph))
		}
	}
	if cmd.HasParent() {
		for _, sub := range cmd.Commands() {
			fmt.Fprintf(page, ".TP\n.B %s\n%s\n", roff(sub.Name()), roff(sub.Short))
		}
	}
	// Each line of the flags' help is the flag, a gap, and what it does.
	for line := range strings.Lines(cmd.LocalFlags().FlagUsages()) {
		if flag, usage, ok := strings.Cut(strings.TrimSpace(line), "  "); ok {
			fmt.Fprintf(page, ".TP\n.B %s\n%s\n", roff(flag), roff(strings.TrimSpace(usage)))
		} else {
			fmt.Fprintln(page, roff(flag))
		}
	}
	if cmd.HasExample() {
		page.WriteString(".PP\nExamples:\n")
		verbatim(page, cmd.Example)
	}
}

func verbatim(page *bytes.Buffer, text string) {
	fmt.Fprintf(page, ".PP\n.EX\n%s\n.EE\n", roff(text))
}

// roff keeps text from being taken for a request, and what is to be typed in ASCII.
func roff(text string) string {
	var b strings.Builder
	for i, r := range text {
		switch {
		case r == '.' && (i == 0 || text[i-1] == '\n'):
			b.WriteString(`\&.`)
		case r == '-':
			b.WriteString(`\-`)
		case r == '\\':
			b.WriteString(`\e`)
		case r == '\'':
			b.WriteString(`\(aq`)
		case r == '"':
			b.WriteString(`\(dq`)
		case r > '~':
			fmt.Fprintf(&b, `\[u%04X]`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
