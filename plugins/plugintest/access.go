package plugintest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// These checks concern a link that is an Accessor, and run for no other.

const allRights = plugins.MayRead | plugins.MayWrite | plugins.MayAtomic

func (e *end) accessor() plugins.Accessor { return e.link.(plugins.Accessor) }

func (e *end) register(mem []byte, rights plugins.Rights) plugins.Region {
	r := e.rig
	r.Helper()
	region, err := e.accessor().Register(mem, rights)
	require.NoError(r, err, "Register")
	r.Cleanup(func() { assert.NoError(r, region.Close(), "Region.Close") })
	require.NotEmpty(r, region.Token())
	require.LessOrEqual(r, len(region.Token()), plugins.MaxToken)
	require.Equal(r, rights&^plugins.MayAtomic, region.Rights()&^plugins.MayAtomic)
	require.Zero(r, region.Rights()&^rights, "rights that were not asked for")
	return region
}

// poster posts a script of operations, and is done when all have completed.
type poster struct {
	link            plugins.Accessor
	script          []plugins.Operation
	base            uint64 // what Completed said before the first
	next, completed int
	// token is what the link is given, spoiled after each Post. Like the core's it lies
	// beside Go pointers, which cgo refuses in a void pointer.
	token [plugins.MaxToken]byte
}

func (e *end) poster(script ...plugins.Operation) *poster {
	return &poster{link: e.accessor(), script: script, base: e.accessor().Completed()}
}

func (p *poster) done() bool { return p.completed == len(p.script) }

func (p *poster) String() string {
	return fmt.Sprintf("%d of %d operations posted, and %d completed", p.next, len(p.script), p.completed)
}

func (p *poster) post() (bool, error) {
	if p.next == len(p.script) {
		return false, nil
	}
	op := p.script[p.next]
	op.Token = append(p.token[:0], op.Token...)
	err := p.link.Post(op)
	clear(op.Token)
	if err == nil {
		p.next++
	} else if errors.Is(err, plugins.ErrBusy) && p.completed < p.next {
		return false, nil
	}
	return err == nil, err
}

func (p *poster) step() (bool, error) {
	if posted, err := p.post(); posted || err != nil {
		return posted, err
	}
	count := int(p.link.Completed() - p.base)
	if count < p.completed || count > p.next {
		return false, fmt.Errorf("the count of Completed has gone to %d", count)
	}
	moved := count > p.completed
	p.completed = count
	return moved, nil
}

// idler is the engine's turn on a link that expects no frame.
func (e *end) idler(then func() error) func() error {
	return func() error {
		if f, err := e.link.Recv(); f != nil || err != nil {
			return errors.Join(err, errors.New("the link did not stay quiet while operations were under way"))
		}
		return then()
	}
}

// perform completes the operations, and never calls the peer's link.
func (e *end) perform(script ...plugins.Operation) {
	e.rig.Helper()
	require.NoError(e.rig, e.rig.drive(e.idler(spin), e.poster(script...)))
}

func operation(kind plugins.OperationKind, region plugins.Region, offset int, local []byte) plugins.Operation {
	return plugins.Operation{Kind: kind, Token: region.Token(), Offset: int64(offset), Local: local}
}

// data returns random bytes that the caller owns.
func (a author) data(size int) []byte { return slices.Clone(a.frame(size).data) }

func accessMovesItsBytesOnly(r *rig) {
	a := newAuthor(50)
	r.eachWay(func(from, to *end) {
		limits := from.accessor().Limits()
		require.Positive(r, limits.MaxBytes)
		require.Positive(r, limits.ReadFrom)
		const margin = 64
		for _, size := range []int{1, 7, 8, 63, 64, 65, 255, 1023, 1025, 4096, 4097, 70000, 1 << 20} {
			size = min(size, limits.MaxBytes)
			// Neither the region nor the local bytes start or end on any boundary.
			mem := a.data(size + 3*margin)
			start, offset := 1+a.IntN(margin), a.IntN(margin)
			region := to.register(mem[start:][:offset+size], plugins.MayRead|plugins.MayWrite)

			local := a.data(size + 2*margin)
			want := slices.Clone(local)
			copy(want[3:][:size], mem[start+offset:])
			from.perform(operation(plugins.Read, region, offset, local[3:][:size]))
			require.True(r, bytes.Equal(want, local), "a Read of %d bytes", size)

			local, want = a.data(size), slices.Clone(mem)
			copy(want[start+offset:], local)
			from.perform(operation(plugins.Write, region, offset, local))
			require.True(r, bytes.Equal(want, mem), "a Write of %d bytes", size)
			require.NoError(r, region.Close())
		}
		require.Equal(r, limits, from.accessor().Limits())
		to.requireEmpty()
	})
}

