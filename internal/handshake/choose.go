package handshake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/internal/errs"
)

// choose tries the plugins that both sides can use, in the dialler's order.
// Each side works out the same list from the two hellos.
func (s *stream) choose(ctx context.Context, local Local, peer Hello) (Result, error) {
	order, other := local.hello().usable(), peer.usable()
	if !s.dialer {
		order, other = other, order
	}
	failures := map[string]string{}
	for _, name := range order {
		if !slices.Contains(other, name) {
			continue
		}
		rank := slices.IndexFunc(local.Plugins, func(p Plugin) bool { return p.Name == name })
		attempt := &session{stream: s, plugin: name, peer: peer.Name}
		link, connectErr := local.Plugins[rank].Connect(ctx, attempt)
		// A plugin that gave up because time ran out is no reason to try the next.
		ours, theirs, err := verdict{}, verdict{}, ctx.Err()
		if err == nil {
			ours, theirs, err = attempt.settle(connectErr)
		}
		if err == nil && connectErr == nil && theirs.Error == "" {
			return Result{
				Peer: peer, Plugin: name, Link: link, TookSocket: attempt.tookSocket.Load(),
				PassedOver: passedOver(local.Plugins[:rank], peer, failures),
			}, nil
		}
		if connectErr == nil {
			_ = link.Close() // it carried nothing
		}
		if err != nil {
			return Result{}, err
		}
		failures[name] = failure(ours, theirs)
	}
	return Result{}, noPlugin(local, peer, failures)
}

// failure blames the side that gave up first, or both.
func failure(ours, theirs verdict) string {
	here := "failed here: " + ours.Error
	there := fmt.Sprintf("failed at the peer: %q", clip(theirs.Error))
	switch {
	case ours.Error == "" || ours.Follows:
		return there
	case theirs.Error == "" || theirs.Follows || theirs.Error == ours.Error:
		return here
	default:
		return here + "; " + there
	}
}

func passedOver(better []Plugin, peer Hello, failures map[string]string) []PassedOver {
	var list []PassedOver
	for _, p := range better {
		theirs, known := peer.offer(p.Name)
		var reason string
		switch {
		case p.Barred:
			reason = "not allowed here"
		case p.Unusable != "":
			reason = "unusable here: " + p.Unusable
		case !known:
			reason = "unknown to the peer"
		case theirs.Barred:
			reason = "not allowed at the peer"
		case theirs.Unusable != "":
			reason = fmt.Sprintf("unusable at the peer: %q", clip(theirs.Unusable))
		default:
			reason = cmp.Or(failures[p.Name], "the dialler prefers another")
		}
		list = append(list, PassedOver{Plugin: p.Name, Reason: reason})
	}
	return list
}

func noPlugin(local Local, peer Hello, failures map[string]string) error {
	// With nothing tried, the two lists say all but why a plugin is unusable.
	var reasons []string
	for i, p := range passedOver(local.Plugins, peer, failures) {
		theirs, _ := peer.offer(p.Plugin)
		if len(failures) > 0 || local.Plugins[i].Unusable != "" || theirs.Unusable != "" {
			reasons = append(reasons, p.Plugin+": "+p.Reason)
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("no plugin could connect (%s): allow another in SPINDLE_PLUGINS", strings.Join(reasons, "; "))
	}
	names := func(h Hello) string { return cmp.Or(strings.Join(h.usable(), ", "), "none") }
	advice := "allow one in SPINDLE_PLUGINS"
	if reasons != nil {
		advice = "mend one that is unusable, or allow another in SPINDLE_PLUGINS"
	}
	reasons = slices.Insert(reasons, 0, "ours: "+names(local.hello()), "theirs: "+names(peer))
	return fmt.Errorf("%w (%s): %s", errs.ErrNoPlugin, strings.Join(reasons, "; "), advice)
}
