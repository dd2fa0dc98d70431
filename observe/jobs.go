package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/internal/snapwire"
	"github.com/spindle-go/spindle/job"
	"github.com/spindle-go/spindle/snapshot"
)

const (
	reasonUnseen = "it is out of sight, or its Inspect setting is off"
	// maxAbsent bounds the ranks that are listed on the word of a World's size alone.
	maxAbsent = 1 << 16
	keyLength = 8
)

// sighting is what one sweep has found.
type sighting struct {
	// A process that is Missing has only its PID, and its socket's key as its ID.
	processes []snapshot.Process
	sockets   map[string]snapwire.Socket // that have answered, by key
	launches  []jobwire.Launch
}

func missing(reason string) snapshot.Process {
	return snapshot.Process{Version: snapshot.Version, Taken: time.Now(), Rank: snapshot.NoRank, State: snapshot.Missing, Reason: reason}
}

func answered(p *snapshot.Process) bool {
	return p.State != snapshot.Missing && p.State != snapshot.NotStarted
}

func groupOf(p *snapshot.Process, id string) (snapshot.Group, bool) {
	if i := slices.IndexFunc(p.Groups, func(g snapshot.Group) bool { return g.ID == id }); i >= 0 {
		return p.Groups[i], true
	}
	return snapshot.Group{}, false
}

// worldOf returns p's World if that is open, and has other members.
func worldOf(p *snapshot.Process) (snapshot.Group, bool) {
	g, open := groupOf(p, p.World)
	return g, open && g.Size > 1
}

// jobs sorts the processes into the launchers' jobs, then by World, and then by who is
// connected to whom.
func (s sighting) jobs() (jobs []Job) {
	rest := slices.Clone(s.processes)
	nameSilent(rest)
	for _, l := range s.launches {
		for _, j := range l.Jobs {
			jobs = append(jobs, launchedJob(j, &rest))
		}
	}
	for {
		i := slices.IndexFunc(rest, func(p snapshot.Process) bool {
			g, ok := worldOf(&p)
			return ok && g.Size <= maxAbsent && uint(p.Rank) < uint(g.Size)
		})
		if i < 0 {
			break
		}
		world, _ := worldOf(&rest[i])
		jobs = append(jobs, worldJob(world, &rest))
	}
	jobs = append(jobs, connectedJobs(rest)...)
	for i := range jobs {
		jobs[i].Name = programsOf(jobs[i].Processes)
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID)) })
	return jobs
}

// nameSilent fills in what their peers know of those that have not answered.
func nameSilent(all []snapshot.Process) {
	silent := map[string]*snapshot.Process{}
	for i := range all {
		if !answered(&all[i]) {
			silent[all[i].ID] = &all[i]
		}
	}
	for _, p := range all {
		for _, c := range p.Connections {
			if q := silent[snapwire.KeyOf(c.Peer.ID)]; q != nil {
				if q.ID, q.Name, q.Host = c.Peer.ID, c.Peer.Name, p.Host; c.Peer.WorldRank >= 0 {
					q.World, q.Rank = p.World, c.Peer.WorldRank
				}
			}
		}
	}
}

