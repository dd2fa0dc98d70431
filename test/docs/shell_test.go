package docs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func checkShell(ctx context.Context, b block, dir string) (depth, error) {
	d, err := readShell(ctx, b.text, dir)
	if before, run := b.marker("run"); run && err == nil {
		_, err = runScript(ctx, dir, before+"\n"+b.text)
		return shellRun, err
	}
	return d, err
}

// standIn is what a command's substitution gives. It serves as a job's id, and as a key.
const standIn = "0000000308740098"

// readShell checks a script without running it.
func readShell(ctx context.Context, script, dir string) (depth, error) {
	tree, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	config := &expand.Config{
		CmdSubst:  func(w io.Writer, _ *syntax.CmdSubst) error { _, err := io.WriteString(w, standIn); return err },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return standIn, nil },
	}
	problems := []error{checkVariables(script)}
	var settings []string
	var parsed, lookedUp bool
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && strings.HasPrefix(node.Name.Value, "SPINDLE_") && node.Value != nil {
				value, err := expand.Literal(config, node.Value)
				settings, problems = append(settings, node.Name.Value+"="+value), append(problems, err)
			}
		case *syntax.CallExpr:
			words, err := expand.Fields(config, node.Args...)
			problems = append(problems, err)
			if len(words) > 1 && words[0] == "go" {
				words, err = checkGoCommand(words[1], words[2:])
				lookedUp, problems = true, append(problems, err)
			}
			for _, word := range words {
				if ownPath.MatchString(word) {
					lookedUp, problems = true, append(problems, checkPath(word))
				}
			}
			if len(words) > 0 && path.Base(words[0]) == "spindle" {
				_, err = runSpindle(ctx, dir, []string{"DOCS_PARSE=command"}, words[1:]...)
				parsed, problems = true, append(problems, err)
			}
		}
	}
	for _, setting := range settings {
		if !strings.HasPrefix(setting, "SPINDLE_FAULTS=") { // that one names a file of the reader's
			_, err := runSpindle(ctx, dir, []string{"SPINDLE_PLUGINS=tcp", setting, "SPINDLE_PROFILE=", "SPINDLE_TRACE="}, "info")
			lookedUp, problems = true, append(problems, err)
		}
	}
	switch err := errors.Join(problems...); {
	case parsed:
		return shellParsed, err
	case lookedUp:
		return shellLookedUp, err
	default:
		return shellSyntax, err
	}
}

// ownPath tells a path into the repository from one of the reader's.
var ownPath = regexp.MustCompile(`^(\./)?(\.ci|cmd|docs|examples|internal|plugins|test)/[\w./-]*$`)

func checkPath(name string) error {
	if !exists(strings.TrimSuffix(name, "...")) {
		return fmt.Errorf("%s does not exist", name)
	}
	return nil
}

// goFlags are those of the go command that the docs may use: true if a value follows.
var goFlags = map[string]bool{
	"C": true, "o": true, "tags": true, "ldflags": true, "race": false, "trimpath": false, "v": false, "short": false, "c": false,
	"run": true, "bench": true, "fuzz": true, "benchtime": true, "fuzztime": true, "count": true, "timeout": true,
}

// checkGoCommand looks up the package, and the flags and tests that it has to have.
// For "go run ./cmd/spindle" it returns the command line that this amounts to.
func checkGoCommand(verb string, args []string) (command []string, err error) {
	if !slices.Contains([]string{"run", "test", "build", "vet", "install", "get"}, verb) {
		return nil, nil
	}
	var dir, target string
	var flags, tests []string
	for i := 0; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i], "-")
		name, value, hasValue := strings.Cut(strings.TrimPrefix(name, "-"), "=")
		takesValue, known := goFlags[name]
		switch programs := verb == "run" && target != ""; {
		case programs && path.Join(dir, target) == "cmd/spindle":
			return append([]string{"spindle"}, args[i:]...), nil
		case programs && args[i] == "--":
			i = len(args)
		case isFlag && (programs || !known):
			flags = append(flags, name)
		case isFlag && takesValue:
			if !hasValue && i+1 < len(args) {
				i++
				value = args[i]
			}
			if name == "C" {
				dir = value
			} else if slices.Contains([]string{"run", "bench", "fuzz"}, name) && value != "^$" {
				tests = append(tests, value)
			}
		case !isFlag && !programs:
			if rest, ours := strings.CutPrefix(args[i], module); ours {
				target, _, _ = strings.Cut("."+rest, "@")
			} else if strings.HasPrefix(args[i], ".") {
				target = args[i]
			}
			err = errors.Join(err, checkPath(path.Join(".", dir, target)))
		}
	}
	return nil, errors.Join(err, checkDeclared(path.Join(".", dir, strings.TrimSuffix(target, "...")), flags, tests))
}

var testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)\(`)

// checkDeclared searches the sources in and below dir, since to ask the programs
// would mean to build them.
func checkDeclared(dir string, flags, tests []string) (err error) {
	if len(flags)+len(tests) == 0 {
		return nil
	}
	source := sources(func(name string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") })
	for _, name := range flags {
		if !regexp.MustCompile(`\.[A-Z]\w*\((?:[^,"\n]+, )?"` + regexp.QuoteMeta(name) + `", `).MatchString(source) {
			err = errors.Join(err, fmt.Errorf("%s has no flag -%s", dir, name))
		}
	}
	declared := testFunction.FindAllStringSubmatch(source, -1)
	for _, pattern := range tests {
		top, _, _ := strings.Cut(pattern, "/")
		wanted, bad := regexp.Compile(top)
		if bad != nil || !slices.ContainsFunc(declared, func(m []string) bool { return wanted.MatchString(m[1]) }) {
			err = errors.Join(err, fmt.Errorf("%s has no test that matches %q", dir, pattern))
		}
	}
	return err
}

// sources joins the Go files that are wanted.
func sources(wanted func(name string) bool) string {
	var all strings.Builder
	for _, name := range files() {
		if path.Ext(name) == ".go" && wanted(name) {
			all.Write(must(fs.ReadFile(repository, name)))
		}
	}
	return all.String()
}
