package address

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxHostName is the limit of the domain name system.
	maxHostName = 253
	// lookupPatience is how long one host name among the networks may take.
	lookupPatience = 2 * time.Second
)

// Reach says how other hosts get to this one. The zero Reach leaves that to the
// routing table.
type Reach struct {
	// Advertise, which SplitAdvertised accepts, overrules the rest.
	Advertise string
	// Networks, which IsNetwork accepts, are best first.
	Networks []string
	// Pscom reads Networks as pscom does: a name may be that of a host in the
	// network, and it is no error if this host is in none.
	Pscom bool
}

// Reported returns what peers should dial to get to bound, the socket that a
// listens on. It is never a host name, which two hosts may share, unless it is
// advertised. The warning, if any, says why it may not work.
func (a Address) Reported(bound net.Addr, reach Reach) (addr, warning string, err error) {
	tcp, ok := bound.(*net.TCPAddr)
	if !ok || a.plugin != "" || tcp.IP.IsLoopback() {
		return Format(bound), "", nil
	}
	port := strconv.Itoa(tcp.Port)
	if reach.Advertise != "" {
		host, given, _ := SplitAdvertised(reach.Advertise)
		return net.JoinHostPort(host, cmp.Or(given, port)), "", nil
	}
	if !tcp.IP.IsUnspecified() {
		return Format(bound), "", nil
	}
	list, err := locals(tcp.IP.To4() == nil, strings.Contains(a.Host(), ":"))
	if err == nil && len(list) == 0 {
		err = errors.New("no interface is up")
	}
	if err != nil {
		return "", "", fmt.Errorf("find this host's address: %w: set SPINDLE_ADVERTISE", err)
	}
	best, warning, err := reach.pick(list)
	if err != nil {
		return "", "", err
	}
	return net.JoinHostPort(best.prefix.Addr().String(), port), warning, nil
}

// pick chooses from list, which is best first and not empty.
func (r Reach) pick(list []local) (best local, warning string, err error) {
	for _, network := range r.Networks {
		if i := r.findIn(network, list); i >= 0 {
			return list[i], "", nil
		}
	}
	switch best = list[0]; {
	case len(r.Networks) > 0:
		var have []string
		for _, l := range list {
			have = append(have, fmt.Sprintf("%v on %q", l.prefix, l.device))
		}
		missing := fmt.Sprintf("no address in %q (it has %s)", strings.Join(r.Networks, ","), strings.Join(have, ", "))
		if !r.Pscom {
			return local{}, "", fmt.Errorf("the listener has %s: change SPINDLE_NETWORK", missing)
		}
		warning = "PSP_NETWORK is ignored: the listener has " + missing
	case best.standing >= shared:
		warning = "the listener has only an address that other hosts may have too: set SPINDLE_NETWORK or SPINDLE_ADVERTISE"
	}
	return best, warning, nil
}

// findIn returns the index of the first of list that is in network, or -1.
func (r Reach) findIn(network string, list []local) int {
	if prefix, err := netip.ParsePrefix(network); err == nil {
		return slices.IndexFunc(list, func(l local) bool { return prefix.Contains(l.prefix.Addr()) })
	}
	if ip, err := netip.ParseAddr(network); err == nil {
		return findBeside(ip, list)
	}
	if i := slices.IndexFunc(list, func(l local) bool { return l.device == network }); i >= 0 || !r.Pscom {
		return i
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupPatience)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", network) // an unknown name matches nothing
	for _, ip := range ips {
		// A host's own name often leads to loopback as well.
		if i := findBeside(ip, list); i >= 0 && !ip.IsLoopback() {
			return i
		}
	}
	return -1
}

// findBeside finds ip itself, else an address whose network holds it.
func findBeside(ip netip.Addr, list []local) int {
	ip = ip.Unmap()
	if i := slices.IndexFunc(list, func(l local) bool { return l.prefix.Addr() == ip }); i >= 0 {
		return i
	}
	return slices.IndexFunc(list, func(l local) bool { return l.prefix.Contains(ip) })
}

// IsNetwork reports whether s has the form of a network in CIDR notation, an
// address, or the name of an interface or host.
func IsNetwork(s string) bool {
	if strings.Contains(s, "/") {
		_, err := netip.ParsePrefix(s)
		return err == nil
	}
	if _, err := netip.ParseAddr(s); err == nil {
		return printable(s)
	}
	return printable(s) && !strings.ContainsAny(s, " ,") && !numeric(s)
}

// SplitAdvertised splits host or host:port, and reports whether a peer could
// dial it. Without a port, port is empty.
func SplitAdvertised(s string) (host, port string, ok bool) {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = s, ""
		if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
			host = s[1 : len(s)-1]
		}
	} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", "", false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return host, port, !ip.Unmap().IsUnspecified() && printable(host)
	}
	return host, port, isHostName(host)
}

func isHostName(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return len(s) <= maxHostName && strings.Trim(s, letters) == "" && !numeric(s)
}

// numeric tells a mistyped IPv4 address, or nothing at all, from a name.
func numeric(s string) bool { return strings.Trim(s, "0123456789.") == "" }
