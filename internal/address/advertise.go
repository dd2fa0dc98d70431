package address

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// maxHostName is the limit of the domain name system.
const maxHostName = 253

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
