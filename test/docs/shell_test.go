package docs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// checkShell runs a block, but for its go commands and those that a marker excepts.
func checkShell(ctx context.Context, b block, dir string) (depth, error) {
	tree, err := readShell(ctx, b.text, dir)
	if _, needs := b.marker("needs"); needs || err != nil {
		return shellParsed, err
	}
	excepted := map[string]bool{} // true once a command has the text
	for _, marker := range b.markers["except"] {
		text, _, reasoned := strings.Cut(marker, ", which ")
		if !reasoned {
			return "", fmt.Errorf("%q gives no reason: want TEXT, which WHY", marker)
		}
		excepted[text] = false
	}
	d, script := shellRun, ""
	for _, statement := range tree.Stmts {
		line := b.text[statement.Pos().Offset():statement.End().Offset()]
		run := !onlyCompiled(line)
		if !run {
			d = shellCompiled
		}
		for text := range excepted {
			if strings.Contains(line, text) {
				excepted[text], run = true, false
			}
		}
		if run {
			script += line + "\n"
		}
	}
	for text, found := range excepted {
		if d = shellPartly; !found {
			return "", fmt.Errorf("no command has %q", text)
		}
	}
	if script != "" {
		before, _ := b.marker("before")
		_, err = runScript(ctx, dir, before+"\n"+script)
	}
	return d, err
}

// standIn is what a command's substitution gives. It serves as a job's id, and as a key.
const standIn = "0000000308740098"

// readShell checks a script without running it.
func readShell(ctx context.Context, script, dir string) (*syntax.File, error) {
	tree, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	config := &expand.Config{
		CmdSubst:  func(w io.Writer, _ *syntax.CmdSubst) error { _, err := io.WriteString(w, standIn); return err },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return standIn, nil },
	}
	problems := []error{checkVariables(script)}
	var settings []string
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
				words, err = checkGoCommand(ctx, words[1], words[2:])
				problems = append(problems, err)
			}
			for _, word := range words {
				if ownPath.MatchString(word) {
					problems = append(problems, checkPath(word))
				}
			}
			if len(words) > 0 && path.Base(words[0]) == "spindle" {
				_, err = runSpindle(ctx, dir, []string{"DOCS_PARSE=command"}, words[1:]...)
				problems = append(problems, err)
			}
		}
	}
	for _, setting := range settings {
		if !strings.HasPrefix(setting, "SPINDLE_FAULTS=") { // that one names a file of the reader's
			_, err := runSpindle(ctx, dir, []string{"SPINDLE_PLUGINS=tcp", setting, "SPINDLE_PROFILE=", "SPINDLE_TRACE="}, "info")
			problems = append(problems, err)
		}
	}
	return tree, errors.Join(problems...)
}

// ownPath tells a path into the repository from one of the reader's.
var ownPath = regexp.MustCompile(`^(\./)?(\.ci|cmd|docs|examples|internal|plugins|test)/[\w./-]*$`)

func checkPath(name string) error {
	if !exists(strings.TrimSuffix(name, "...")) {
		return fmt.Errorf("%s does not exist", name)
	}
	return nil
}
