package plan

import (
	"encoding/binary"
	"math"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
)

// These offers are modelled on the providers' manual pages, not captured from cards.
var (
	efa = ofi.Offer{
		Provider: "efa", Domain: "rdmap0s6-rdm", Caps: ofi.Msg | ofi.RMA, Mode: ofi.ModeContext2,
		MRMode: ofi.MRLocal | ofi.MRVirtual | ofi.MRAllocated | ofi.MRProviderKey,
		Inject: 3928, MaxMessage: math.MaxUint64, Prefix: 176, KeySize: 4, Sends: 4096, Receives: 8192,
	}
	cxi = ofi.Offer{
		Provider: "cxi", Domain: "cxi0", Caps: ofi.Msg | ofi.RMA, MRMode: ofi.MREndpoint | ofi.MRAllocated,
		Order: ofi.OrderRMAWAW, MaxWAW: math.MaxUint64, MaxRAW: math.MaxUint64,
		Inject: 192, MaxMessage: 1 << 30, KeySize: 4, Sends: 256, Receives: 1024,
	}
	psm2 = ofi.Offer{
		Provider: "psm2", Domain: "psm2", Caps: ofi.Msg | ofi.RMA, Mode: ofi.ModeContext,
		Order: ofi.OrderRAW | ofi.OrderWAW, MaxRAW: 4096, MaxWAW: 4096,
		Inject: 64, MaxMessage: 1<<32 - 4096, KeySize: 8, Sends: math.MaxUint64, Receives: math.MaxUint64,
	}
	verbs = ofi.Offer{
		Provider: "verbs;ofi_rxm", Domain: "mlx5_0", Caps: ofi.Msg | ofi.RMA,
		MRMode: ofi.MRLocal | ofi.MRVirtual | ofi.MRAllocated | ofi.MRProviderKey,
		Order:  ofi.OrderRMARAW | ofi.OrderRMAWAW, MaxRAW: 1 << 30, MaxWAW: 1 << 30,
		Inject: 16384, MaxMessage: 1 << 30, KeySize: 4, Sends: 1024, Receives: 1024,
	}
)

func with(o ofi.Offer, change func(*ofi.Offer)) ofi.Offer {
	change(&o)
	return o
}

func planOf(t *testing.T, o ofi.Offer) *Plan {
	p, err := New(o)
	require.NoError(t, err)
	return &p
}

func TestRegistrationFollowsTheProvidersMode(t *testing.T) {
	for _, c := range []struct {
		offer                ofi.Offer
		local, virtual, late bool
		mask                 uint64
	}{
		{efa, true, true, true, math.MaxUint32},
		{cxi, false, false, true, math.MaxUint32},
		{psm2, false, false, true, math.MaxUint64},
		{verbs, true, true, false, math.MaxUint32},
	} {
		p := planOf(t, c.offer)
		assert.Equal(t, []any{c.local, c.virtual, c.late, c.mask}, []any{p.Local, p.Virtual, p.LateWrites, p.KeyMask}, c.offer.Provider)
		assert.False(t, p.Inject, "a card may lose an injected packet at Close")
		assert.EqualValues(t, ofi.TransmitComplete, p.SendFlags)
	}
}

func TestOperationsOverlapOnlyWhereOrderIsPromised(t *testing.T) {
	const write, read = true, false
	assert.True(t, planOf(t, efa).Follows(write, 1<<20, 0), "no write is under way")
	assert.False(t, planOf(t, efa).Follows(write, 8, 8))
	assert.False(t, planOf(t, efa).Follows(read, 8, 8))
	assert.True(t, planOf(t, cxi).Follows(write, 1<<20, 1<<20))
	assert.False(t, planOf(t, cxi).Follows(read, 8, 8), "a size without the order promises nothing")
	assert.True(t, planOf(t, psm2).Follows(read, 4095, 4095))
	assert.False(t, planOf(t, psm2).Follows(write, 4096, 8))
	assert.False(t, planOf(t, psm2).Follows(write, 8, 4096))
	assert.True(t, planOf(t, verbs).Follows(read, 4<<20, 4<<20))
}

func TestSizesAndQueuesStayWithinTheOffer(t *testing.T) {
	assert.Zero(t, planOf(t, efa).Prefix, "the size counts only with the mode")
	p := planOf(t, with(efa, func(o *ofi.Offer) { o.Mode, o.MaxMessage, o.Sends, o.Receives = ofi.ModePrefix, 8000, 5, 3 }))
	assert.Equal(t, []int{176, 8000, 8000, 3, 2, 3}, []int{p.Prefix, p.Packet, p.MaxAccess, p.Sends, p.Operations, p.Receives})
	p = planOf(t, psm2)
	assert.Equal(t, []int{32, 32, 36}, []int{p.Sends, p.Operations, p.Receives})
	assert.Zero(t, planOf(t, with(efa, func(o *ofi.Offer) { o.Caps = ofi.Msg })).Operations)
	assert.Zero(t, planOf(t, with(efa, func(o *ofi.Offer) { o.KeySize = 16 })).Operations)
}

