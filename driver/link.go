package driver

import (
	"context"
	"slices"

	"fatlink/driver/cli"
	"fatlink/hostlink"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/plans"
)

// link does a link, whichever way it came in. Its graph grows as it runs, from
// the choice of members to what planLinks adds:
//
//	choose members ─ extract ─ device link × target ─ register ─ host link ─ check
func link(ctx context.Context, env *cli.Env, req *linkRequest) error {
	l, err := readLine(ctx, env, req)
	if err != nil {
		return err
	}
	defer l.close()
	if err := l.openInputs(ctx); err != nil {
		return err
	}
	if l.needsOnlyLinker() {
		return l.becomeLinker(ctx)
	}
	l.readyLinker(ctx)
	if err := l.run(ctx, l.chooseMembers(l.planLinks)); err != nil {
		l.host.RemoveOutput()
		return err
	}
	return nil
}

// maxRounds bounds the redoing of a link. The second round uses the linker's own
// list of members, so a third is needed only if registration changes that list.
const maxRounds = 3

// planLinks adds all that follows from the choice of members.
func (l *linking) planLinks(ctx context.Context, job *plans.Job, set *linkset.Set) error {
	if l.rounds++; l.rounds > maxRounds {
		return diag.Errorf(l.req.linker, "takes other archive members each time that it runs").
			WithFix("define each symbol in only one of the static libraries")
	}
	if l.env.Explain || l.env.Plan != "" {
		hostlink.Explain(job, set)
	}
	images, actions, err := l.planImages(ctx, set)
	if err != nil {
		return err
	}
	last, err := l.planOutput(ctx, job, set, images)
	if err != nil {
		return err
	}
	job.Add(slices.Concat(actions, last)...)
	return nil
}

// planOutput plans the registration, the host link and its check.
func (l *linking) planOutput(ctx context.Context, job *plans.Job, set *linkset.Set, images []hostlink.Images) ([]*plans.Action, error) {
	if l.req.emitFatbinOnly {
		return l.planFatbinOnly(images)
	}
	return l.host.Plan(ctx, job, set, images, l.planLinks)
}
