package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cuda"
	"github.com/spindle-go/spindle/internal/size"
)

func infoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show the plugins and settings that a node gets here",
		Long: `Info opens a node as any program would. It shows each plugin, best first, as
usable or why not, whether CUDA's driver finds a GPU, and each setting with its
value and where that came from.`,
		Example: `  spindle info
  SPINDLE_PLUGINS=tcp spindle info --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: failing(func(cmd *cobra.Command) error {
			return withNode(cmd.Context(), spindle.Config{}, func(node *spindle.Node) error {
				if asJSON {
					return writeInfoJSON(cmd.OutOrStdout(), node)
				}
				return writeInfoTables(cmd.OutOrStdout(), node)
			})
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per plugin, setting and driver")
	return cmd
}

// whyUnusable is empty for a plugin that connections can use.
func whyUnusable(p spindle.PluginStatus) string {
	switch {
	case !p.Allowed:
		return "not listed in SPINDLE_PLUGINS"
	case p.Err != nil:
		return p.Err.Error()
	}
	return ""
}

func writeInfoTables(w io.Writer, node *spindle.Node) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PLUGIN\tPRIORITY\tEAGER LIMIT\tSTATUS\tSUMMARY")
	var reasons string // below the table, whose columns they would stretch
	for _, p := range node.Plugins() {
		status := "usable"
		if why := whyUnusable(p); why != "" {
			status = "unusable"
			reasons += fmt.Sprintf("%s is unusable: %s\n", p.Name, printable(why))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", p.Name, p.Priority, size.Format(p.EagerLimit), status, p.Summary)
	}
	fmt.Fprintf(table, "\n%s%s\n", reasons, cudaDriver().line())
	fmt.Fprintln(table, "\nSETTING\tVALUE\tSOURCE\tHELP")
	for _, s := range node.Settings() {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Variable, cmp.Or(s.Value, "(unset)"), s.Source, s.Help)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

type driverJSON struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Usable  bool   `json:"usable"`
	Reason  string `json:"reason,omitempty"`
	Devices int    `json:"devices"`
}

// cudaDriver only counts the GPUs. Opening one would make a context, which takes its memory.
func cudaDriver() driverJSON {
	n, err := cuda.Count()
	d := driverJSON{Kind: "driver", Name: "cuda", Usable: n > 0, Devices: n}
	if err != nil {
		d.Reason = strings.TrimPrefix(err.Error(), "cuda: ")
	} else if n == 0 {
		d.Reason = "the driver finds no GPU"
	}
	return d
}

func (d driverJSON) line() string {
	if !d.Usable {
		return "CUDA is unusable: " + printable(d.Reason)
	}
	return fmt.Sprint("CUDA is usable; GPUs: ", d.Devices)
}

type pluginJSON struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Usable     bool   `json:"usable"`
	Reason     string `json:"reason,omitempty"`
	Allowed    bool   `json:"allowed"`
	Priority   int    `json:"priority"`
	EagerLimit int    `json:"eager_limit"`
	Summary    string `json:"summary"`
}

type settingJSON struct {
	Kind     string `json:"kind"`
	Variable string `json:"variable"`
	Field    string `json:"field"`
	Value    string `json:"value"`
	Default  string `json:"default"`
	Source   string `json:"source"`
	Help     string `json:"help"`
}

func writeInfoJSON(w io.Writer, node *spindle.Node) error {
	lines := json.NewEncoder(w)
	for _, p := range node.Plugins() {
		why := whyUnusable(p)
		if err := lines.Encode(pluginJSON{
			Kind: "plugin", Name: p.Name, Usable: why == "", Reason: why, Allowed: p.Allowed,
			Priority: p.Priority, EagerLimit: p.EagerLimit, Summary: p.Summary,
		}); err != nil {
			return err
		}
	}
	for _, s := range node.Settings() {
		if err := lines.Encode(settingJSON{
			Kind: "setting", Variable: s.Variable, Field: s.Field,
			Value: s.Value, Default: s.Default, Source: s.Source, Help: s.Help,
		}); err != nil {
			return err
		}
	}
	return lines.Encode(cudaDriver())
}