func TestTheOldTCPProviderGetsLongPacketsInsteadOfOperations(t *testing.T) {
	for release, want := range map[uint32][]int{117: {0, RxMEager}, 206: {32, RxMBuffer}} {
		p := planOf(t, with(tcpAt("lo", "127.0.0.1"), func(o *ofi.Offer) { o.Release = release }))
		assert.Equal(t, want, []int{p.Operations, p.Packet})
	}
}

func TestManualProgressGetsATimer(t *testing.T) {
	assert.True(t, planOf(t, efa).Timers)
	assert.False(t, planOf(t, with(cxi, func(o *ofi.Offer) { o.AutoProgress = true })).Timers)
	assert.False(t, planOf(t, verbs).Timers)
}

func TestAnOfferThatCannotBeHonouredIsRefused(t *testing.T) {
	for why, change := range map[string]func(*ofi.Offer){
		"mode 0x8000000000000": func(o *ofi.Offer) { o.Mode |= 1 << 51 },
		"mr_mode 0x8":          func(o *ofi.Offer) { o.MRMode |= 1 << 3 },
		"have 100 bytes":       func(o *ofi.Offer) { o.MaxMessage = 100 },
		"before each packet":   func(o *ofi.Offer) { o.Mode, o.Prefix = ofi.ModePrefix, math.MaxUint64 },
		"0 receives":           func(o *ofi.Offer) { o.Receives = 0 },
	} {
		_, err := New(with(efa, change))
		assert.ErrorContains(t, err, why)
	}
}

func TestOnlyARealCardIsHardware(t *testing.T) {
	cards := []string{"mlx5_0"}
	assert.True(t, Hardware(verbs, cards))
	assert.True(t, Hardware(cxi, []string{"cxi0"}))
	assert.False(t, Hardware(with(verbs, func(o *ofi.Offer) { o.Domain = "rxe0" }), cards))
	assert.False(t, Hardware(psm2, nil))
	assert.False(t, Hardware(tcpAt("eth0", "192.0.2.1"), cards))
}

func socketAddress(ip string) []byte {
	b := append(binary.NativeEndian.AppendUint16(nil, 2), 0, 0)
	return append(append(b, netip.MustParseAddr(ip).AsSlice()...), make([]byte, 8)...)
}

func tcpAt(domain, ip string) ofi.Offer {
	return with(verbs, func(o *ofi.Offer) {
		o.Provider, o.Domain, o.Format, o.Source = Fallback, domain, ofi.FormatIPv4, socketAddress(ip)
	})
}

func TestTheDomainFollowsTheHandshake(t *testing.T) {
	offers := []ofi.Offer{tcpAt("eth0", "192.0.2.1"), tcpAt("eth1", "198.51.100.1"), tcpAt("lo", "127.0.0.1")}
	for here, want := range map[string]int{"127.0.0.1": 2, "127.0.0.9": 2, "::1": 2, "198.51.100.1": 1, "203.0.113.1": 0} {
		assert.Equal(t, want, Choose(offers, "", netip.MustParseAddr(here)), here)
	}
	assert.Equal(t, 1, Choose(offers, "eth1", netip.IPv6Loopback()))
	assert.Equal(t, -1, Choose(offers, "eth9", netip.IPv6Loopback()))
}

func TestAnyIPAddressIsBetterThanAGID(t *testing.T) {
	offers := []ofi.Offer{with(verbs, func(o *ofi.Offer) { o.Format = ofi.FormatIB }), tcpAt("rxe0", "192.0.2.1")}
	assert.Equal(t, 1, Choose(offers, "", netip.IPv6Loopback()))
	assert.Equal(t, 0, Choose(offers[:1], "", netip.IPv6Loopback()))
}

func TestAnAddressThatDoesNotGoWithOursIsRefused(t *testing.T) {
	ours := Address{Provider: Fallback, Format: ofi.FormatIPv4, Protocol: 11, Version: 1, Name: socketAddress("127.0.0.1")}
	name, err := ours.Peer(ours.Encode())
	require.NoError(t, err)
	assert.Equal(t, ours.Name, name)
	for why, change := range map[string]func(*Address){
		`provider "efa"`: func(a *Address) { a.Provider = "efa" },
		"protocol 11.2":  func(a *Address) { a.Version = 2 },
		"another kind":   func(a *Address) { a.Name = a.Name[:15] },
		"at 192.0.2.1":   func(a *Address) { a.Name = socketAddress("192.0.2.1") },
		"malformed":      func(a *Address) { a.Name = make([]byte, ofi.MaxAddress+1) },
	} {
		theirs := ours
		change(&theirs)
		_, err := ours.Peer(theirs.Encode())
		assert.ErrorContains(t, err, why)
	}
	_, err = ours.Peer([]byte{9})
	assert.ErrorContains(t, err, "version 9")
	for whole, n := ours.Encode(), 0; n < len(whole); n++ {
		_, err := ours.Peer(whole[:n])
		assert.Error(t, err, "%d bytes", n)
	}
}
