package pubsub

import "fmt"

const (
	// maxNames bounds the topics that a subscriber keeps as strings.
	maxNames = 1 << 16
	// A buffer above keepBytes is not kept for much smaller messages.
	keepBytes = 8 << 20
)

// decoder turns a subscription's frames into messages. It trusts no byte of them.
type decoder struct {
	frame   [frameBytes]byte
	records []byte // what is left of a batch, in frame
	dropped uint64 // since the last message

	// A large message is received in place. whole has a frame of room beyond total,
	// for whatever comes instead of the last part.
	whole  []byte
	total  int
	large  Message // its Topic is empty unless one is under way
	names  map[string]string
	recent string
}

// buffer returns where the next frame is to be received.
func (d *decoder) buffer() []byte {
	if d.large.Topic == "" {
		return d.frame[:]
	}
	return d.whole[len(d.whole):][:frameBytes]
}

// accept takes a frame that lies at the start of buffer, once next has no more.
func (d *decoder) accept(k kind, payload []byte) error {
	if (k == kindPart) != (d.large.Topic != "") {
		return malformed("row of parts")
	}
	switch k {
	case kindBatch:
		d.records = payload
	case kindGap:
		n, _, ok := parsePair(payload)
		if !ok {
			return malformed("gap")
		}
		d.dropped += n
	case kindLarge, kindLastLarge:
		topic, data, total, err := parseLarge(payload)
		if err != nil {
			return err
		}
		if d.large.Topic, err = d.intern(topic); err != nil {
			return err
		}
		d.large.Last, d.total = k == kindLastLarge, total
		if need := total + frameBytes; cap(d.whole) < need || cap(d.whole) > max(4*need, keepBytes) {
			d.whole = make([]byte, 0, need+need/8)
		}
		d.whole = append(d.whole[:0], data...)
	case kindPart:
		if len(payload) > d.total-len(d.whole) {
			return malformed("part")
		}
		d.whole = d.whole[:len(d.whole)+len(payload)]
	default:
		return fmt.Errorf("%w: a frame of kind %#x", ErrProtocol, k)
	}
	return nil
}

// ready reports whether next has a message.
func (d *decoder) ready() bool {
	return len(d.records) != 0 || d.large.Topic != "" && len(d.whole) == d.total
}

func (d *decoder) next() (m Message, err error) {
	if len(d.records) == 0 {
		m, d.large = d.large, Message{}
		m.Data = d.whole[:d.total:d.total]
	} else {
		topic, data, rest, ok := cutRecord(d.records)
		if !ok {
			return Message{}, malformed("batch")
		}
		if m.Topic, err = d.intern(topic); err != nil {
			return Message{}, err
		}
		m.Data, m.Last, d.records = data, isLast(d.records), rest
	}
	m.Dropped, d.dropped = d.dropped, 0
	return m, nil
}

// intern returns a topic as a string, which costs an allocation only the first time.
func (d *decoder) intern(topic []byte) (string, error) {
	if len(topic) != 0 && string(topic) == d.recent {
		return d.recent, nil
	}
	name, known := d.names[string(topic)]
	if !known {
		if name = string(topic); checkTopic(name) != nil {
			return "", malformed(fmt.Sprintf("topic %q", name))
		}
		if d.names == nil || len(d.names) == maxNames {
			d.names = map[string]string{}
		}
		d.names[name] = name
	}
	d.recent = name
	return name, nil
}
