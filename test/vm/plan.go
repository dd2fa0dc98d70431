package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
)

// insideCommand is the subcommand with which a guest runs this program.
const insideCommand = "inside"

// plan is work on programs that are built already. It is done where the device
// is: by this process with -host, else by a copy of this program in a guest.
type plan struct {
	Suites  []suite
	Lanes   int
	Verbose bool
	// Bench is the path of the spindle command, if it is to be measured instead.
	Bench    string
	Emulated bool
}

func (p plan) do(ctx context.Context, out io.Writer) error {
	if p.Bench != "" {
		return p.measure(ctx, out)
	}
	return p.runSuites(ctx, out)
}

func (j *job) carryOut(ctx context.Context, p plan, out io.Writer) error {
	if j.host {
		return p.do(ctx, out)
	}
	p.Emulated = true
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	file := filepath.Join(j.stage, "plan")
	if err := writeFile(file, text); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := j.addCommand([]string{self, insideCommand, file}); err != nil {
		return err
	}
	return j.inGuest(ctx, out)
}

// inside is the guest's half of carryOut.
func inside(ctx context.Context, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var p plan
	if err := json.Unmarshal(text, &p); err != nil {
		return err
	}
	return p.do(ctx, os.Stdout)
}
