package hostlink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"fatlink/hostlink/linker"
	"fatlink/hostlink/members"
	"fatlink/hostlink/resolve"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
	"fatlink/plans"
)

// final is the link that writes the user's output.
type final struct {
	*Link
	set   *linkset.Set
	inv   *Invocation
	stub  *runtimeStub // nil if the linker reads the real runtime
	parts *registration
	redo  Then

	actual *linkset.Set // the linker's own, if it differs in the fat objects
}

// Plan returns the actions that register the images, link, and check the link.
// If the linker takes other fat members than those of set, the check hands its
// list to redo.
func (l *Link) Plan(ctx context.Context, job *plans.Job, set *linkset.Set, images []Images, redo Then) ([]*plans.Action, error) {
	f := &final{Link: l, set: set, inv: l.newInvocation(), redo: redo}
	f.inv.reports = l.mayOffload
	if err := f.inv.substitute(ctx, l.hostEntries(), "a copy that holds only the host's code"); err != nil {
		return nil, err
	}
	var before []*plans.Action
	if len(images) > 0 {
		var err error
		if before, err = f.planOffloading(images); err != nil {
			return nil, err
		}
	}
	first, notes, err := l.foreseeSteps(ctx, job, f.stub.apply(f.inv), set)
	if err != nil {
		return nil, err
	}
	command, _, err := first.command()
	if err != nil {
		return nil, err
	}
	link := &plans.Action{Name: "host link", After: before, Notes: notes, Command: command, Run: f.link}
	return append(before, link, &plans.Action{Name: "check", After: []*plans.Action{link}, Run: f.check}), nil
}

// hostEntries are what the linker has to read in place of bundles. One member
// stands for its archive, whose other members are unbundled as it is copied.
func (l *Link) hostEntries() map[*linkset.Object]span.List {
	entries := map[*linkset.Object]span.List{}
	for _, input := range l.Resolved.Inputs {
		if bundle := input.Bundle(); bundle != nil {
			entries[bundle] = span.List{bundle.Data}
		}
	}
	return entries
}

func (f *final) planOffloading(images []Images) (actions []*plans.Action, err error) {
	for _, library := range f.Resolved.Supplied {
		if err := f.supply(library); err != nil {
			return nil, err
		}
	}
	f.keepDeviceLibraries(images)
	if f.parts, err = f.planRegistration(f.inv, f.set, images); err != nil {
		return nil, err
	}
	if f.stub, err = f.planRuntimeStub(f.set); f.stub != nil {
		actions = append(actions, f.stub.action)
	}
	return append(actions, f.parts.actions...), err
}

// supply hands the linker a library that it would not find. A script cannot be
// given the path, so its -l is led there by a link in a folder of our own.
func (f *final) supply(library resolve.Supplied) error {
	if library.Sought == "" {
		f.inv.replaceItem(library.Item, library.Why, library.Path)
		return nil
	}
	dir, err := f.Dir.Sub("supplied")
	if err != nil {
		return err
	}
	target, err := filepath.Abs(library.Path)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, filepath.Base(library.Sought))
	f.inv.original[path] = library.Path
	f.inv.appendArgs("a script names -l"+library.Name, "-L"+dir)
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// keepDeviceLibraries makes the program load the --as-needed libraries that its
// CPU image needs. The image is loaded from a temporary file, so an $ORIGIN in
// its own run path leads nowhere.
func (f *final) keepDeviceLibraries(all []Images) {
	if !strings.Contains(strings.Join(f.Line.Values("rpath"), ":"), "ORIGIN") {
		return
	}
	for _, images := range all {
		for _, library := range images.Libraries {
			if !slices.ContainsFunc(f.Resolved.Inputs, func(in linkset.Input) bool { return in.Shared == library && (!in.AsNeeded || !in.Direct) }) {
				f.inv.appendArgs("device code needs it", slices.Concat([]string{"--push-state", "--no-as-needed"}, library.Spelling(), []string{"--pop-state"})...)
			}
		}
	}
}

