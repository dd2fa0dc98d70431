package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/cmd/spindle/internal/formats"
)

// release is set by the linker in release/build. Other builds go by their module's version.
var release string

type buildJSON struct {
	Kind     string `json:"kind"`
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Cgo      bool   `json:"cgo"`
}

func thisBuild() buildJSON {
	b := buildJSON{Kind: "build", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	b.Version = cmp.Or(release, info.Main.Version, "(devel)")
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			b.Commit = s.Value
		case "vcs.modified":
			b.Modified = s.Value == "true"
		case "CGO_ENABLED":
			b.Cgo = s.Value == "1"
		}
	}
	return b
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the versions of this build, its protocols and its files",
		Long: `Version shows how this program was built, and the version of every protocol
and file format in its release. Two releases work together as far as those
agree.`,
		Example: `  spindle version
  spindle version --json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: failing(func(cmd *cobra.Command) error {
			if asJSON {
				return writeVersionJSON(cmd.OutOrStdout())
			}
			return writeVersionTable(cmd.OutOrStdout())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for the build, and one per format")
	return cmd
}

func writeVersionJSON(w io.Writer) error {
	lines := json.NewEncoder(w)
	if err := lines.Encode(thisBuild()); err != nil {
		return err
	}
	for _, f := range formats.All() {
		if err := lines.Encode(f); err != nil {
			return err
		}
	}
	return nil
}

func writeVersionTable(w io.Writer) error {
	var text bytes.Buffer
	b, cgo := thisBuild(), "without"
	if b.Cgo {
		cgo = "with"
	}
	fmt.Fprintf(&text, "spindle %s (%s, %s, %s cgo)\n", b.Version, b.Go, b.Platform, cgo)
	switch {
	case b.Modified:
		fmt.Fprintf(&text, "commit %s, modified\n", b.Commit)
	case b.Commit != "":
		fmt.Fprintf(&text, "commit %s\n", b.Commit)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFORMAT\tKIND\tVERSION\tSUMMARY")
	for _, f := range formats.All() {
		version := fmt.Sprint(f.Version)
		if f.Oldest != 0 && f.Oldest != f.Version {
			version = fmt.Sprintf("%d to %d", f.Oldest, f.Version)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Name, f.Kind, version, f.Summary)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}
