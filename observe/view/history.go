package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/snapshot"
)

// A history is thinned when it has more than maxSamples, or more than maxWeight bytes by
// the rough measure of the weights below.
const (
	maxSamples = 4096
	maxWeight  = 128 << 20

	processWeight = 512
	entryWeight   = 256
	flowWeight    = 32
)

// history is the snapshots of a job. A process has the same seat in all of them. Records
// share its samples, so those never change, and neither does a slice of them.
type history struct {
	samples []*sample
	ended   bool
	weight  int

	// seats holds who each is, by the latest snapshot in which it answered.
	seats  []snapshot.Process
	seatOf map[seatKey]int
	// counted is what each open connection had sent when last seen, and sent is the total
	// between two seats, which outlives their connections.
	counted map[connectionKey]volume
	sent    map[pair]volume
}

// seatKey is a rank, so that a restarted one keeps its seat, or else a node.
type seatKey struct {
	rank int
	node string
}

type connectionKey struct {
	pair
	id string
}

// sample is one snapshot, without its connections.
type sample struct {
	taken time.Time
	job   observe.Job
	// seats has the seat of each of the job's processes.
	seats   []int
	traffic []flow // between seats
	weight  int
}

func (h *history) add(taken time.Time, job observe.Job) {
	if h.seatOf == nil {
		h.seatOf, h.sent = map[seatKey]int{}, map[pair]volume{}
	}
	s := &sample{taken: taken, job: job, seats: h.seat(job.Processes)}
	h.count(job.Processes, s.seats)
	for p, v := range h.sent {
		s.traffic = append(s.traffic, flow{p, v})
	}
	s.weight = len(s.traffic) * flowWeight
	s.job.Processes = slices.Clone(job.Processes)
	for i := range s.job.Processes {
		p := &s.job.Processes[i]
		p.Connections = nil
		s.weight += processWeight + entryWeight*(len(p.Calls)+len(p.Unreceived)+len(p.Groups)+len(p.Datatypes))
	}
	h.samples, h.weight = append(h.samples, s), h.weight+s.weight
	if len(h.samples) > maxSamples || h.weight > maxWeight {
		h.thin()
	}
}

func (h *history) seat(processes []snapshot.Process) []int {
	seats := make([]int, len(processes))
	taken := map[seatKey]bool{}
	for i, p := range processes {
		key := seatKey{rank: p.Rank}
		if p.Rank < 0 || taken[key] {
			key.node = cmp.Or(p.ID, p.Name)
		}
		taken[key] = true
		seat, known := h.seatOf[key]
		if !known {
			seat, h.seatOf[key] = len(h.seats), len(h.seats)
			h.seats = append(h.seats, snapshot.Process{})
		}
		if p.ID != "" || h.seats[seat].ID == "" {
			h.seats[seat] = snapshot.Process{Name: p.Name, ID: p.ID, Host: p.Host, Program: p.Program, PID: p.PID, Rank: p.Rank}
		}
		seats[i] = seat
	}
	return seats
}

// nodes has the ID of each process that has answered.
func (h *history) nodes() map[string]bool {
	nodes := map[string]bool{}
	for _, p := range h.seats {
		nodes[p.ID] = true
	}
	delete(nodes, "")
	return nodes
}

func (h *history) count(processes []snapshot.Process, seats []int) {
	seatOfNode := map[string]int{}
	for seat, p := range h.seats {
		seatOfNode[p.ID] = seat
	}
	// One that has not answered may do so again, with the same connections.
	answered := map[int]bool{}
	for i, p := range processes {
		answered[seats[i]] = p.State != snapshot.Missing
	}
	counted := map[connectionKey]volume{}
	maps.Copy(counted, h.counted)
	maps.DeleteFunc(counted, func(key connectionKey, _ volume) bool { return answered[key.from] })
	for i, p := range processes {
		for _, c := range p.Connections {
			to, known := seatOfNode[c.Peer.ID]
			if !known || c.Peer.ID == "" || c.MessagesSent == 0 {
				continue
			}
			key := connectionKey{pair{seats[i], to}, c.ID}
			now, before, total := volume{c.MessagesSent, c.BytesSent}, h.counted[key], h.sent[key.pair]
			if now.messages >= before.messages && now.bytes >= before.bytes {
				h.sent[key.pair] = volume{total.messages + now.messages - before.messages, total.bytes + now.bytes - before.bytes}
			}
			counted[key] = now
		}
	}
	h.counted = counted
}

// thin drops samples that lie closer than twice the mean, so that the rest stay evenly
// spread. The first and the last are kept.
func (h *history) thin() {
	first, last := h.samples[0], h.samples[len(h.samples)-1]
	gap := 2 * last.taken.Sub(first.taken) / time.Duration(len(h.samples))
	var kept []*sample
	h.weight = 0
	for _, s := range h.samples {
		if s == first || s == last || s.taken.Sub(kept[len(kept)-1].taken) > gap {
			kept, h.weight = append(kept, s), h.weight+s.weight
		}
	}
	h.samples = kept
}