func (f *final) link(ctx context.Context, job *plans.Job) error {
	var removal sync.WaitGroup
	defer removal.Wait()
	if f.parts != nil {
		removal.Go(f.parts.removeScratch)
	}
	a, actual, err := f.attempt(ctx, job, f.stub.apply(f.inv))
	// Only a link that went just as expected may rest on the stub. Any complaint,
	// in particular, is the real runtime's to provoke.
	if err == nil && f.stub.inUse() && f.sameFat(actual) && (isRefusal(a.err) || !f.stub.suits(actual)) {
		a, actual, err = f.attempt(ctx, job, f.inv)
	}
	switch {
	case err != nil:
		return err
	case !f.sameFat(actual):
		f.actual = actual
		return nil
	}
	if f.parts != nil {
		for _, library := range f.Resolved.Supplied {
			fmt.Fprintf(job.Stderr(), "fatlink: note: the linker would not find -l%s; using %s, which %s\n",
				library.Name, library.Path, library.Why)
		}
	}
	if err := a.publish(ctx, job); a.err != nil || err != nil {
		return errors.Join(a.err, err, f.blameMarks(a.err), f.Resolved.Unchanged())
	}
	return f.parts.finish(ctx, f.Line.Output())
}

// attempt runs the linker, and returns the members that it took as far as is known.
func (f *final) attempt(ctx context.Context, job *plans.Job, inv *Invocation) (attempt, *linkset.Set, error) {
	a := f.runWithSteps(ctx, job, inv, f.set)
	if members.HasCrashed(a.err) && inv.reports && f.Linker.Flavor == linker.Mold {
		inv = inv.clone()
		inv.reports = false
		a = f.runWithSteps(ctx, job, inv, f.set)
	}
	report, ok := a.report()
	if !ok || a.err != nil && !isRefusal(a.err) {
		return a, f.set, nil
	}
	actual, err := f.Check(ctx, report, f.set)
	// A link that failed may have stopped early, so only what it took beyond
	// the expected says anything.
	if a.err != nil && (err != nil || !slices.ContainsFunc(actual.Fat(), f.unexpected())) {
		return a, f.set, nil
	}
	return a, actual, err
}

// isRefusal tells a linker's verdict from its death.
func isRefusal(err error) bool {
	exit, ok := errors.AsType[*plans.ExitError](err)
	return ok && exit.Signal == 0
}

func (f *final) unexpected() func(*linkset.Taken) bool {
	expected := map[*linkset.Object]bool{}
	for _, t := range f.set.Taken {
		expected[t.Object] = true
	}
	return func(t *linkset.Taken) bool { return !expected[t.Object] }
}

func (f *final) sameFat(actual *linkset.Set) bool {
	if actual == f.set {
		return true
	}
	fat := actual.Fat()
	return len(fat) == len(f.set.Fat()) && !slices.ContainsFunc(fat, f.unexpected())
}

// blameMarks names a cause that linkers' own messages leave obscure.
func (f *final) blameMarks(linkErr error) error {
	if !isRefusal(linkErr) || len(f.Resolved.MarkedScripts) == 0 {
		return nil
	}
	return diag.Errorf(f.Resolved.MarkedScripts[0], "the linker script starts with a byte order mark, which linkers do not accept").
		WithFix("save it as UTF-8 without one")
}

func (f *final) check(ctx context.Context, job *plans.Job) error {
	if !f.mayOffload && f.parts == nil {
		return nil // nothing was built from an earlier reading of the inputs
	}
	if err := f.Resolved.Unchanged(); err != nil {
		return err
	}
	if f.actual != nil {
		job.Notef("the linker took other members than expected, so the link is redone with its list")
		f.RemoveOutput()
		return f.redo(ctx, job, f.actual)
	}
	if f.mayOffload {
		return f.checkEntries(f.set)
	}
	return nil
}
