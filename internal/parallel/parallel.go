// Package parallel spreads a loop of small, independent steps over the cores.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// batch is how many steps a worker claims at once. A shorter loop is not worth a thread.
const batch = 16

// Each calls step for 0 to n-1, and returns the error of the lowest index that failed.
func Each(ctx context.Context, n int, step func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() error {
		for ctx.Err() == nil {
			start := int(next.Add(batch)) - batch
			if start >= n {
				break
			}
			for i := start; i < min(start+batch, n); i++ {
				errs[i] = step(i)
			}
		}
		return ctx.Err()
	}
	var helpers errgroup.Group
	for range min(runtime.GOMAXPROCS(0)-1, n/batch) {
		helpers.Go(work)
	}
	_ = work() // it fails only as the context does, which is checked below
	_ = helpers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
