package pubsub

import (
	"container/list"
	"slices"
	"strings"
)

// topic is what a publisher remembers of a topic.
type topic struct {
	name  string
	last  encoded // empty if no value is kept
	place *list.Element
	// route lists the feeds that want the topic, while epoch is the publisher's.
	route []*feed
	epoch uint64
}

// topics is a bounded table, in the order of each topic's latest message.
type topics struct {
	byName              map[string]*topic
	order               list.List
	newest              *topic
	bytes               int // of the last values
	slack               int // the room that their buffers have to spare
	maxBytes, maxTopics int
	scratch             []byte // for a record that is not kept
}

// find returns a topic, or a new one that is in the table only after record.
func (ts *topics) find(name string) (*topic, error) {
	if t := ts.newest; t != nil && t.name == name {
		return t, nil
	}
	if t := ts.byName[name]; t != nil {
		return t, nil
	}
	if err := checkTopic(name); err != nil {
		return nil, err
	}
	return &topic{name: strings.Clone(name)}, nil
}

// record makes a message t's last value. It returns its encoding, which is valid
// until the next call. large is the message if it does not fit a frame.
func (ts *topics) record(t *topic, data []byte, large *blob) (m encoded) {
	if t != ts.newest {
		ts.promote(t)
	}
	n, spare := recordHeader+len(t.name)+len(data), t.last.bytes
	if large != nil {
		m, n = encoded{large.bytes, large}, len(large.bytes)
	}
	if ts.count(t, -1); t.last.blob != nil {
		t.last.blob.release()
		t.last, spare = encoded{}, nil
	}
	switch {
	case n > ts.maxBytes:
		// The older value goes too: it is not the last one any more.
		if t.last = (encoded{}); large == nil {
			ts.scratch = appendRecord(ts.scratch[:0], t.name, data)
			m.bytes = ts.scratch
		}
	case large != nil:
		t.last = encoded{m.bytes, large.hold()}
	default:
		// A long buffer is kept for a short value while that wastes little overall.
		if cap(spare) > 2*n && ts.slack+cap(spare) > ts.maxBytes {
			spare = nil
		}
		m.bytes = appendRecord(slices.Grow(spare[:0], n), t.name, data)
		t.last.bytes = m.bytes
	}
	for ts.count(t, +1); ts.bytes > ts.maxBytes || ts.order.Len() > ts.maxTopics; {
		ts.forgetOldest()
	}
	return m
}

func (ts *topics) count(t *topic, sign int) {
	ts.bytes += sign * len(t.last.bytes)
	ts.slack += sign * (cap(t.last.bytes) - len(t.last.bytes))
}

func (ts *topics) promote(t *topic) {
	if ts.newest = t; t.place != nil {
		ts.order.MoveToBack(t.place)
		return
	}
	t.place, ts.byName[t.name] = ts.order.PushBack(t), t
}

func (ts *topics) forgetOldest() {
	t := ts.order.Remove(ts.order.Front()).(*topic)
	delete(ts.byName, t.name)
	ts.count(t, -1)
	t.last.blob.release()
}

// retained yields the topics that have a last value, the oldest first.
func (ts *topics) retained(yield func(*topic) bool) {
	for e := ts.order.Front(); e != nil; e = e.Next() {
		if t := e.Value.(*topic); len(t.last.bytes) != 0 && !yield(t) {
			return
		}
	}
}
