package profile

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxLine has room for the members of the largest group.
	maxLine = 16 << 20
	maxRank = 1<<31 - 1
)

// ReadFile is Read for a file, which its errors name.
func ReadFile(path string) ([]Profile, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	profiles, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return profiles, nil
}

// Read reads a file of Spindle's or Open MPI's. It returns several profiles for files that
// have been joined, as Open MPI's aggregate_profile does. An error names its line.
func Read(r io.Reader) ([]Profile, error) {
	var p parser
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number := 0
	for lines.Scan() {
		number++
		if err := p.line(strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number+1, err)
	}
	if err := p.finish(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	if len(p.done) == 0 {
		return nil, errors.New("no traffic profile is in it")
	}
	return p.done, nil
}

type parser struct {
	done []Profile
	draft
}

// draft is the profile that is being read.
type draft struct {
	Profile
	// headed says that it has begun with its first section's title, and so has to reach the last.
	headed, whole bool
	owned         bool // Header says whose it is
	index         map[Peer]int
	owed          int // rows of the last group
}

func (p *parser) line(text string) error {
	switch {
	case text == pointToPoint:
		err := p.finish()
		p.headed = true
		return err
	case text == collectives:
		p.whole = true
	case strings.HasPrefix(text, headerMark+"{"):
		return p.header(text[len(headerMark):])
	case strings.Contains(text, "\r"):
		return errors.New("its lines end in a carriage return alone; want line feeds")
	case text != "" && text[0] != '#':
		return p.row(text)
	}
	return nil
}

func (p *parser) finish() error {
	switch {
	case p.owed != 0:
		return fmt.Errorf("the profile is cut short: group %.40q lacks its %s row", p.Groups[len(p.Groups)-1].Name, totalRows[len(totalRows)-p.owed])
	case p.headed && !p.whole:
		return fmt.Errorf("the profile is cut short: it lacks the section %q", collectives)
	case p.owned:
		slices.SortFunc(p.Peers, func(a, b Traffic) int { return a.Peer.Compare(b.Peer) })
		p.done = append(p.done, p.Profile)
	}
	p.draft = draft{}
	return nil
}

func (p *parser) header(text string) error {
	var h headerLine
	// The version comes first, also where a field of a later one does not fit.
	err := json.Unmarshal([]byte(text), &h)
	switch {
	case h.Version > Version:
		return fmt.Errorf("the profile has version %d, and this release reads %d: use a newer one", h.Version, Version)
	case err != nil:
		return fmt.Errorf("the header is damaged: %w", err)
	case h.Version < 1 || h.Rank < NoRank || h.Rank > maxRank:
		return fmt.Errorf("the header is damaged: version %d, rank %d", h.Version, h.Rank)
	case p.owned:
		err = p.finish()
	}
	p.Header, p.owned = h.Header, true
	return err
}

func (p *parser) row(text string) error {
	f := strings.Split(text, "\t")
	for i := range f {
		f[i] = strings.TrimSpace(f[i])
	}
	switch total := slices.Index(totalRows[:], f[0]); {
	case len(f) == 1:
		return fmt.Errorf("%.40q is no row of a profile, whose fields are parted by tabs", text)
	case p.owed != 0 && total != len(totalRows)-p.owed:
		return fmt.Errorf("want the group's %s row, not %.40q", totalRows[len(totalRows)-p.owed], f[0])
	case total >= 0:
		return p.total(total, f)
	case f[0] == "D":
		return p.group(f)
	case slices.Contains(Kinds(), Kind(f[0])):
		return p.traffic(Kind(f[0]), f)
	}
	return fmt.Errorf("unknown row %.40q: want E, I, S, R, C, D, O2A, A2O or A2A", f[0])
}

// own takes the field that says whose row it is.
func (p *parser) own(field string) error {
	self, err := parsePeer(field)
	switch {
	case err != nil:
		return err
	case !p.owned:
	case self == p.Self():
		return nil
	case p.headed || p.owed != 0:
		return fmt.Errorf("a row of %v is in the profile of %v", self, p.Self())
	default: // rows that have been picked from several files
		err = p.finish()
	}
	p.Rank, p.Name, p.owned = self.Rank, self.Name, true
	return err
}

func (p *parser) traffic(k Kind, f []string) error {
	row := Traffic{}
	if len(f) != 5 && (len(f) != 6 || row.Sizes(k) == nil) {
		return fmt.Errorf("the %s row has %d fields; want %[1]s, two ranks, \"N bytes\" and \"N msgs sent\"", k, len(f))
	}
	err := p.own(f[1])
	if err != nil {
		return err
	}
	if row.Peer, err = parsePeer(f[2]); err != nil {
		return err
	}
	if *row.Of(k), err = parseCount(f[3], f[4]); err != nil {
		return err
	}
	if len(f) == 6 {
		if err := row.Sizes(k).parse(f[5]); err != nil {
			return err
		}
	}
	i, known := p.index[row.Peer]
	if !known {
		if p.index == nil {
			p.index = map[Peer]int{}
		}
		i, p.index[row.Peer] = len(p.Peers), len(p.Peers)
		p.Peers = append(p.Peers, Traffic{Peer: row.Peer})
	}
	if p.headed && *p.Peers[i].Of(k) != (Count{}) {
		return fmt.Errorf("a second %s row from %v to %v", k, p.Self(), row.Peer)
	}
	p.Peers[i].Add(&row)
	return nil
}

func (p *parser) group(f []string) error {
	list, ok := strings.CutPrefix(f[len(f)-1], "procs:")
	if !ok || len(f) < 3 {
		return errors.New(`want D, a name and "procs: RANKS"`)
	}
	g := Group{Name: strings.Join(f[1:len(f)-1], "\t")} // Open MPI does not quote
	if name, err := strconv.Unquote(g.Name); err == nil && g.Name[0] == '"' {
		g.Name = name
	}
	// Open MPI has no list for a communicator that it could not translate.
	if list = strings.TrimSpace(list); list != "" && list != "(null)" {
		for field := range strings.SplitSeq(list, ",") {
			member, err := parsePeer(strings.TrimSpace(field))
			if err != nil {
				return err
			}
			g.Members = append(g.Members, member)
		}
	}
	p.Groups, p.owed = append(p.Groups, g), len(totalRows)
	return nil
}

func (p *parser) total(which int, f []string) (err error) {
	switch {
	case p.owed == 0:
		return fmt.Errorf("the %s row follows no D row", f[0])
	case len(f) != 4:
		return fmt.Errorf("the %s row has %d fields; want %[1]s, a rank, \"N bytes\" and \"N msgs sent\"", f[0], len(f))
	case f[1] != "-1": // as Open MPI has it beside "(null)"
		if err := p.own(f[1]); err != nil {
			return err
		}
	}
	p.owed--
	*p.Groups[len(p.Groups)-1].totals()[which], err = parseCount(f[2], f[3])
	return err
}

func parsePeer(field string) (Peer, error) {
	if field == Others || isWord(field) {
		return Peer{Rank: NoRank, Name: field}, nil
	}
	if name, err := strconv.Unquote(field); err == nil && field[0] == '"' {
		return Peer{Rank: NoRank, Name: name}, nil
	}
	rank, err := strconv.ParseUint(field, 10, 31)
	if err != nil {
		return Peer{}, fmt.Errorf("%.40q is neither a rank nor a name", field)
	}
	return Peer{Rank: int(rank)}, nil
}

func parseCount(bytes, messages string) (c Count, err error) {
	if c.Bytes, err = parseAmount(bytes, " bytes"); err == nil {
		c.Messages, err = parseAmount(messages, " msgs sent")
	}
	return c, err
}

func parseAmount(field, unit string) (uint64, error) {
	digits, ok := strings.CutSuffix(field, unit)
	n, err := strconv.ParseUint(digits, 10, 64)
	if !ok || err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number and %q", field, unit[1:])
	}
	return n, nil
}

func (h *Histogram) parse(field string) (err error) {
	if n := strings.Count(field, ",") + 1; n != Bins {
		return fmt.Errorf("the histogram has %d bins; want %d", n, Bins)
	}
	for bin, text := range strings.Split(field, ",") {
		if h[bin], err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil {
			return fmt.Errorf("bin %d of the histogram, %.40q, is not a whole number", bin, text)
		}
	}
	return nil
}
