package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/profile"
)

type profileOptions struct {
	paths   []string
	kinds   []profile.Kind
	measure observe.Measure
	format  string
	asJSON  bool
}

var (
	profileFormats  = []string{"table", "csv", "svg"}
	profileMeasures = []observe.Measure{observe.Bytes, observe.Messages}
)

func profileCommand() *cobra.Command {
	var (
		o     profileOptions
		kinds []string
	)
	cmd := &cobra.Command{
		Use:   "profile FILE|NAME|FOLDER...",
		Short: "Print the traffic matrix of profiles, ours or Open MPI's",
		Long: `Profile adds up the files that SPINDLE_PROFILE=NAME or Open MPI's monitoring
has written, and prints who has sent how much to whom. A row is the process that
has counted the traffic. The kinds of traffic, by word or by letter:

  external    E  the program's messages
  internal    I  the library's own, such as the steps of a collective
  sent        S  one-sided operations, with the bytes that they sent
  fetched     R  those that fetched bytes, from the column to the row
  collective  C  what collectives mean, which internal messages carry out

Without --kind it adds up all but collective.`,
		Example: `  SPINDLE_PROFILE=heat spindle run -n 4 ./heat && spindle profile heat
  spindle profile heat --kind external --count messages
  spindle profile results/ --format svg > traffic.svg
  spindle profile heat.0.prof heat.1.prof --format csv`,
		PreRunE: func(cmd *cobra.Command, paths []string) error { return o.parse(cmd, paths, kinds) },
		RunE:    failing(func(*cobra.Command) error { return o.run() }),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&kinds, "kind", nil, "add up these `KINDS` of traffic")
	flags.StringVar((*string)(&o.measure), "count", string(observe.Bytes), "`WHAT` to show: bytes or messages")
	flags.StringVar(&o.format, "format", "table", "the `FORM`: table, csv, or svg for a heat map")
	flags.BoolVar(&o.asJSON, "json", false, "print one JSON object per pair with traffic")
	complete(cmd, "kind", kindWords()...)
	complete(cmd, "count", words(profileMeasures)...)
	complete(cmd, "format", profileFormats...)
	return cmd
}

func kindWords() (list []string) {
	for _, k := range profile.Kinds() {
		list = append(list, k.Word())
	}
	return list
}

func (o *profileOptions) parse(cmd *cobra.Command, paths, kinds []string) error {
	switch o.paths = paths; {
	case len(paths) == 0 || slices.Contains(paths, ""):
		return errors.New("name the profiles: files, a folder, or the NAME in NAME.RANK.prof")
	case o.asJSON && cmd.Flags().Changed("format"):
		return errors.New("give --json or --format, not both")
	}
	for i, text := range kinds {
		if word := profile.Kind(strings.ToUpper(strings.TrimSpace(text))).Word(); word != "" {
			kinds[i] = word
		}
	}
	kinds, badKind := choose("kind", kinds, kindWords())
	for _, word := range kinds {
		o.kinds = append(o.kinds, profile.Kinds()[slices.Index(kindWords(), word)])
	}
	format, badFormat := choose("format", []string{o.format}, profileFormats)
	measure, badMeasure := choose("count", []string{string(o.measure)}, profileMeasures)
	if err := errors.Join(rejectEmpty(cmd, "kind"), badKind, badFormat, badMeasure); err != nil {
		return err
	}
	o.format, o.measure = format[0], measure[0]
	return nil
}

func (o *profileOptions) run() error {
	profiles, err := readProfiles(o.paths)
	if err != nil {
		return err
	}
	m := observe.NewMatrix(profiles, o.kinds...)
	switch {
	case o.asJSON:
		return writePairs(os.Stdout, m)
	case o.format == "csv":
		return m.WriteCSV(os.Stdout, o.measure)
	case o.format == "svg":
		return m.WriteSVG(os.Stdout, o.measure)
	}
	return m.WriteTable(os.Stdout, o.measure)
}

func writePairs(w io.Writer, m *observe.Matrix) error {
	type pair struct {
		From string `json:"from"`
		To   string `json:"to"`
		profile.Count
	}
	b := bufio.NewWriter(w)
	out := json.NewEncoder(b)
	for _, c := range m.Cells {
		if err := out.Encode(pair{m.Labels[c.From], m.Labels[c.To], c.Count}); err != nil {
			return err
		}
	}
	return b.Flush()
}
