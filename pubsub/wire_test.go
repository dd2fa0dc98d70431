package pubsub

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// frame is a frame for a mock peer to send. Its tag lacks the id.
type frame struct {
	tag     spindle.Tag
	payload []byte
}

func frameOf(k kind, payload []byte) frame { return frame{makeTag(k, 0), payload} }

func (f frame) inNextVersion() frame { return frame{f.tag + 1<<versionShift, f.payload} }

func numbers(a, b uint64) []byte { return new(pair).set(a, b) }

func TestAPublisherEndsOnlyTheSubscriptionThatBreaksTheProtocol(t *testing.T) {
	s := newScene(t, "tcp")
	here, there := s.node(), s.node()
	conn, _ := s.connect(here, there)
	p := s.listen(there, "", Config{})
	bystander := s.adopt(SubscribeOn(s.ctx, here, conn, Options{}, "t"))
	hello := frameOf(kindHello, wish{}.encode())
	for name, frames := range map[string][]frame{
		"another version":   {hello.inNextVersion()},
		"a short hello":     {frameOf(kindHello, []byte{1})},
		"a bad pattern":     {frameOf(kindHello, append(wish{}.encode(), 1, '.'))},
		"an unknown kind":   {frameOf(0x7f, hello.payload)},
		"a second hello":    {hello, hello},
		"a bad change":      {hello, frameOf(kindChange, append(wish{}.encode(), 9))},
		"a short ack":       {hello, frameOf(kindAck, nil)},
		"an ack of nothing": {hello, frameOf(kindAck, numbers(1, 1))},
	} {
		id, lane := lastID.Add(1), here.Space(mainSpace).On(conn)
		for i, f := range frames {
			space := mainSpace
			if f.tag == makeTag(kindAck, 0) {
				space = ackSpace
			}
			require.NoError(t, here.Space(space).On(conn).Send(s.ctx, f.tag|spindle.Tag(id), f.payload))
			want := frameOf(kindWelcome, numbers(256<<10, 0))
			if i == len(frames)-1 {
				want = frameOf(kindEnd, numbers(uint64(reasonProtocol), 0))
			}
			m, err := lane.RecvMessage(s.ctx, matchLike(kindEnd, classMask, id))
			require.NoError(t, err, name)
			assert.Equal(t, want, frame{m.Tag &^ idMask, m.Data}, name)
		}
	}
	s.publish(p, "t", "1")
	s.expect(bystander, "t=1")
	assert.Equal(t, 1, p.Stats().Subscribers)
}

func TestASubscriberEndsWithAPublisherThatBreaksTheProtocol(t *testing.T) {
	s := newScene(t, "tcp")
	here, there := s.node(), s.node()
	conn, _ := s.connect(here, there)
	welcome, large := frameOf(kindWelcome, numbers(1<<20, 0)), appendLarge(nil, "t", make([]byte, 10))
	for text, frames := range map[string][]frame{
		"version 2":      {welcome.inNextVersion()},
		"welcome":        {frameOf(kindWelcome, numbers(0, 0))},
		"reason 99":      {welcome, frameOf(kindEnd, numbers(99, 0))},
		"malformed end":  {welcome, frameOf(kindEnd, nil)},
		"gap":            {welcome, frameOf(kindGap, nil)},
		"kind":           {welcome, welcome},
		"batch":          {welcome, frameOf(kindBatch, []byte{1, 9, 0, 't'})},
		`topic "\x1b"`:   {welcome, frameOf(kindBatch, appendRecord(nil, "\x1b", nil))},
		"16385 bytes":    {welcome, frameOf(kindBatch, make([]byte, frameBytes+1))},
		"row of parts":   {welcome, frameOf(kindPart, nil)},
		"large message":  {welcome, frameOf(kindLarge, []byte{1, 0xff, 0xff, 0xff, 0xff, 't'})},
		"malformed part": {welcome, frameOf(kindLarge, large[:8]), frameOf(kindPart, make([]byte, 9))},
	} {
		remove := there.Space(mainSpace).Handle(spindle.AnyTag, func(m spindle.Message) {
			answers := frames
			if _, k, _ := parseTag(m.Tag); k == kindBye {
				answers = []frame{frameOf(kindFarewell, nil)}
			}
			for _, f := range answers {
				_ = m.Reply(f.tag|m.Tag&idMask, f.payload) // the last may find the test over
			}
		})
		sub, err := SubscribeOn(s.ctx, here, conn, Options{AwaitPublisher: true}, "t")
		if err == nil {
			_, err = sub.Recv(s.ctx)
			require.NoError(t, sub.Close())
		}
		assert.ErrorIs(t, err, ErrProtocol, text)
		assert.NotErrorIs(t, err, ErrBreak, text)
		assert.ErrorContains(t, err, text)
		remove()
	}
	assert.NoError(t, conn.Err())
}

