package job

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// rooted starts a job whose ranks know beforehand where rank 0 will listen.
type rooted struct {
	identity
	size int
	root string
}

// newRooted works out where the rank listens. oneHost says that the launcher has
// put all ranks on this host, so that the network is not needed, whatever root is.
func newRooted(who identity, size int, root string, oneHost bool) (starter, error) {
	r := &rooted{identity: who, size: size, root: root}
	if size == 1 {
		r.key = newKey()
		return r, nil
	}
	if root == "" {
		return nil, fmt.Errorf("%s is not set: give all %d ranks the address where rank 0 is to listen, as host:port", rootVariable, size)
	}
	// All use one kind of socket: two ranks that dial each other over different kinds
	// cannot tell that both dials are of one peer.
	var rootListens, othersListen string
	switch {
	case strings.HasPrefix(root, "unix:@"):
		rootListens = root
	case strings.HasPrefix(root, "unix:"):
		// Containers that share the folder may share nothing else.
		rootListens, othersListen = root, root+"."+FormatRank(who.name.Rank)
	default:
		host, port, err := net.SplitHostPort(root)
		if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number == 0 || number > 65535 {
			return nil, fmt.Errorf("%s=%.300q: want host:port with a port from 1 to 65535, unix:/path or unix:@name: %w", rootVariable, root, spindle.ErrBadAddress)
		}
		if ip, _ := netip.ParseAddr(host); ip.IsLoopback() {
			rootListens, othersListen = root, net.JoinHostPort(host, "0")
		} else if oneHost || strings.EqualFold(host, "localhost") {
			r.root = net.JoinHostPort("127.0.0.1", port)
			rootListens, othersListen = r.root, "127.0.0.1:0"
		} else {
			// The name may be a service's, or not resolve until the pod is ready.
			rootListens, othersListen = ":"+port, networkAddress
		}
	}
	if r.listen = othersListen; who.name.Rank == 0 {
		r.listen = rootListens
	}
	return r, nil
}

func (r *rooted) identify(context.Context) (identity, error) { return r.identity, nil }

func (r *rooted) assemble(ctx context.Context, node *spindle.Node, me spindle.Contact) (world, parent *group.Group, err error) {
	if r.name.Rank == 0 && r.size > 1 {
		me.Addr = r.root // every rank has reached that one
	}
	world, err = meet(ctx, node, r.name, r.size, r.root, me.Addr)
	return world, nil, err
}

func (*rooted) leave(bool) error { return nil }
