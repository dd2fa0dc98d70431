package group

const (
	// maxRecords is how many absent groups a mesh remembers.
	maxRecords = 4096
	// maxKept is how many notices wait for groups that are not yet made.
	maxKept = 1 << 16
)

// records is what a mesh knows of groups that it does not have.
type records struct {
	byGroup map[string]*record
	order   []string // oldest first
	kept    int
}

type record struct {
	early []letter // that came before the group was made

	// What is left of it once it is closed.
	closed  bool
	rank    int
	calls   uint64
	fault   *fault
	verdict *verdict
}

func (rs *records) of(id string) *record {
	if r := rs.byGroup[id]; r != nil {
		return r
	}
	if rs.byGroup == nil {
		rs.byGroup = map[string]*record{}
	}
	if len(rs.order) == maxRecords {
		rs.take(rs.order[0])
		delete(rs.byGroup, rs.order[0])
		rs.order = rs.order[1:]
	}
	r := &record{}
	rs.byGroup[id], rs.order = r, append(rs.order, id)
	return r
}

func (rs *records) keep(l letter) {
	if rs.kept < maxKept {
		l.notice.Verdict, l.notice.Peer = nil, "" // these kinds do not have them, and they can be long
		r := rs.of(l.notice.Group)
		r.early = append(r.early, l)
		rs.kept++
	}
}

func (rs *records) take(id string) (early []letter) {
	if r := rs.byGroup[id]; r != nil {
		early, r.early = r.early, nil
		rs.kept -= len(early)
	}
	return early
}

func (rs *records) closed(g *Group) {
	calls, _ := g.calls.current()
	*rs.of(g.id) = record{closed: true, rank: g.rank, calls: calls, fault: g.broken.Load(), verdict: g.shrink.verdict}
}
