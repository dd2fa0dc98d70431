package job

import (
	"context"
	"crypto/rand"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// alone starts a job of one.
type alone struct{}

func (alone) identify(context.Context) (identity, error) {
	return identity{name: Name{Job: firstJobOf(rand.Text())}, key: newKey()}, nil
}

func (alone) assemble(ctx context.Context, node *spindle.Node, me spindle.Contact) (world, parent *group.Group, err error) {
	world, err = groupOfOne(ctx, node, me, "world")
	return world, nil, err
}

func (alone) leave(bool) error { return nil }
