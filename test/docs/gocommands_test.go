package docs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spindle-go/spindle/internal/testkit"
)

// goFlags are those of the go command that the docs may use: true if a value follows.
var goFlags = map[string]bool{
	"C": true, "o": true, "tags": true, "ldflags": true, "race": false, "trimpath": false, "v": false, "short": false, "c": false,
	"run": true, "bench": true, "fuzz": true, "benchtime": true, "fuzztime": true, "count": true, "timeout": true,
}

var goCommand = regexp.MustCompile(`^(\w+=\S+ )*go `)

// onlyCompiled tells the commands that build, test or measure the repository. To run them
// would take hours, and run this test again.
func onlyCompiled(line string) bool {
	return goCommand.MatchString(line) && !strings.HasPrefix(line, "go run ./cmd/spindle ")
}

// checkGoCommand compiles the packages, and looks up the flags and tests that they have to have.
// For "go run ./cmd/spindle" it returns the command line that this amounts to.
func checkGoCommand(ctx context.Context, verb string, args []string) (command []string, err error) {
	if !slices.Contains([]string{"run", "test", "build", "vet", "install", "get"}, verb) {
		return nil, nil
	}
	var dir, target string
	var targets, flags, tests []string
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
			err, targets = errors.Join(err, checkPath(path.Join(".", dir, target))), append(targets, target)
		}
	}
	if err := errors.Join(err, checkDeclared(path.Join(".", dir, strings.TrimSuffix(target, "...")), flags, tests)); err != nil {
		return nil, err
	}
	return nil, compile(ctx, dir, targets, verb == "test")
}

var (
	compiling sync.Mutex
	// compilations has the result of each command, since blocks repeat them.
	compilations = map[string]error{}
)

// compile links nothing. The short form leaves it out: to compile the other modules takes minutes.
func compile(ctx context.Context, dir string, targets []string, withTests bool) error {
	if !testkit.Full {
		return nil
	}
	args := append([]string{"list", "-C", path.Join(".", dir), "-buildvcs=false", "-export", fmt.Sprint("-test=", withTests)}, targets...)
	key := strings.Join(args, " ")
	compiling.Lock()
	defer compiling.Unlock()
	if _, done := compilations[key]; !done {
		_, compilations[key] = stdout(command(ctx, root, "go", args...))
	}
	return compilations[key]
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
