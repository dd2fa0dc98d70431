package rpc

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// bare is one side of a session that a test drives message by message.
type bare struct {
	*rig
	out, in *spindle.Conn
	id      callID
}

func (r *rig) bareClient(node *spindle.Node, s *Server) *bare {
	conn, err := node.Dial(r.ctx, r.listen(s, "127.0.0.1:0"))
	require.NoError(r, err)
	p := &bare{rig: r, out: node.Space(requestSpace).On(conn), in: node.Space(replySpace).On(conn)}
	p.hello()
	return p
}

func (p *bare) hello() {
	p.id = newCallID(lastSession.Add(1), 0, 0)
	p.send(p.id.tag(kindHello), nil)
	p.expect(p.id, kindWelcome)
}

// greeted waits for a hello at node.
func (r *rig) greeted(node *spindle.Node) *bare {
	m, err := node.Space(requestSpace).RecvMessage(r.ctx, spindle.AnyTag)
	require.NoError(r, err)
	require.Equal(r, kindHello, kindOf(m.Tag))
	return &bare{rig: r, out: node.Space(replySpace).On(m.Conn), in: node.Space(requestSpace).On(m.Conn), id: idOf(m.Tag)}
}

func (r *rig) bareServer(node *spindle.Node) *bare {
	p := r.greeted(node)
	p.send(p.id.tag(kindWelcome), nil)
	return p
}

func (p *bare) call(slot int) callID { return newCallID(p.id.session(), 1, slot) }

func (p *bare) send(tag spindle.Tag, data []byte) { require.NoError(p, p.out.Send(p.ctx, tag, data)) }

func (p *bare) request() callID {
	status, err := p.in.Probe(p.ctx, p.id.matchSession())
	require.NoError(p, err)
	return idOf(status.Tag)
}

func (p *bare) receive(id callID) (kind, []byte) {
	m, err := p.in.RecvMessage(p.ctx, id.match())
	require.NoError(p, err)
	return kindOf(m.Tag), m.Data
}

func (p *bare) expect(id callID, want kind) []byte {
	p.Helper()
	k, data := p.receive(id)
	require.Equal(p, want, k, "%q", data)
	return data
}

const nextVersion = spindle.Tag(1) << versionShift

func TestAnotherVersionIsAClearErrorOnBothSides(t *testing.T) {
	r := newRig(t, "tcp")
	p := r.bareClient(r.node(), r.server(r.node(), ServerConfig{}))
	p.send(p.id.tag(kindHello)+nextVersion, nil)
	assert.Equal(t, "it speaks version 1 of rpc, not 2", string(p.expect(p.id, kindReject)))

	a, b := r.node(), r.node()
	conn, _ := r.join(a, b)
	c := r.clientOn(a, conn, ClientConfig{})
	p = r.greeted(b)
	result := start(context.Background(), c, "echo", nil)
	p.send(p.id.tag(kindReject)+nextVersion, nil)
	err := next(t, result)
	assert.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, "it speaks 2, and this program 1")
}

func TestADeadlineTravelsAsTheTimeThatRemains(t *testing.T) {
	r := newRig(t, "tcp")
	a, b := r.node(), r.node()
	conn, _ := r.join(a, b)
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	start(ctx, r.clientOn(a, conn, ClientConfig{}), "echo", nil)
	p := r.bareServer(b)
	var h head
	require.True(t, h.parse(p.receive(p.request())))
	assert.InDelta(t, time.Hour, h.timeout, float64(patience))
}

func TestAMalformedRequestIsAnsweredAndTheSessionGoesOn(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		p := r.bareClient(r.node(), r.server(r.node(), ServerConfig{}))
		good := appendHead(nil, "echo", nil, 0)
		invalid := func() {
			err, ok := parseError(p.expect(p.call(0), kindError))
			require.True(t, ok)
			assert.ErrorIs(t, err, ErrInvalid)
		}
		for _, data := range [][]byte{nil, {200}, appendHead(nil, "echo", []byte{9}, 0), appendHead(nil, "echo", nil, -1), append(good, pattern(maxShort)...)} {
			p.send(p.call(0).tag(kindShort), data)
			invalid()
		}
		p.send(p.call(0).tag(kindLong), appendLength(good, -1))
		invalid()
		p.send(p.call(0).tag(kindCancel), nil)
		p.send(p.call(maxSlots-1).tag(kindCancel), nil)
		p.send(p.call(0).tag(kindShort), good)
		p.expect(p.call(0), kindShort)
	})
}

func TestABodyOfAnotherLengthThanAnnouncedIsNotRun(t *testing.T) {
	r := newRig(t, "tcp")
	node := r.node()
	p := r.bareClient(node, r.server(r.node(), ServerConfig{}))
	for _, n := range []int{99, 101} {
		p.send(p.call(0).tag(kindLong), appendLength(appendHead(nil, "echo", nil, 0), 100))
		p.expect(p.call(0), kindProceed)
		require.NoError(t, node.Space(bodySpace).On(p.out).Send(r.ctx, p.call(0).tag(kindBody), pattern(n)))
		assert.Contains(t, string(p.expect(p.call(0), kindError)), "not of the length announced")
	}
}

