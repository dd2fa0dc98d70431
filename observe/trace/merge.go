package trace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spindle-go/spindle/internal/tracefile"
)

// maxMembers limits the members of all groups together: a few bytes of a file stand for many.
const maxMembers = 1 << 22

// merger builds a Trace. Until the clocks are aligned, each process's times are from its own
// start, and so are the times of a message at either end.
type merger struct {
	Trace
	// records are those of the processes that have a file.
	records []*record
	// posted has, for each message, when its send began: surely before it arrived.
	posted []int64

	processes, spaces, groups map[string]int // by ID, name and ID
	members                   int
	namers                    map[int]uint // by group, the rank that has named it
	channels                  map[channel]int
	halves                    map[messageKey]int // messages that one end has told of
}

// channel is one direction of a connection. side tells apart the ends of one that a node
// has with itself.
type channel struct {
	conn       string
	from, side int
}

type messageKey struct {
	channel int
	seq     uint64
}

// Load reads the run, as the function [Load] does.
func (r Run) Load() (*Trace, error) {
	m := &merger{
		processes: map[string]int{}, spaces: map[string]int{}, groups: map[string]int{}, namers: map[int]uint{},
		channels: map[channel]int{}, halves: map[messageKey]int{},
	}
	m.Warnings = slices.Clone(r.warnings)
	for _, name := range r.longestFirst() {
		if err := m.read(r.dir, name); err != nil {
			m.Warnings = append(m.Warnings, leftOut(name, err))
		}
	}
	if len(m.records) == 0 {
		return nil, nothingIn(r.dir, m.Warnings)
	}
	m.align()
	m.finish()
	m.sortMessages()
	m.seatMembers()
	m.sortProcesses()
	t := m.Trace // and not a pointer that would keep the merger
	return &t, nil
}

// longestFirst orders the files so that of two copies the shorter is left out.
func (r Run) longestFirst() []string {
	names, sizes := slices.Clone(r.Files), map[string]int64{}
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(r.dir, name)); err == nil {
			sizes[name] = info.Size()
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	return names
}

func (m *merger) read(dir, name string) error {
	s, err := open(dir, name)
	if err != nil {
		return err
	}
	defer s.file.Close()
	index := m.process(s.Node.ID, s.Node.Name)
	p := &m.Processes[index]
	if p.File != "" {
		return fmt.Errorf("it is a copy of %q", p.File)
	}
	p.Name, p.Host, p.Program, p.PID, p.File = s.Node.Name, s.Node.Host, s.Node.Program, s.Node.PID, name
	r := newRecord(m, index, s.Node)
	m.records = append(m.records, r)
	err = s.Read(r.note, r.event)
	if err != nil && (!s.live || !errors.Is(err, tracefile.ErrCut)) {
		r.damaged = true
		m.Warnings = append(m.Warnings, fmt.Sprintf("%q is read only in part: %v", name, err))
	}
	r.end(s.Until, s.live)
	return nil
}

// process returns a node's index. Pointers into Processes do not outlast a call.
func (m *merger) process(id, name string) int {
	i, known := m.processes[id]
	if !known {
		i, m.processes[id] = len(m.Processes), len(m.Processes)
		m.Processes = append(m.Processes, Process{Name: name, ID: id, World: None, Rank: None})
	}
	return i
}

func (m *merger) space(name string) int {
	i, known := m.spaces[name]
	if !known {
		i, m.spaces[name] = len(m.Spaces), len(m.Spaces)
		m.Spaces = append(m.Spaces, Space{Name: name, Group: None})
	}
	return i
}

func (m *merger) group(id string) int {
	i, known := m.groups[id]
	if !known {
		i, m.groups[id] = len(m.Groups), len(m.Groups)
		m.Groups = append(m.Groups, Group{ID: id, World: i})
	}
	return i
}

// describeGroup takes what one process says of a group.
func (m *merger) describeGroup(note *tracefile.Group, r *record) int {
	i, world := m.group(note.ID), m.group(cmp.Or(note.World, note.ID))
	g := &m.Groups[i]
	g.World = world
	// Each member has a name of its own for it. The lowest rank's latest counts.
	if namer, named := m.namers[i]; !named || uint(note.Rank) <= namer {
		g.Name, m.namers[i] = note.Name, uint(note.Rank)
	}
	if g.Members == nil && m.members <= maxMembers {
		if m.members += note.Size; m.members > maxMembers {
			m.Warnings = append(m.Warnings, fmt.Sprintf("the groups have more than %d members in all: the later ones are shown without theirs", maxMembers))
			return i
		}
		g.Members, g.WorldRanks = slices.Repeat([]int{None}, note.Size), make([]int, note.Size)
		for rank := copy(g.WorldRanks, note.WorldRanks); rank < note.Size; rank++ {
			g.WorldRanks[rank] = rank
		}
	}
	if note.Rank >= 0 && note.Rank < len(g.Members) {
		r.seats[[2]int{i, note.Rank}] = true
	}
	return i
}

func (m *merger) channel(c channel) int {
	if c.conn == "" {
		return None
	}
	if _, known := m.channels[c]; !known {
		m.channels[c] = len(m.channels)
	}
	return m.channels[c]
}

// message returns the index of the one that half describes one end of.
func (m *merger) message(key messageKey, half Message) int {
	if i, known := m.halves[key]; known {
		if other := &m.Messages[i]; other.From == half.From && other.To == half.To && other.Tag == half.Tag && other.Size == half.Size &&
			(other.Sent == None) != (half.Sent == None) {
			delete(m.halves, key)
			other.Sent, other.Arrived = max(other.Sent, half.Sent), max(other.Arrived, half.Arrived)
			return i
		}
	}
	if key.channel != None {
		m.halves[key] = len(m.Messages)
	}
	m.Messages, m.posted = append(m.Messages, half), append(m.posted, None)
	return len(m.Messages) - 1
}

// finish gives each process its end and its states, now that all are on one clock.
func (m *merger) finish() {
	for _, r := range m.records {
		m.End = max(m.End, m.Processes[r.index].End)
	}
	// A process that died in a wait wrote nothing meanwhile. It was there until a call to it failed.
	gone := slices.Repeat([]int64{m.End}, len(m.Processes))
	for _, p := range m.Processes {
		for _, c := range p.Calls {
			if c.Failed && c.Peer != None && c.End >= m.Processes[c.Peer].End {
				gone[c.Peer] = min(gone[c.Peer], c.End)
			}
		}
	}
	for _, r := range m.records {
		p := &m.Processes[r.index]
		if p.Live {
			p.End = m.End
		} else if !p.Closed && !r.damaged && slices.ContainsFunc(r.waits, func(w wait) bool { return w.end == None }) {
			p.End = gone[r.index]
		}
		r.finish(p)
	}
}
