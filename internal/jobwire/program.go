package jobwire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxRanks is the most ranks that a launcher runs at once.
const MaxRanks = 4096

// Program is one part of a job. Ranks are numbered through the parts in order.
type Program struct {
	Count int `json:"count"`
	// Command is the program and its arguments.
	Command []Text `json:"command"`
	// Env holds NAME=VALUE pairs, which add to the launcher's own.
	Env []Text `json:"env,omitzero"`
	// Dir is where it runs: by default, where the launcher does.
	Dir Text `json:"dir,omitzero"`
	// Origin is the file and line that it was read from, if any.
	Origin string `json:"origin,omitzero"`
}

// Check rejects what no system could start.
func (p Program) Check() error {
	switch {
	case p.Count < 1 || p.Count > MaxRanks:
		return fmt.Errorf("a count of %d: want 1 to %d", p.Count, MaxRanks)
	case len(p.Command) == 0 || p.Command[0] == "":
		return errors.New("no program is named")
	}
	for _, pair := range p.Env {
		if name, _, ok := strings.Cut(string(pair), "="); !ok || name == "" {
			return fmt.Errorf("variable %q: want NAME=VALUE", pair)
		}
	}
	for _, text := range slices.Concat(p.Command, p.Env, []Text{p.Dir}) {
		if strings.ContainsRune(string(text), 0) {
			return fmt.Errorf("%q holds a zero byte", text)
		}
	}
	return nil
}

// Size checks the programs of a job, and counts its ranks.
func Size(programs []Program) (int, error) {
	if len(programs) == 0 {
		return 0, errors.New("no program is named")
	}
	size := 0
	for _, p := range programs {
		if err := p.Check(); err != nil {
			return 0, p.Blame(err)
		}
		if size += p.Count; size > MaxRanks {
			return 0, p.Blame(fmt.Errorf("%d ranks: a job has %d at most", size, MaxRanks))
		}
	}
	return size, nil
}

// Blame adds p's origin to err.
func (p Program) Blame(err error) error {
	if p.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", p.Origin, err)
}

// Text is a string for the system, which need not be UTF-8. JSON would change
// such a string, so each byte travels as the character of that number.
type Text string

// MarshalText never fails.
func (t Text) MarshalText() ([]byte, error) {
	encoded := make([]byte, 0, len(t))
	for _, b := range []byte(t) {
		encoded = utf8.AppendRune(encoded, rune(b))
	}
	return encoded, nil
}

// UnmarshalText undoes MarshalText.
func (t *Text) UnmarshalText(encoded []byte) error {
	decoded := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r > 0xff {
			return fmt.Errorf("%q stands for no byte", r)
		}
		decoded = append(decoded, byte(r))
	}
	*t = Text(decoded)
	return nil
}

// Convert turns strings into Texts, or back.
func Convert[To, From ~string](from []From) []To {
	var to []To
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}