func TestAClientThatBreaksTheProtocolLosesOnlyItsSession(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	g := r.gate(s, "slow")
	p, request := r.bareClient(r.node(), s), appendHead(nil, "slow", nil, 0)
	for _, violation := range []func() spindle.Tag{
		func() spindle.Tag { return p.call(0).tag(kindShort) },
		func() spindle.Tag { return p.call(1).tag(kindShort) + nextVersion },
		func() spindle.Tag { return p.call(1).tag(15) },
		func() spindle.Tag { return p.id.tag(kindHello) },
	} {
		p.send(p.call(0).tag(kindShort), request)
		handler := next(t, g.entered)
		p.send(violation(), request)
		p.expect(p.id, kindGoodbye)
		next(t, handler.Done())
		r.echoes(c)
		p.hello()
	}
	assert.Contains(t, r.log.String(), "broke the protocol")
}

func TestAConnectionCarriesALimitedNumberOfClients(t *testing.T) {
	r := newRig(t, pluginNames()[0])
	p := r.bareClient(r.node(), r.server(r.node(), ServerConfig{}))
	for range maxSessions - 1 {
		p.hello()
	}
	extra := newCallID(lastSession.Add(1), 0, 0)
	p.send(extra.tag(kindHello), nil)
	assert.Contains(t, string(p.expect(extra, kindReject)), "limit of 1024 clients")
}

func TestAClientThatNeverTakesItsAnswersIsCutOffInTheEnd(t *testing.T) {
	r := newRig(t, pluginNames()[0])
	p := r.bareClient(r.open(spindle.Config{ConnBudget: 256 << 10}), r.server(r.node(), ServerConfig{MaxBuffered: 1}))
	request := appendHead(nil, "echo", nil, 0)
	for i := 0; i < 2*maxUnsent && p.out.Err() == nil; i++ {
		_ = p.out.Send(r.ctx, p.call(i%maxSlots).tag(kindShort), request)
	}
	next(t, p.out.Done())
	assert.Contains(t, r.log.String(), "reads no answers")
}

func TestAMalformedReplyFailsTheCallAndLeavesASharedConnectionOpen(t *testing.T) {
	for name, misbehave := range map[string]func(*bare, callID){
		"kind":       func(p *bare, id callID) { p.send(id.tag(kindWelcome), nil) },
		"version":    func(p *bare, id callID) { p.send(id.tag(kindShort)+nextVersion, nil) },
		"size":       func(p *bare, id callID) { p.send(id.tag(kindShort), pattern(maxShort+1)) },
		"error":      func(p *bare, id callID) { p.send(id.tag(kindError), []byte{9}) },
		"length":     func(p *bare, id callID) { p.send(id.tag(kindLong), appendLength(nil, -1)) },
		"proceed":    func(p *bare, id callID) { p.send(id.tag(kindProceed), nil) },
		"notice":     func(p *bare, _ callID) { p.send(p.id.tag(kindShort), nil) },
		"short body": func(p *bare, id callID) { p.send(id.tag(kindLong), []byte{2}); p.send(id.tag(kindBody), []byte{1}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "tcp")
			a, b := r.node(), r.node()
			conn, _ := r.join(a, b)
			result := start(r.ctx, r.clientOn(a, conn, ClientConfig{}), "echo", nil)
			p := r.bareServer(b)
			misbehave(p, p.request())
			err := next(t, result)
			assert.ErrorIs(t, err, ErrOutcomeUnknown)
			assert.ErrorContains(t, err, "malformed")
			p.expect(p.id, kindLeave)
			assert.NoError(t, conn.Err())
		})
	}
}

func FuzzWhatIsParsedIsWithinBoundsAndEncodesToTheSame(f *testing.F) {
	request := appendHead(nil, "kv.Get", encodeMetadata(Metadata{"k": "v"}), time.Second)
	f.Add(request)
	f.Add(appendLength(request, 1<<30))
	f.Add(encodeError(ErrNotFound))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01})
	f.Fuzz(func(t *testing.T, data []byte) {
		var long, short, again head
		if long.parse(kindLong, data) {
			require.True(t, long.length >= 0 && long.length <= spindle.MaxMessage && long.timeout >= 0)
		}
		if short.parse(kindShort, data) {
			require.True(t, again.parse(kindShort, append(appendHead(nil, string(short.method), short.metadata, short.timeout), short.body...)))
			require.Equal(t, short, again)
		}
		if err, ok := parseError(data); ok {
			same, _ := parseError(encodeError(err))
			require.Equal(t, err, same)
			require.NotContains(t, err.Error(), "\n")
		}
	})
}
