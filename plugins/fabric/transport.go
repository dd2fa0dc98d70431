package fabric

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
	"github.com/spindle-go/spindle/plugins/fabric/internal/plan"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/internal/native"
)

// defaults are for the variables that only the libraries read, unless the user has
// set them.
var defaults = map[string]string{
	// A cache of registrations needs hooks in mmap and free.
	"FI_MR_CACHE_MONITOR": "disabled", "FI_MR_CACHE_MAX_COUNT": "0",
	// With CMA the peer of a read writes into our memory, even after we have closed.
	"FI_SHM_DISABLE_CMA": "1",
	// A connection takes several of these intervals, in microseconds.
	"FI_OFI_RXM_CM_PROGRESS_INTERVAL": "1000",
	// An endpoint touches thousands of these at once: 85 MB with the defaults over tcp.
	"FI_OFI_RXM_BUFFER_SIZE": strconv.Itoa(plan.RxMBuffer), "FI_OFI_RXM_MSG_RX_SIZE": strconv.Itoa(plan.RxMReceives),
	"FI_OFI_RXM_EAGER_LIMIT": strconv.Itoa(plan.RxMEager),
	// An endpoint has one peer. For the default number, ofi_rxm asks for a longer
	// completion queue than some devices have.
	"FI_UNIVERSE_SIZE": "16",
	// The name servers listen on every interface.
	"FI_PSM_NAME_SERVER": "0", "FI_PSM2_NAME_SERVER": "0", "FI_PSM3_NAME_SERVER": "0",
	"IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1", "IPATH_NO_CPUAFFINITY": "1", "HFI_NO_CPUAFFINITY": "1",
}

var (
	setDefaults = sync.OnceFunc(func() {
		for name, value := range defaults {
			native.SetDefault(name, value)
		}
	})
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

type transport struct {
	log                    zerolog.Logger
	provider, domain, path string // as the user has set them
	cards                  []string
	chosen                 bool

	once sync.Once // orders the reads of the rest
	err  error
	// near serves peers on this host, and far the others. They may be the same.
	near, far *ofi.List
	hardware  bool
}

func (t *transport) prepare() error {
	t.once.Do(func() { t.err = t.survey() })
	return t.err
}

// survey loads the library and finds the offers.
func (t *transport) survey() error {
	setDefaults()
	library, err := ofi.Load(cmp.Or(t.path, defaultLibrary))
	if err != nil {
		return fmt.Errorf("%w: %s", err, advice)
	}
	if t.provider == "" && len(t.cards) != 0 {
		for _, provider := range plan.HardwareProviders {
			if list, err := t.query(library, provider); err == nil && t.reachesHardware(list) {
				t.far = list
				break
			} else if err == nil {
				list.Close()
			}
		}
	}
	if t.far == nil && t.provider == "" && t.domain != "" {
		t.far, _ = t.query(library, "verbs;ofi_rxm") // the domain may be an emulated card
	}
	if t.far == nil {
		if t.far, err = t.query(library, cmp.Or(t.provider, plan.Fallback)); err != nil {
			return err
		}
	}
	t.near, t.hardware = t.far, t.reachesHardware(t.far)
	if t.hardware && t.provider == "" && t.domain == "" {
		if list, err := t.query(library, plan.Fallback); err == nil {
			t.near = list
		}
	}
	return nil
}

func (t *transport) reachesHardware(list *ofi.List) bool {
	return slices.ContainsFunc(list.Offers, func(o ofi.Offer) bool {
		return (t.domain == "" || o.Domain == t.domain) && plan.Hardware(o, t.cards)
	})
}

// query returns the provider's best list that has an offer for us.
func (t *transport) query(library *ofi.Library, provider string) (*ofi.List, error) {
	why := fmt.Errorf("libfabric has no provider %q with reliable datagram endpoints on this host: set SPINDLE_FABRIC_PROVIDER to one that fi_info -t FI_EP_RDM lists", provider)
	for _, hints := range plan.Hints(provider) {
		list, err := library.Query(hints)
		if err != nil {
			return nil, fmt.Errorf("provider %q: %w", provider, err)
		}
		if plan.Choose(list.Offers, t.domain, loopback) >= 0 {
			return list, nil
		}
		var domains []string
		for _, o := range list.Offers {
			domains = append(domains, o.Domain)
		}
		if i := slices.Index(domains, t.domain); i >= 0 || t.domain == "" && len(domains) != 0 {
			_, err := plan.New(list.Offers[max(i, 0)])
			why = fmt.Errorf("provider %q cannot be used: %w", provider, err)
		} else if len(domains) != 0 {
			slices.Sort(domains)
			why = fmt.Errorf("provider %q has no domain %q: set SPINDLE_FABRIC_DOMAIN to one of %q", provider, t.domain, slices.Compact(domains))
		}
		list.Close()
	}
	return nil, why
}

// hasHardware needs no survey: Open has made one if there is a card.
func (t *transport) hasHardware() bool { return len(t.cards) != 0 && t.hardware }

func (t *transport) Priority() int {
	if t.hasHardware() {
		return hardwarePriority
	}
	return softwarePriority
}

func (t *transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	if err := bridge.Admit(s, "fabric", t.chosen, t.hasHardware()); err != nil {
		return nil, err
	}
	if err := t.prepare(); err != nil {
		return nil, err
	}
	here, list := loopback, t.far
	if bridge.Local(s) {
		list = t.near
	} else if a, ok := s.TakeSocket().LocalAddr().(*net.TCPAddr); ok {
		here = a.AddrPort().Addr().Unmap()
	}
	index := plan.Choose(list.Offers, t.domain, here)
	offer := list.Offers[index]
	e, err := newEndpoint(list, index)
	if err != nil {
		return nil, fmt.Errorf("provider %q, domain %q: %w", offer.Provider, offer.Domain, err)
	}
	t.log.Debug().Str("provider", offer.Provider).Str("domain", offer.Domain).Bool("rma", e.plan.Operations != 0).Msg("opened an endpoint")
	return bridge.Connect(ctx, s, e)
}

func (t *transport) Close() error {
	if t.near != nil {
		t.near.Close()
		t.far.Close()
	}
	return nil
}
