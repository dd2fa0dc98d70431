package job

import (
	"context"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// starter is one way in which a process may have been started. Join calls
// identify, opens the node and listens, then calls assemble. The contexts end
// with Join.
type starter interface {
	// identify says who this process is.
	identify(ctx context.Context) (identity, error)
	// assemble makes the groups. The node listens at me.Addr, and parent is nil
	// unless another job spawned this one.
	assemble(ctx context.Context, node *spindle.Node, me spindle.Contact) (world, parent *group.Group, err error)
	// leave is called once, after the node has closed, whether or not identify
	// and assemble succeeded; joined says that both did.
	leave(joined bool) error
}

// identity is what must be known before the node opens.
type identity struct {
	name Name
	// key is a secret that the launcher made for the job, if it made one.
	key string
	// scope tells the job from others with the same key of the user's. It is no secret.
	scope string
	// listen is the address to listen at. Empty means one that only this host
	// can reach.
	listen string
}
