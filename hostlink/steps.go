package hostlink

import (
	"context"

	"fatlink/internal/linkset"
	"fatlink/plans"
)

// hasSteps reports whether the link needs more than its linker does, with or
// without device code.
func (l *Link) hasSteps() bool { return false }

// runWithSteps runs the linker on the objects of set, with those steps around it.
func (l *Link) runWithSteps(ctx context.Context, job *plans.Job, inv *Invocation, _ *linkset.Set) attempt {
	return inv.run(ctx, job)
}