// launchedJob takes its processes out of rest.
func launchedJob(launched jobwire.Job, rest *[]snapshot.Process) Job {
	j := Job{ID: job.ID(launched.ID).Compact(), Launched: true}
	byName, byPID := map[string]int{}, map[int]int{}
	for i, rank := range launched.Ranks {
		p := missing(reasonUnseen)
		switch rank.State {
		case jobwire.Started:
			p.State, p.Reason = snapshot.NotStarted, ""
		case jobwire.Left:
			p.Gone, p.Reason = true, "it has left the job"
		case jobwire.Exited:
			p.Gone, p.Reason = true, fmt.Sprintf("it has exited with status %d", rank.Status)
		}
		p.Name, p.PID, p.Program, p.Rank = rank.Name, rank.PID, baseName(rank.Program), i
		j.Processes, byName[rank.Name], byPID[rank.PID] = append(j.Processes, p), i, i
	}
	*rest = slices.DeleteFunc(*rest, func(p snapshot.Process) bool {
		i, ours := byName[p.Name]
		if p.Name == "" {
			i, ours = byPID[p.PID]
		}
		if !ours {
			return false
		}
		seat := &j.Processes[i]
		delete(byName, seat.Name)
		delete(byPID, seat.PID)
		p.Name, p.Program, p.Rank = seat.Name, cmp.Or(p.Program, seat.Program), i
		*seat = p
		return true
	})
	return j
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// worldJob takes its processes out of rest.
func worldJob(world snapshot.Group, rest *[]snapshot.Process) Job {
	j := Job{ID: shortKey(world.ID), Processes: make([]snapshot.Process, world.Size)}
	*rest = slices.DeleteFunc(*rest, func(p snapshot.Process) bool {
		if p.World != world.ID || uint(p.Rank) >= uint(world.Size) || j.Processes[p.Rank].State != "" {
			return false
		}
		j.Processes[p.Rank] = p
		return true
	})
	// One whose seat is taken has been replaced, and is on its own.
	for i := range *rest {
		if p := &(*rest)[i]; p.World == world.ID {
			p.World, p.Rank = "", snapshot.NoRank
		}
	}
	gone := map[int]bool{}
	for i := range j.Processes {
		g, _ := groupOf(&j.Processes[i], world.ID)
		for _, rank := range g.Gone {
			gone[rank] = true
		}
	}
	for rank := range j.Processes {
		if p := &j.Processes[rank]; p.State == "" {
			if *p = missing(reasonUnseen); gone[rank] {
				p.Gone, p.Reason = true, "it has died or left"
			}
			p.World, p.Rank = world.ID, rank
		}
	}
	return j
}

func jobOfGroup(members []snapshot.Process) Job {
	j := Job{Name: programsOf(members), Processes: members}
	if i := slices.IndexFunc(members, func(p snapshot.Process) bool { return p.World != "" }); i >= 0 {
		j.ID = shortKey(members[i].World)
	}
	return j
}

func shortKey(id string) string { return strings.ToLower(id[:min(len(id), keyLength)]) }

// connectedJobs makes one of each set of nodes that are connected, or have declared each other.
func connectedJobs(all []snapshot.Process) (jobs []Job) {
	// The first gives the job its ID, and the lowest PID is most often the oldest process.
	slices.SortStableFunc(all, func(a, b snapshot.Process) int { return cmp.Or(cmp.Compare(a.PID, b.PID), strings.Compare(a.ID, b.ID)) })
	r := newRoster(all)
	neighbours := make([][]int, len(all))
	for i := range all {
		for _, c := range all[i].Connections {
			k := r.find(c.Peer)
			if k >= 0 && (c.Peer.ID != "" || slices.ContainsFunc(all[k].Connections, func(back snapshot.Connection) bool { return r.find(back.Peer) == i })) {
				neighbours[i], neighbours[k] = append(neighbours[i], k), append(neighbours[k], i)
			}
		}
	}
	for _, members := range components(neighbours) {
		j := Job{ID: shortKey(all[members[0]].ID)}
		for _, i := range members {
			p := all[i]
			if len(members) > 1 {
				p.Rank = snapshot.NoRank // in a job of its own, each is rank 0
			}
			j.Processes = append(j.Processes, p)
		}
		slices.SortStableFunc(j.Processes, func(a, b snapshot.Process) int { return strings.Compare(a.Name, b.Name) })
		jobs = append(jobs, j)
	}
	return jobs
}

func programsOf(all []snapshot.Process) string {
	const most = 4
	var programs []string
	for _, p := range all {
		if p.Program != "" && !slices.Contains(programs, p.Program) && len(programs) < most {
			programs = append(programs, p.Program)
		}
	}
	return strings.Join(programs, ", ")
}

// fits reports whether text means this job.
func (j Job) fits(text string) bool {
	id, err := job.ParseID(text)
	alias := j.alias()
	return text == j.ID || text == j.Name || text == j.ID+alias || text == j.Name+alias || slices.ContainsFunc(j.Processes, func(p snapshot.Process) bool {
		name, unnamed := job.ParseName(p.Name)
		return text == p.Name || text == p.Program || p.Program != "" && baseName(text) == p.Program ||
			text == shortKey(p.ID) || text == shortKey(p.World) ||
			p.PID != 0 && text == strconv.Itoa(p.PID) || err == nil && unnamed == nil && name.Job == id
	})
}

// alias is a space and a launched job's ID as spindle run's messages have it, or else empty.
func (j Job) alias() string {
	if id, err := job.ParseID(j.ID); j.Launched && err == nil {
		return " " + id.String()
	}
	return ""
}

// launchedAs reports whether j's launcher has started that program. It may be a script,
// whose name no node has.
func (s sighting) launchedAs(j Job, program string) bool {
	for _, l := range s.launches {
		for _, launched := range l.Jobs {
			if job.ID(launched.ID).Compact() != j.ID {
				continue
			}
			for _, rank := range launched.Ranks {
				if baseName(rank.Program) == baseName(program) {
					return true
				}
			}
		}
	}
	return false
}

// fillDatatypes gives unreceived messages the type that their senders remember.
func fillDatatypes(all []snapshot.Process) {
	r := newRoster(all)
	for _, p := range all {
		for i, m := range p.Unreceived {
			from := r.find(m.From)
			if from < 0 || m.Datatype != "" {
				continue
			}
			for _, t := range all[from].Datatypes {
				if slices.Contains(t.Sent, snapshot.Sent{Space: m.Space, Tag: m.Tag, Size: m.Size}) {
					p.Unreceived[i].Datatype = t.Name
				}
			}
		}
	}
}
