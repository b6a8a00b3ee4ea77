// Package parallel spreads numbered jobs over the processor's cores.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"msd/internal/guard"
)

// For runs job(0), ..., job(n-1) on all cores, and stops early on an error or on
// cancellation. For results that do not depend on the number of cores, give each
// job its own output and combine those in order.
func For(ctx context.Context, n int, job func(k int) error) error {
	var next atomic.Int64
	work := func() (err error) {
		defer guard.Recover(&err)
		for {
			k := int(next.Add(1)) - 1
			if k >= n {
				return nil
			}
			err = ctx.Err()
			if err == nil {
				err = job(k)
			}
			if err != nil {
				next.Store(int64(n))
				return err
			}
		}
	}
	var others errgroup.Group
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	err := work()
	if theirs := others.Wait(); err == nil {
		return theirs
	}
	return err
}
