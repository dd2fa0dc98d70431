package fabric

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
)

// A token is a region's key and the address of its start, little-endian.
const tokenBytes = 16

var le = binary.LittleEndian

// operations are those under way, by the bridge's id.
type operations struct {
	count  int
	writes [bridge.MaxOperations]int        // their lengths, or 0
	local  [bridge.MaxOperations]ofi.Region // if the provider wants them
}

func (o *operations) longestWrite() (longest int) {
	for _, size := range o.writes {
		longest = max(longest, size)
	}
	return longest
}

func (o *operations) close() (err error) {
	for i := range o.local {
		err = errors.Join(err, o.local[i].Close())
	}
	return err
}

type region struct {
	ofi.Region
	token  [tokenBytes]byte
	rights plugins.Rights
}

func (r *region) Token() []byte          { return r.token[:] }
func (r *region) Rights() plugins.Rights { return r.rights }

// register chooses a key that nobody can guess, where the provider lets us.
func (e *endpoint) register(mem []byte, access uint64) (r ofi.Region, err error) {
	for range 16 {
		var key [8]byte
		rand.Read(key[:])
		// A key of all ones means that there is none.
		if r, err = e.lib.Register(mem, access, min(le.Uint64(key[:])&e.plan.KeyMask, ^uint64(1))); !errors.Is(err, ofi.ErrKeyTaken) {
			break
		}
	}
	return r, err
}

// Register never grants atomics: no provider promises that its own are atomic with
// the processor's.
func (e *endpoint) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	r := &region{rights: rights &^ plugins.MayAtomic}
	var access uint64
	if rights&plugins.MayRead != 0 {
		access |= ofi.RemoteRead
	}
	if rights&plugins.MayWrite != 0 {
		access |= ofi.RemoteWrite
	}
	var err error
	if r.Region, err = e.register(mem, access); err != nil {
		return nil, fmt.Errorf("register %d bytes: %w", len(mem), err)
	}
	le.PutUint64(r.token[:], r.Key)
	if e.plan.Virtual {
		le.PutUint64(r.token[8:], uint64(ofi.Address(mem)))
	}
	return r, nil
}

func (e *endpoint) Post(id int, op plugins.Operation) (err error) {
	o, write := &e.operations, op.Kind == plugins.Write
	switch {
	case len(op.Token) != tokenBytes:
		return fmt.Errorf("a token of %d bytes: want %d", len(op.Token), tokenBytes)
	case !write && op.Kind != plugins.Read:
		return errors.ErrUnsupported
	case o.count == e.plan.Operations || !e.plan.Follows(write, len(op.Local), o.longestWrite()):
		return plugins.ErrBusy
	}
	if e.plan.Local {
		access := uint64(ofi.Read)
		if write {
			access = ofi.Write
		}
		if o.local[id], err = e.register(op.Local, access); err != nil {
			return fmt.Errorf("register %d bytes: %w", len(op.Local), err)
		}
	}
	err = e.lib.Access(firstOperation+id, write, op.Local, o.local[id], le.Uint64(op.Token[8:])+uint64(op.Offset), le.Uint64(op.Token))
	if err != nil {
		if e.took(o.local[id].Close()); errors.Is(err, ofi.ErrAgain) {
			return plugins.ErrBusy
		}
		return err
	}
	if o.count++; write {
		o.writes[id] = len(op.Local)
	}
	e.rest = 0
	return nil
}

func (e *endpoint) finish(id int) {
	o := &e.operations
	o.count--
	o.writes[id] = 0
	e.took(o.local[id].Close())
}