// mockPublisher answers each kind of request with one frame, and a bye as it should.
func (s scene) mockPublisher(answers map[kind]frame) (*spindle.Node, *spindle.Conn) {
	here, there := s.node(), s.node()
	conn, _ := s.connect(here, there)
	answers[kindBye] = frameOf(kindFarewell, nil)
	there.Space(mainSpace).Handle(spindle.AnyTag, func(m spindle.Message) {
		_, k, _ := parseTag(m.Tag)
		_ = m.Reply(answers[k].tag|m.Tag&idMask, answers[k].payload) // the last may find the test over
	})
	return here, conn
}

func TestAMalformedAnswerToAChangeEndsTheSubscriber(t *testing.T) {
	s := newScene(t, "tcp")
	for text, answer := range map[string]frame{
		"malformed answer": frameOf(kindChanged, nil),
		"version 2":        frameOf(kindChanged, numbers(1, 0)).inNextVersion(),
	} {
		node, conn := s.mockPublisher(map[kind]frame{kindHello: frameOf(kindWelcome, numbers(1, 0)), kindChange: answer})
		sub := s.adopt(SubscribeOn(s.ctx, node, conn, Options{}))
		assert.ErrorContains(t, sub.Add(s.ctx, "t"), text)
		s.fails(sub, ErrProtocol)
	}
}

func TestAPublisherThatIsForEverStartingGivesAnErrorInTime(t *testing.T) {
	s := newScene(t, "tcp")
	node, conn := s.mockPublisher(map[kind]frame{kindHello: frameOf(kindEnd, numbers(uint64(reasonOpening), 0))})
	_, err := SubscribeOn(s.ctx, node, conn, Options{Timeout: moment})
	assert.ErrorIs(t, err, ErrNoPublisher)
	assert.NoError(t, s.ctx.Err())
}

func FuzzDecoder(f *testing.F) {
	large := appendLarge(nil, "t", make([]byte, 10))
	f.Add(byte(kindBatch), appendRecord(appendRecord(nil, "a.b", []byte("x")), "c", nil), byte(kindGap), numbers(3, 0))
	f.Add(byte(kindLarge), large[:8], byte(kindPart), large[8:])
	f.Fuzz(func(t *testing.T, k1 byte, p1 []byte, k2 byte, p2 []byte) {
		var d decoder
		out := 0
		for _, in := range []frame{frameOf(kind(k1), p1), frameOf(kind(k2), p2)} {
			_, k, _ := parseTag(in.tag)
			buffer := d.buffer()
			if d.accept(k, buffer[:copy(buffer, in.payload)]) != nil {
				return
			}
			for d.ready() {
				m, err := d.next()
				if err != nil {
					return
				}
				out += len(m.Topic) + len(m.Data)
				require.NoError(t, checkTopic(m.Topic))
				require.LessOrEqual(t, out, len(p1)+len(p2))
			}
		}
	})
}

func FuzzWish(f *testing.F) {
	f.Add(append(wish{serial: 7, lastValue: true}.encode(), "\x03a.*\x01b"...))
	f.Fuzz(func(t *testing.T, b []byte) {
		w, err := parseWish(b)
		if err != nil {
			return
		}
		again, err := parseWish(w.encode())
		require.NoError(t, err)
		assert.True(t, bytes.Equal(b[:wishHeader], again.encode()[:wishHeader]))
		assert.Equal(t, w.filter.patterns, again.filter.patterns)
	})
}
