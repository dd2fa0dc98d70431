package address

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// standing says how likely an address is to lead another host to this one.
type standing int

// The standings, best first.
const (
	routeSource    standing = iota // a default route names it as its source
	onDefaultRoute                 // its interface has a default route
	ordinary
	unplugged
	shared // many hosts have the same one
	loopback
)

// sharedDevices are the beginnings of the names that container and virtual
// machine managers give the devices that they number alike on every host.
var sharedDevices = []string{
	"docker", "br-", "podman", "cni", "virbr", "lxcbr", "lxdbr", "incusbr", "vboxnet", "vmnet", "kube-", "nodelocaldns",
}

// route is a default route.
type route struct {
	ipv6   bool
	device int32
	metric uint32
	source netip.Addr
}

// local is one of this host's addresses.
type local struct {
	prefix   netip.Prefix // the address, with the length of its network
	device   string
	standing standing
	metric   uint32 // of its default route
}

// locals lists the addresses that a wildcard listener serves, best first. One on
// 0.0.0.0 has no IPv6; one on [::] has both, and of equals preferIPv6 decides.
func locals(withIPv6, preferIPv6 bool) ([]local, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	routes := defaultRoutes()
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a.metric, b.metric) })
	var list []local
	for _, device := range devices {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			prefix, err := netip.ParsePrefix(addr.String())
			// A link-local IPv6 address needs a zone, which only the dialler knows.
			if ip := prefix.Addr(); err == nil && (ip.Is4() || withIPv6 && !ip.IsLinkLocalUnicast()) {
				list = append(list, judge(prefix, device, routes))
			}
		}
	}
	family := func(l local) int {
		if l.prefix.Addr().Is6() == preferIPv6 {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(list, func(a, b local) int {
		// Between two default routes, the family and the metric count first.
		return cmp.Or(
			cmp.Compare(max(a.standing, onDefaultRoute), max(b.standing, onDefaultRoute)),
			cmp.Compare(family(a), family(b)), cmp.Compare(a.metric, b.metric), cmp.Compare(a.standing, b.standing))
	})
	return list, nil
}

// judge wants routes by ascending metric.
func judge(prefix netip.Prefix, device net.Interface, routes []route) local {
	ip := prefix.Addr()
	l := local{prefix: prefix, device: device.Name, standing: ordinary}
	onLoopback := device.Flags&net.FlagLoopback != 0
	i := slices.IndexFunc(routes, func(r route) bool {
		return r.source == ip || int(r.device) == device.Index && r.ipv6 == ip.Is6()
	})
	switch {
	case ip.IsLoopback():
		l.standing = loopback
	case ip.IsLinkLocalUnicast():
		l.standing = shared
	case i >= 0 && routes[i].source == ip:
		l.standing, l.metric = routeSource, routes[i].metric
	case i >= 0:
		l.standing, l.metric = onDefaultRoute, routes[i].metric
	case onLoopback, // where a balanced service keeps the address of all its hosts
		slices.ContainsFunc(sharedDevices, func(name string) bool { return strings.HasPrefix(device.Name, name) }):
		l.standing = shared
	case device.Flags&net.FlagRunning == 0:
		l.standing = unplugged
	}
	return l
}