func operationsKeepTheirOrder(r *rig) {
	a := newAuthor(51)
	from, to := r.started()
	size := min(2048, from.accessor().Limits().MaxBytes)
	mem := a.data(size)
	region, want := to.register(mem, plugins.MayRead|plugins.MayWrite), slices.Clone(mem)
	var script []plugins.Operation
	for range 600 {
		local := a.data(1 + a.size(size))
		offset := a.IntN(size - len(local) + 1)
		copy(want[offset:], local)
		script = append(script, operation(plugins.Write, region, offset, local))
	}
	seen := make([]byte, size)
	script = append(script, operation(plugins.Read, region, 0, seen))

	there, back := a.frames(100, 4096), a.frames(100, 4096)
	r.poll(from.poster(script...), from.sender(there...), to.receiver(there...), to.sender(back...), from.receiver(back...))
	require.True(r, bytes.Equal(want, mem), "overlapping Writes did not take effect in order")
	require.True(r, bytes.Equal(want, seen), "a Read did not see the Writes before it")
}

func atomicsReturnTheOldWord(r *rig) {
	a := newAuthor(52)
	from, to := r.started()
	mem := make([]byte, 64)
	region := to.register(mem, allRights)
	if region.Rights()&plugins.MayAtomic == 0 {
		return
	}
	var (
		words  [8]uint64
		olds   []uint64
		script []plugins.Operation
	)
	for range 200 {
		i := a.IntN(len(words))
		op := operation(plugins.FetchAdd, region, 8*i, make([]byte, 8))
		op.Operand, olds = a.Uint64(), append(olds, words[i])
		switch a.IntN(3) {
		case 0:
			words[i] += op.Operand
		case 1:
			op.Kind, op.Compare, words[i] = plugins.CompareSwap, words[i], op.Operand
		default:
			op.Kind, op.Compare = plugins.CompareSwap, words[i]^1<<a.IntN(64)
		}
		script = append(script, op)
	}
	from.perform(script...)
	for i, op := range script {
		require.Equal(r, olds[i], binary.LittleEndian.Uint64(op.Local), "the result of operation %d", i)
	}
	for i, word := range words {
		require.Equal(r, word, binary.NativeEndian.Uint64(mem[8*i:]), "word %d", i)
	}
}

func wakesForCompletion(r *rig) {
	a := newAuthor(53)
	r.eachWay(func(from, to *end) {
		region := to.register(make([]byte, 8), plugins.MayRead|plugins.MayWrite)
		for round := range 100 {
			kind := []plugins.OperationKind{plugins.Read, plugins.Write}[a.IntN(2)]
			p := from.poster(operation(kind, region, 0, make([]byte, 8)))
			_, err := p.post()
			require.NoError(r, err)
			// Arm comes before, at or long after the completion.
			if a.dither(); round%10 == 0 {
				time.Sleep(2 * time.Millisecond)
			}
			require.NoError(r, from.sleep(false))
			require.NoError(r, r.drive(from.idler(func() error { return from.sleep(false) }), p))
		}
		from.armIdle()
	})
}

// requireRefused asserts that op is either not posted, or breaks the link
// without completing.
func (e *end) requireRefused(op plugins.Operation, what string) {
	r := e.rig
	r.Helper()
	before := e.accessor().Completed()
	if err := e.accessor().Post(op); err != nil {
		require.NotErrorIs(r, err, plugins.ErrBusy, what)
		e.requireEmpty()
		return
	}
	err := r.drive(func() error {
		require.Equal(r, before, e.accessor().Completed(), "%s has completed", what)
		return e.sleep(false)
	}, &peeker{link: e.link})
	require.Error(r, err, what)
	require.NotErrorIs(r, err, errStuck, what)
	require.NotErrorIs(r, err, errNotWoken, what)
	e.requireBroken()
	require.Equal(r, before, e.accessor().Completed(), "%s has completed", what)
}

