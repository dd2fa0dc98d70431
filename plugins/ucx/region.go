//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"errors"
	"hash/crc32"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

// token is a region's serial number. That of a mapped region goes on with its
// address, UCX's key and a checksum, since UCX parses a key without checking it.
type token struct {
	region, address uint64
	key             []byte
}

const (
	keyAt, checksumBytes = 16, 4

	_ = uint(bridge.MaxToken - keyAt - ucp.MaxKey - checksumBytes)
)

func (t token) encode() []byte {
	b := le.AppendUint64(nil, t.region)
	if t.key == nil {
		return b
	}
	b = append(le.AppendUint64(b, t.address), t.key...)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func parseToken(b []byte) (token, error) {
	switch end := len(b) - checksumBytes; {
	case len(b) == 8:
		return token{region: le.Uint64(b)}, nil
	case end > keyAt && crc32.ChecksumIEEE(b[:end]) == le.Uint32(b[end:]):
		return token{le.Uint64(b), le.Uint64(b[8:]), b[keyAt:end]}, nil
	}
	return token{}, errors.New("the peer's token is damaged")
}

// direct says whether an endpoint uses UCX's puts and gets.
type direct struct {
	context           *ucp.Context
	allowed, anyLanes bool
	checked           bool
}

// goesDirect is not asked before the first packets, which settle the lanes.
func (e *endpoint) goesDirect() bool {
	d := &e.direct
	if d.allowed && !d.checked {
		d.allowed, d.checked = d.anyLanes || cardChecksKeys(e.lanes()), true
	}
	return d.allowed
}

type region struct {
	endpoint  *endpoint
	serial    uint64
	mem       []byte
	rights    plugins.Rights
	token     []byte
	mapping   *ucp.Mapping // nil unless a card serves it
	transfers int          // that UCX has begun on mem
}

func (e *endpoint) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	o := &e.owner
	o.serial++
	r, t := &region{endpoint: e, serial: o.serial, mem: mem, rights: rights}, token{region: o.serial}
	if e.goesDirect() {
		var err error
		if r.mapping, err = e.direct.context.Map(mem, rights&plugins.MayRead != 0, rights&plugins.MayWrite != 0); err != nil {
			return nil, err
		}
		t.address, t.key = r.mapping.Address, r.mapping.Key
	}
	r.token, o.regions[r.serial] = t.encode(), r
	return r, nil
}

func (r *region) Token() []byte          { return r.token }
func (r *region) Rights() plugins.Rights { return r.rights }

// reach returns the bytes that n is about, or nil if it has no right to them. r may
// be nil.
func (r *region) reach(n note) []byte {
	var needs plugins.Rights
	length := n.operand
	switch n.kind {
	case plugins.Read:
		needs = plugins.MayRead
	case plugins.Write:
		needs = plugins.MayWrite
	case plugins.FetchAdd, plugins.CompareSwap:
		needs, length = plugins.MayAtomic, wordBytes
	}
	if r == nil || r.rights&needs == 0 || length == 0 || length > min(uint64(len(r.mem)), maxBytes) || n.offset > uint64(len(r.mem))-length {
		return nil
	}
	return r.mem[n.offset:][:length]
}

// Close halts the worker if UCX is moving the region's bytes: nothing less ends that.
func (r *region) Close() (err error) {
	e := r.endpoint
	delete(e.owner.regions, r.serial)
	if r.transfers != 0 {
		e.worker.Halt()
		e.err = errors.New("a region was closed in the middle of the peer's operation")
		err = e.err
	}
	if r.mapping != nil {
		err = errors.Join(err, r.mapping.Close())
	}
	return err
}
