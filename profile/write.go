package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	pointToPoint = "# POINT TO POINT"
	oneSided     = "# OSC"
	collectives  = "# COLLECTIVES"
	// headerMark begins the one line that Open MPI's files lack. To its tools it is a comment.
	headerMark = "# spindle "
)

type headerLine struct {
	Version int `json:"version"`
	Header
}

// totalRows are the rows that follow a D row.
var totalRows = [...]string{"O2A", "A2O", "A2A"}

func (g *Group) totals() [len(totalRows)]*Count {
	return [...]*Count{&g.OneToAll, &g.AllToOne, &g.AllToAll}
}

// Write writes p as a file that Open MPI's tools read. They pass over rows with a name in
// place of a rank.
func (p *Profile) Write(w io.Writer) error {
	header, err := json.Marshal(headerLine{Version, p.Header})
	if err != nil {
		return err
	}
	b := bufio.NewWriter(w)
	fmt.Fprintf(b, "%s\n%s%s\n", pointToPoint, headerMark, header)
	p.writeRows(b, External)
	p.writeRows(b, Internal)
	fmt.Fprintln(b, oneSided)
	for i := range p.Peers {
		p.writeRow(b, &p.Peers[i], Sent)
		p.writeRow(b, &p.Peers[i], Fetched)
	}
	fmt.Fprintln(b, collectives)
	p.writeRows(b, Collective)
	for _, g := range p.Groups {
		fmt.Fprintf(b, "D\t%s\tprocs: %s\n", groupField(g.Name), commaList(g.Members))
		for i, c := range g.totals() {
			fmt.Fprintf(b, "%s\t%v\t%s\n", totalRows[i], p.Self(), countFields(*c))
		}
	}
	return b.Flush()
}

func (p *Profile) writeRows(w io.Writer, k Kind) {
	for i := range p.Peers {
		p.writeRow(w, &p.Peers[i], k)
	}
}

func (p *Profile) writeRow(w io.Writer, t *Traffic, k Kind) {
	if *t.Of(k) == (Count{}) {
		return
	}
	fmt.Fprintf(w, "%s\t%v\t%v\t%s", k, p.Self(), t.Peer, countFields(*t.Of(k)))
	if h := t.Sizes(k); h != nil && *h != (Histogram{}) {
		fmt.Fprint(w, "\t", commaList(h[:]))
	}
	fmt.Fprintln(w)
}

func countFields(c Count) string { return fmt.Sprintf("%d bytes\t%d msgs sent", c.Bytes, c.Messages) }

func commaList[T Peer | uint64](list []T) string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}

// groupField leaves a name as it is where that is safe: Open MPI's have spaces.
func groupField(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || name != strings.TrimSpace(name) || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
