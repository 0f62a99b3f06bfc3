package hostlink

import (
	"context"
	"debug/elf"
	"slices"

	"fatlink/hostlink/attributes"
	"fatlink/hostlink/bounds"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
	"fatlink/plans"
)

// hasSteps reports whether the link needs more than its linker does, with or
// without device code.
func (l *Link) hasSteps() bool {
	return bounds.HasCHERI(l.Resolved.Machine.Machine) || l.Line.Has(boundsOption) // AArch64 is among those machines
}

// steps is one link with the steps for Arm and CHERI around it:
//
//	merge attributes ─ link ─ correct the output ─ measure bounds ─ link again ...
type steps struct {
	*Link
	job *plans.Job

	registers bool // the invocation has registration objects
	options   attributes.Options
	format    *bounds.Format // nil unless the line names one

	set      *linkset.Set
	code     bounds.Code
	objects  []*linkset.Taken // those that plan numbers
	plan     *attributes.Plan // nil on other machines than AArch64
	links    int
	last     attempt
	findings attributes.Diagnostics // about last
}

func (l *Link) newSteps(job *plans.Job, inv *Invocation, set *linkset.Set) *steps {
	return &steps{Link: l, job: job, set: set, registers: len(inv.front) > 0, last: attempt{inv: inv}}
}

// foreseeSteps returns, for a dry run, the first link that runWithSteps would make
// and notes on the steps around it.
func (l *Link) foreseeSteps(ctx context.Context, job *plans.Job, inv *Invocation, set *linkset.Set) (*Invocation, []string, error) {
	if !job.DryRun() || !l.hasSteps() {
		return inv, nil, nil
	}
	s, known := l.newSteps(job, inv, set), len(inv.notes)
	inv = inv.clone()
	err := s.takeOptions(inv)
	if err == nil {
		inv, err = s.prepare(ctx, inv)
	}
	err = s.report(err)
	if job.Show(s.last.output); err != nil {
		return nil, nil, err
	}
	notes := slices.Clone(inv.notes[known:])
	if s.plan != nil {
		notes = append(notes, "afterwards, the output is given the merged build attributes")
	}
	if s.needsBounds() {
		notes = append(notes, "afterwards, it is linked again until its capability bounds are precise")
	}
	return inv, notes, nil
}

// runWithSteps runs the linker on the objects of set, with those steps around it.
func (l *Link) runWithSteps(ctx context.Context, job *plans.Job, inv *Invocation, set *linkset.Set) attempt {
	if !l.hasSteps() {
		return inv.run(ctx, job)
	}
	s := l.newSteps(job, inv, set)
	s.last.err = s.report(s.run(ctx, inv.clone()))
	s.last.inv.reports = inv.reports // the caller need not read a report that it did not ask for
	return s.last
}

func (s *steps) run(ctx context.Context, inv *Invocation) error {
	if err := s.takeOptions(inv); err != nil {
		return err
	}
	if s.Line.IsQuery() {
		return s.link(ctx, inv)
	}
	// Any member can change the merge, so the linker's own list is needed.
	inv.reports = inv.reports || s.early != nil || slices.ContainsFunc(s.Resolved.Inputs, func(in linkset.Input) bool { return in.Archive != nil })
	prepared, err := s.linkKnownMembers(ctx, inv)
	if err != nil {
		return err
	}
	if err := s.finishAttributes(); err != nil {
		return err
	}
	return s.refineBounds(ctx, prepared)
}

// linkKnownMembers links with the attributes of the members that the linker takes,
// and returns the invocation that did so.
func (s *steps) linkKnownMembers(ctx context.Context, base *Invocation) (inv *Invocation, err error) {
	inv = base
	if len(s.skimmed) == 0 { // or else the prediction is worth nothing
		if inv, err = s.prepare(ctx, base); err != nil {
			return nil, err
		}
	}
	if err := s.link(ctx, inv); err != nil {
		return nil, err
	}
	predicted := s.set
	if report, ok := s.last.report(); ok {
		if s.set, err = s.Check(ctx, report, predicted); err != nil {
			return nil, err
		}
	}
	if s.set == predicted && len(s.skimmed) == 0 {
		return inv, nil
	}
	corrected, err := s.prepare(ctx, base)
	if err != nil || corrected == inv {
		return inv, err
	}
	return corrected, s.link(ctx, corrected)
}

func (s *steps) link(ctx context.Context, inv *Invocation) error {
	if s.links++; s.links > 1 {
		if err := s.checkRereadable(); err != nil {
			return err
		}
	}
	s.last = inv.run(ctx, s.job)
	return s.last.err
}

// checkRereadable fails if the line names a pipe, which the first link has drained.
// The next would take it for an empty file, or wait for ever.
func (s *steps) checkRereadable() error {
	for _, item := range s.Line.Items {
		if !slices.Contains([]string{"output", "Map", "why-extract", "dependency-file"}, item.Name) && span.IsPipe(item.Value) {
			return pipeFault(item.Value)
		}
	}
	return nil
}

func pipeFault(path string) error {
	return diag.Errorf(path, "is a pipe, but this link has to read it again").WithFix("save its contents in a file")
}

// prepare reads what the taken objects say about themselves, and merges it. It
// returns base itself if they ask for no change to it.
func (s *steps) prepare(ctx context.Context, base *Invocation) (*Invocation, error) {
	machine := s.Resolved.Machine
	codes := make([]bounds.Code, len(s.set.Taken))
	inputs := make([]attributes.Input, len(s.set.Taken))
	compiledLater := s.compiledLater()
	err := parallel.Each(ctx, len(inputs), func(i int) (err error) {
		object := s.set.Taken[i]
		if object.ELF == nil || object.ELF.Type != elf.ET_REL || !object.ELF.SameMachine(machine) {
			return nil
		}
		if codes[i], err = bounds.CodeOf(object.ELF); err != nil || machine.Machine != elf.EM_AARCH64 || compiledLater(object) {
			return err
		}
		inputs[i].Name = object.Name()
		inputs[i].Marks, err = attributes.ReadMarks(object.ELF)
		return err
	})
	for _, code := range codes {
		s.code |= code
	}
	if err != nil || machine.Machine != elf.EM_AARCH64 {
		return base, err
	}
	if err := s.mergeAttributes(inputs, slices.ContainsFunc(s.set.Taken, compiledLater)); err != nil || s.plan.AsksNothing() {
		return base, err
	}
	return s.applyAttributes(ctx, base.clone())
}
