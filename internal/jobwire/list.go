package jobwire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// List describes this user's launches, by family. With an error it still returns
// those that answered before ctx ended.
func List(ctx context.Context) ([]Launch, error) {
	families, err := claimedFamilies()
	if err != nil {
		return nil, err
	}
	launches, errs := make([]Launch, len(families)), make([]error, len(families))
	var asking sync.WaitGroup
	for i, family := range families {
		asking.Go(func() {
			switch reply, err := Call(ctx, Address(family), Request{Op: Describe}); {
			case err == nil:
				launches[i] = *reply.Launch
			case !errors.Is(err, ErrGone):
				errs[i] = fmt.Errorf("the launcher of family %d: %w", family, err)
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(launches, func(l Launch) bool { return len(l.Jobs) == 0 }), errors.Join(errs...)
}
