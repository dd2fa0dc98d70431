// Package schema reads the programs of a job from a command line or a file.
//
// Both have one grammar, [-n COUNT] [--env NAME=VALUE]... [--dir FOLDER] PROGRAM
// [ARGUMENT]..., and a job is several of those: between colons on a command line,
// or one to a line in a file.
package schema

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spindle-go/spindle/internal/jobwire"
)

const (
	maxFileBytes = 1 << 20
	separator    = ":"
)

// Flags are what comes before one program.
type Flags struct {
	count, dir string
	env        []string
}

// FlagNames are the long names of Flags.
var FlagNames = []string{"ranks", "env", "dir"}

// AddTo defines the flags, and leaves whatever follows the program to it.
func (f *Flags) AddTo(set *pflag.FlagSet) {
	set.SetInterspersed(false)
	set.StringVarP(&f.count, "ranks", "n", "", "start `COUNT` copies of the program (default 1)")
	set.StringArrayVarP(&f.env, "env", "e", nil, "give the program the variable `NAME=VALUE`")
	set.StringVar(&f.dir, "dir", "", "run the program in `FOLDER`")
}

func (f *Flags) program(set *pflag.FlagSet, command []string) (jobwire.Program, error) {
	p := jobwire.Program{
		Count:   1,
		Command: jobwire.Convert[jobwire.Text](command),
		Env:     jobwire.Convert[jobwire.Text](f.env),
		Dir:     jobwire.Text(f.dir),
	}
	if set.Changed("ranks") {
		var err error
		if p.Count, err = strconv.Atoi(f.count); f.count == "p" {
			return p, errors.New("write -n for -np")
		} else if err != nil {
			return p, fmt.Errorf("-n %q: want a count from 1 to %d", f.count, jobwire.MaxRanks)
		}
	}
	if set.Changed("dir") && f.dir == "" {
		return p, errors.New("--dir is empty")
	}
	return p, p.Check()
}

func parse(words []string) (jobwire.Program, error) {
	var f Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	f.AddTo(set)
	if err := set.Parse(words); err != nil {
		return jobwire.Program{}, fmt.Errorf("%w: here a program takes -n, --env and --dir, and the job's flags follow spindle run", err)
	}
	return f.program(set, set.Args())
}

// CommandLine reads a command line whose first flags set has parsed into f.
func (f *Flags) CommandLine(set *pflag.FlagSet) ([]jobwire.Program, error) {
	parts := [][]string{nil}
	for _, word := range set.Args() {
		last := &parts[len(parts)-1]
		switch word {
		case separator:
			parts = append(parts, nil)
		case `\` + separator:
			*last = append(*last, separator)
		default:
			*last = append(*last, word)
		}
	}
	first, err := f.program(set, parts[0])
	if err != nil {
		return nil, err
	}
	programs := []jobwire.Program{first}
	for i, words := range parts[1:] {
		p, err := parse(words)
		if err != nil {
			return nil, fmt.Errorf("after colon %d: %w", i+1, err)
		}
		programs = append(programs, p)
	}
	_, err = jobwire.Size(programs)
	return programs, err
}

// ReadFile reads a schema file. An error begins with the file and the line.
func ReadFile(path string) ([]jobwire.Program, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	return parseFile(path, string(text))
}

// parseFile is ReadFile for a file's text.
func parseFile(name, text string) ([]jobwire.Program, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a schema file has %d MiB at most", name, maxFileBytes>>20)
	}
	var programs []jobwire.Program
	for s := newScanner(text); s.more(); {
		origin := fmt.Sprintf("%s:%d", name, s.line+1)
		words, err := s.entry()
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, s.line, err)
		}
		if len(words) == 0 {
			continue
		}
		p, err := parse(words)
		if p.Origin = origin; err == nil {
			err = checkHabits(p)
		}
		if err != nil {
			return nil, p.Blame(err)
		}
		programs = append(programs, p)
	}
	if len(programs) == 0 {
		return nil, fmt.Errorf("%s: no program is named: write a line such as \"-n 4 ./solver\"", name)
	}
	_, err := jobwire.Size(programs)
	return programs, err
}

// checkHabits catches lines that are written for a shell or the command line, and
// would otherwise mean something else.
func checkHabits(p jobwire.Program) error {
	program := string(p.Command[0])
	_, notNumber := strconv.Atoi(program)
	name, _, assigns := strings.Cut(program, "=")
	colon := slices.Index(p.Command, separator)
	switch {
	case notNumber == nil:
		return fmt.Errorf("%q is no program: write a count as -n %s", program, program)
	case assigns && !strings.Contains(name, "/"):
		return fmt.Errorf("%q is no program: write a variable as --env NAME=VALUE", program)
	case colon >= 0 && colon+1 < len(p.Command) && p.Command[colon+1] == "-n":
		return errors.New("give each program a line of its own, without a colon")
	}
	return nil
}
