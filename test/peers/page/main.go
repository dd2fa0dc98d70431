// Command page puts the results of test/peers into the page on performance:
//
//	go run ./page PAGE REPORT...
//
// Each report is a file from -json. A table between <!-- NAME --> and <!-- end --> is
// rewritten from the last report that has its cases, so that it shows one run, and
// the plots are drawn beside the page. It is a program of its own to keep the
// plotting library out of the processes that are measured.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spindle-go/spindle/test/peers/internal/report"
)

// section is a marked part of the page.
type section struct {
	name  string
	cases *regexp.Regexp
	table func([]*report.Row) string
	plot  func(rows []*report.Row, path string) error
}

var sections = []section{
	{"core", regexp.MustCompile(`^(shm/(latency|rate|bandwidth|echo)|tcp/|match/|fanout|idle|service/)`), targets, plotRatios},
	{"sweep", regexp.MustCompile(`^shm/sweep`), sweep, plotSweep},
	{"services", regexp.MustCompile(`^(rpc|remote|pubsub|stream)/`), targets, plotRatios},
	{"windows", regexp.MustCompile(`^(onesided/|loan)`), targets, nil},
	{"groups", regexp.MustCompile(`^group/`), targets, plotRatios},
	{"libraries", regexp.MustCompile(`^(ucx|fabric)/`), targets, nil},
}

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: page PAGE REPORT...")
		os.Exit(2)
	}
	if err := rewrite(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "page:", err)
		os.Exit(1)
	}
}

func rewrite(path string, reports []string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, file := range reports {
		r, err := read(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		for _, s := range sections {
			rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row *report.Row) bool { return !s.cases.MatchString(row.Case) })
			if len(rows) == 0 {
				continue
			}
			if page, err = replace(page, s.name, s.table(rows)); err == nil && s.name == "core" {
				page, err = replace(page, "machine", machine(r))
			}
			if err == nil && s.plot != nil {
				err = s.plot(rows, filepath.Join(filepath.Dir(path), "performance-"+s.name+".svg"))
			}
			if err != nil {
				return err
			}
		}
	}
	return os.WriteFile(path, page, 0o666)
}

func read(path string) (*report.Report, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r := new(report.Report)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, err
	}
	if len(r.Rows) == 0 || slices.Contains(r.Rows, nil) {
		return nil, errors.New("it has no results")
	}
	return r, nil
}

func replace(page []byte, name, text string) ([]byte, error) {
	marked := regexp.MustCompile(`(?s)<!-- ` + name + ` -->.*?<!-- end -->`)
	if !marked.Match(page) {
		return nil, fmt.Errorf("the page lacks <!-- %s --> and <!-- end -->", name)
	}
	return marked.ReplaceAllLiteral(page, []byte("<!-- "+name+" -->\n"+text+"<!-- end -->")), nil
}
