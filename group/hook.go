package group

import (
	"errors"
	"slices"

	"github.com/spindle-go/spindle"
)

// Hook is a [spindle.Hook] on a group's point-to-point messages. Its events give the peer's Rank.
type Hook struct {
	*spindle.Hook
	g         *Group
	propagate bool // under mesh.mu
}

// Hook registers f for one kind of event in the group. The hook starts inactive.
func (g *Group) Hook(kind spindle.HookKind, f func(spindle.HookEvent)) (*Hook, error) {
	inner, err := g.Node().HookSpace(g.direct, kind, f)
	if err != nil {
		return nil, g.failed("Hook", err)
	}
	return &Hook{Hook: inner, g: g}, nil
}

// Group is the group that the hook was registered on.
func (h *Hook) Group() *Group { return h.g }

// Propagate says whether the hook also watches the groups that Dup, Split and Shrink make from
// now on, of its group and of those that it has passed on to. At first it does not.
func (h *Hook) Propagate(on bool) error {
	if _, err := h.Callback(); err != nil && !errors.Is(err, spindle.ErrHookActive) {
		return h.g.failed("Propagate", err)
	}
	h.g.mesh.mu.Lock()
	defer h.g.mesh.mu.Unlock()
	if h.propagate = on; on && !slices.Contains(h.g.hooks, h) {
		h.g.hooks = append(h.g.hooks, h)
	}
	return nil
}

// bequeath passes hooks on to a group that has just been made of g.
func (g *Group) bequeath(child *Group) *Group {
	m := g.mesh
	m.mu.Lock()
	heirlooms := slices.DeleteFunc(slices.Clone(g.hooks), func(h *Hook) bool { return !h.propagate })
	m.mu.Unlock()
	heirlooms = slices.DeleteFunc(heirlooms, func(h *Hook) bool { return h.Include(child.direct) != nil })
	m.mu.Lock()
	defer m.mu.Unlock()
	child.hooks = heirlooms
	return child
}

// Emit is [spindle.Node.Emit] in the group.
func (g *Group) Emit(tag spindle.Tag, text string) { g.direct.Emit(tag, text) }