func forbiddenAccessTouchesNothing(r *rig) {
	const size, read, write = 64, plugins.Read, plugins.Write
	a := newAuthor(54)
	for _, c := range []struct {
		what   string
		rights plugins.Rights
		kind   plugins.OperationKind
		spoil  func(*plugins.Operation, plugins.Region)
	}{
		{"a Write to a closed Region", allRights, write, func(_ *plugins.Operation, g plugins.Region) { require.NoError(r, g.Close()) }},
		{"a Read of a closed Region", allRights, read, func(_ *plugins.Operation, g plugins.Region) { require.NoError(r, g.Close()) }},
		{"a Write without the right", plugins.MayRead, write, nil},
		{"a Read without the right", plugins.MayWrite, read, nil},
		{"a FetchAdd without the right", plugins.MayRead | plugins.MayWrite, plugins.FetchAdd, nil},
		{"a Write across the end", allRights, write, func(op *plugins.Operation, _ plugins.Region) { op.Offset = size - 7 }},
		{"a Read before the start", allRights, read, func(op *plugins.Operation, _ plugins.Region) { op.Offset = -8 }},
		{"a Write whose end overflows", allRights, write, func(op *plugins.Operation, _ plugins.Region) { op.Offset = math.MaxInt64 - 3 }},
		{"a Write with no token", allRights, write, func(op *plugins.Operation, _ plugins.Region) { op.Token = nil }},
		{"a Write with a token of noise", allRights, write, func(op *plugins.Operation, _ plugins.Region) { op.Token = a.data(len(op.Token)) }},
		{"a Write with a long token", allRights, write, func(op *plugins.Operation, _ plugins.Region) { op.Token = a.data(plugins.MaxToken) }},
	} {
		from, to := r.started()
		all := a.data(3*size + 8)
		want := slices.Clone(all)
		region := to.register(all[size:2*size], c.rights)
		op := operation(c.kind, region, 0, all[3*size:])
		if op.Operand = 1; c.spoil != nil {
			c.spoil(&op, region)
		}
		from.requireRefused(op, c.what)
		from.close()
		to.close()
		require.Equal(r, want, all, "%s has changed memory", c.what)
	}
}

func regionIsForOnePeer(r *rig) {
	friend, owner := r.started()
	stranger, _ := r.started()
	mem := make([]byte, 8)
	region := owner.register(mem, plugins.MayWrite)
	stranger.requireRefused(operation(plugins.Write, region, 0, []byte("stranger")), "a Write with another link's token")
	require.Equal(r, make([]byte, 8), mem)
	friend.perform(operation(plugins.Write, region, 0, []byte("a friend")))
	require.Equal(r, "a friend", string(mem))
}

// Each way of ending access meets operations that are under way.
func nothingIsTouchedAfterTheEnd(r *rig) {
	for _, c := range []struct {
		what string
		kind plugins.OperationKind
		stop func(from, to *end, region plugins.Region)
	}{
		{"Region.Close", plugins.Write, func(_, _ *end, g plugins.Region) { require.NoError(r, g.Close()) }},
		{"the owner's Halt", plugins.Write, func(_, to *end, _ plugins.Region) { to.accessor().Halt() }},
		{"the owner's Close", plugins.Write, func(_, to *end, _ plugins.Region) { to.close() }},
		{"the reader's Halt", plugins.Read, func(from, _ *end, _ plugins.Region) { from.accessor().Halt() }},
		{"the reader's Close", plugins.Read, func(from, _ *end, _ plugins.Region) { from.close() }},
	} {
		from, to := r.started()
		size := min(64<<10, from.accessor().Limits().MaxBytes)
		source, destination := newAuthor(55).data(size), make([]byte, size)
		mem, local := destination, source
		if c.kind == plugins.Read {
			mem, local = source, destination
		}
		region := to.register(mem, plugins.MayRead|plugins.MayWrite)
		op := operation(c.kind, region, 0, local)
		for range 32 {
			if err := from.accessor().Post(op); err != nil {
				require.ErrorIs(r, err, plugins.ErrBusy)
			}
		}
		c.stop(from, to, region)
		clear(destination)
		time.Sleep(briefly / 10)
		from.close()
		to.close()
		require.True(r, bytes.Equal(zeros[:size], destination), "memory changed after %s", c.what)
	}
}

func flushedOutlivesHalt(r *rig) {
	a := newAuthor(56)
	r.eachWay(func(from, to *end) {
		script := a.frames(10, 256)
		require.NoError(r, from.complete(from.sender(script...)))
		from.accessor().Halt()
		from.close()
		require.NoError(r, to.complete(to.receiver(script...)))
		to.requireBroken()
	})
}

func registerRacesTheEnd(r *rig) {
	for _, stop := range []func(*end){func(e *end) { e.accessor().Halt() }, (*end).close} {
		e, _ := r.started()
		kept := e.register(make([]byte, 8), allRights)
		begun := make(chan struct{}, 2)
		churn := func() error {
			begun <- struct{}{}
			for range 50 {
				if region, err := e.accessor().Register(make([]byte, 8), allRights); err == nil {
					if err := errors.Join(region.Close(), region.Close()); err != nil {
						return err
					}
				}
			}
			return nil
		}
		r.together(churn, churn, func() error {
			<-begun
			stop(e)
			return nil
		})
		_, err := e.accessor().Register(make([]byte, 8), allRights)
		require.Error(r, err, "Register on a link that has ended")
		require.NoError(r, kept.Close())
	}
}
