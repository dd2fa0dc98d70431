package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spindle-go/spindle/internal/size"
	"github.com/spindle-go/spindle/snapshot"
)

// The page's states beyond a snapshot's.
const (
	stateEnded   snapshot.State = "ended"
	stateUnknown snapshot.State = "unknown"
)

// sight is one process at one time, whether by the trace or by a snapshot.
type sight struct {
	state snapshot.State
	// reason says why it is missing or unknown, and origin where this comes from.
	reason, origin string
	calls          []call
	callsCut       int
	// waitsFor has lanes, or observe.Any.
	waitsFor []int
	// stuck says that, by the trace, none of its waits ever succeeds.
	stuck         bool
	unreceived    []unreceived
	unreceivedCut int
}

func (s *sight) waiting() int {
	n := s.unreceivedCut
	for _, u := range s.unreceived {
		n += u.Count
	}
	return n
}

// call is one that blocks, in words.
type call struct {
	Title string `json:"title"`
	Facts facts  `json:"facts"`
	// name is its shortest description, and summary a line's worth.
	name, summary string
}

// facts are names with their values.
type facts [][2]string

// add leaves out an empty value.
func (f *facts) add(name, value string) {
	if value != "" {
		*f = append(*f, [2]string{name, value})
	}
}

// unreceived counts waiting messages that are alike.
type unreceived struct {
	From     string `json:"from"`
	Tag      string `json:"tag"`
	Size     int    `json:"size"`
	Group    string `json:"group"`
	Datatype string `json:"datatype"`
	Count    int    `json:"count"`
}

// request is what a call waits for, in words.
type request struct {
	op, peer, tag, group, datatype string
	size                           int
}

func (q request) String() string {
	way := "to"
	if q.op == "recv" || q.op == "probe" {
		way = "from"
	}
	text := fmt.Sprintf("%s %s %s", q.op, way, q.peer)
	if q.tag != "" && q.op != "flush" && q.op != "access" {
		text += ", tag " + q.tag
	}
	return text
}

// newCall words a call. collective may be nil, and requests empty.
func newCall(function string, collective *snapshot.Collective, requests []request, blocked time.Duration) call {
	c := call{name: function, summary: function}
	if len(requests) > 0 {
		c.name, c.summary = requests[0].op, requests[0].String()
	}
	if len(requests) > 1 {
		c.summary += fmt.Sprintf(", or %d more", len(requests)-1)
	}
	if collective != nil {
		if c.name = collective.Name; len(requests) == 0 {
			c.summary = c.name
		} else {
			c.summary = c.name + ": " + c.summary
		}
	}
	if c.Title = "In " + cmp.Or(function, c.name); blocked > 0 {
		c.Title += " for " + rounded(blocked).String()
	}
	if collective != nil {
		c.Facts.add("Collective", describeCollective(collective))
	}
	for i, q := range requests[:min(len(requests), maxRequests)] {
		c.Facts.add([]string{"Waits to", "or to"}[min(i, 1)], q.String())
	}
	if n := len(requests) - maxRequests; n > 0 {
		c.Facts.add("or", fmt.Sprintf("%d more", n))
	}
	if len(requests) > 0 {
		c.Facts.add("Group", requests[0].group)
	}
	if len(requests) == 1 {
		c.Facts.add("Size", size.Format(requests[0].size))
		c.Facts.add("Datatype", requests[0].datatype)
	}
	return c
}

func describeCollective(c *snapshot.Collective) string {
	text := c.Name
	if c.Size > 0 {
		text += " of " + size.Format(c.Size)
	}
	for _, detail := range slices.DeleteFunc([]string{c.Op, c.Datatype}, func(s string) bool { return s == "" }) {
		text += ", " + detail
	}
	if c.Root >= 0 {
		text += ", root " + rankIn(c.Root, c.WorldRoot)
	}
	return text
}

// rankIn names a member of a group, by its rank in the world too where that differs.
func rankIn(rank, world int) string {
	if world < 0 || world == rank {
		return strconv.Itoa(rank)
	}
	return fmt.Sprintf("%d (world %d)", rank, world)
}

// tagText is empty for the library's own tags, which mean nothing to the program.
func tagText(tag, ignore uint64, internal bool) string {
	switch {
	case internal:
		return ""
	case ignore == 0:
		return strconv.FormatUint(tag, 10)
	case ^ignore == 0:
		return "any"
	}
	return fmt.Sprintf("%#x ignoring %#x", tag, ignore)
}

// rounded keeps three digits or so.
func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}
