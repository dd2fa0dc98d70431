package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/spindle-go/spindle"
)

// follow is a member in a process that the first has started. It prints its card,
// reads everybody's, and serves until its standard input ends.
func follow(node *spindle.Node) error {
	m, err := startMember(node)
	if err != nil {
		return err
	}
	var cards []card
	if err := errors.Join(json.NewEncoder(os.Stdout).Encode(m.card()), json.NewDecoder(os.Stdin).Decode(&cards)); err != nil {
		return err
	}
	if err := m.roster.join(cards); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, m.stop())
}

// process is such a member, as the first sees it.
type process struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout io.Reader
	card   card
}

func startProcess() (*process, error) {
	cmd := exec.Command(os.Args[0], "member")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	return &process{cmd: cmd, stdin: in, stdout: out}, errors.Join(inErr, outErr, cmd.Start())
}

// introduce makes m and the processes one cluster, and returns those by address.
func introduce(m *member, processes []*process) (map[string]*process, error) {
	cards, byAddress := []card{m.card()}, map[string]*process{}
	for _, p := range processes {
		if err := json.NewDecoder(p.stdout).Decode(&p.card); err != nil {
			return nil, err
		}
		cards, byAddress[p.card.Address] = append(cards, p.card), p
	}
	for _, p := range processes {
		if err := json.NewEncoder(p.stdin).Encode(cards); err != nil {
			return nil, err
		}
	}
	return byAddress, m.roster.join(cards)
}

// kill may be called for a process that has ended.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
