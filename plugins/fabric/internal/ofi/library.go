package ofi

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins/internal/native"
)

// Library is a libfabric that has been loaded. It is safe for concurrent use.
type Library struct{ getInfo, dupInfo, freeInfo, fabric uintptr }

// Load loads the library with that name or path.
func Load(name string) (*Library, error) {
	so, err := native.Load(name)
	if err != nil {
		return nil, err
	}
	l := new(Library)
	var errs [4]error
	l.getInfo, errs[0] = so.Symbol("fi_getinfo")
	l.dupInfo, errs[1] = so.Symbol("fi_dupinfo")
	l.freeInfo, errs[2] = so.Symbol("fi_freeinfo")
	l.fabric, errs[3] = so.Symbol("fi_fabric")
	for _, err := range errs {
		if err != nil {
			return nil, fmt.Errorf("that is no libfabric: %w", err)
		}
	}
	return l, nil
}

// Hints are what we ask of a provider, beside reliable datagram endpoints that
// protect their queues from overrun.
type Hints struct {
	Provider                 string
	Caps, Mode, Order, Flags uint64
	MRMode                   uint32
	ThreadSafe               bool
}

// Offer is what a provider states about one of its domains.
type Offer struct {
	Provider, Domain          string
	Caps, Mode, Order         uint64
	MRMode                    uint32
	Format, Protocol, Version uint32
	Source                    []byte
	AutoProgress              bool
	// Release is the provider's major version: 117 in libfabric 1.17.
	Release uint32

	Inject, MaxMessage, Prefix, MaxRAW, MaxWAW, KeySize uint64 // bytes
	Sends, Receives                                     uint64 // depths of the queues
}

func offerOf(i *cInfo) Offer {
	return Offer{
		Provider: unix.BytePtrToString(i.fabric.provider), Domain: unix.BytePtrToString(i.domain.name),
		Caps: i.caps, Mode: i.mode | i.tx.mode | i.rx.mode, Order: i.tx.order, MRMode: i.domain.mrMode,
		Format: i.format, Protocol: i.ep.protocol, Version: i.ep.version,
		Source: slices.Clone(bytesAt(i.source, i.sourceLen)), AutoProgress: i.domain.progress == progressAuto,
		Inject: i.tx.inject, MaxMessage: i.ep.maxMessage, Prefix: i.ep.prefix,
		MaxRAW: i.ep.maxRAW, MaxWAW: i.ep.maxWAW, KeySize: i.domain.keySize,
		Release: i.fabric.release >> 16, Sends: i.tx.size, Receives: i.rx.size,
	}
}

// List is the answer to a Query. It is safe for concurrent use until Close.
type List struct {
	// Offers are in the library's order of preference.
	Offers  []Offer
	library *Library
	infos   []*cInfo
}

// Query asks for offers, of which there may be none.
func (l *Library) Query(h Hints) (*List, error) {
	provider, err := unix.BytePtrFromString(h.Provider)
	if err != nil {
		return nil, fmt.Errorf("provider %q: %w", h.Provider, err)
	}
	hints := l.duplicate(nil)
	if hints == nil {
		return nil, errors.New("fi_dupinfo: out of memory")
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(provider)
	hints.fabric.provider = provider
	defer func() {
		hints.fabric.provider = nil // or the library would free it
		l.free(hints)
	}()
	hints.caps, hints.mode, hints.tx.order, hints.tx.flags = h.Caps, h.Mode, h.Order, h.Flags
	hints.ep.kind, hints.domain.resources, hints.domain.mrMode = reliableDatagram, resourcesManaged, h.MRMode
	if hints.domain.threading = threadDomain; h.ThreadSafe {
		hints.domain.threading = threadSafe
	}

	var first uintptr
	var result int
	native.Guard(func() {
		result = int(int32(call(l.getInfo, [9]uintptr{apiVersion, 0, 0, 0, addressOf(hints), lend(&pins, &first)})))
	})
	list := &List{library: l}
	if Error(-result) == errNoData {
		return list, nil
	} else if err := failure("fi_getinfo", result); err != nil {
		return nil, err
	}
	for i := at[cInfo](first); i != nil; i = i.next {
		list.infos, list.Offers = append(list.infos, i), append(list.Offers, offerOf(i))
	}
	return list, nil
}

// Close frees the list. Endpoints that were opened from it live on.
func (l *List) Close() {
	if len(l.infos) != 0 {
		l.library.free(l.infos[0])
	}
	l.infos = nil
}

func (l *Library) duplicate(i *cInfo) *cInfo {
	return at[cInfo](uintptr(call(l.dupInfo, [9]uintptr{addressOf(i)})))
}

func (l *Library) free(i *cInfo) { call(l.freeInfo, [9]uintptr{addressOf(i)}) }
