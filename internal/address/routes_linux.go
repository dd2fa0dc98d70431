package address

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// defaultRoutes lists those of the main table. It sends no packet. A table that
// cannot be read has none.
func defaultRoutes() (routes []route) {
	// x/sys has no netlink dump.
	dump, err := syscall.NetlinkRIB(unix.RTM_GETROUTE, unix.AF_UNSPEC)
	if err != nil {
		return nil
	}
	messages, err := syscall.ParseNetlinkMessage(dump)
	if err != nil {
		return nil
	}
	for _, m := range messages {
		var head unix.RtMsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &head); err != nil || m.Header.Type != unix.RTM_NEWROUTE {
			continue
		}
		if head.Dst_len != 0 || head.Table != unix.RT_TABLE_MAIN || head.Type != unix.RTN_UNICAST {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			continue
		}
		r := route{ipv6: head.Family == unix.AF_INET6}
		for _, a := range attributes {
			r.set(a)
		}
		routes = append(routes, r)
	}
	return routes
}

// set ignores an attribute that is too short, as it does an unknown one.
func (r *route) set(a syscall.NetlinkRouteAttr) {
	switch a.Attr.Type {
	case unix.RTA_OIF:
		_, _ = binary.Decode(a.Value, binary.NativeEndian, &r.device)
	case unix.RTA_PRIORITY:
		_, _ = binary.Decode(a.Value, binary.NativeEndian, &r.metric)
	case unix.RTA_PREFSRC:
		r.source, _ = netip.AddrFromSlice(a.Value)
	case unix.RTA_MULTIPATH:
		var first unix.RtNexthop
		_, _ = binary.Decode(a.Value, binary.NativeEndian, &first)
		r.device = first.Ifindex
	}
}
