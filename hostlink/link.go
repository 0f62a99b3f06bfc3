// Package hostlink is the host's side of a link: it reads the linker's command
// line, finds out which objects the linker will take, and runs the linker with
// the objects that register the device images.
//
// The linker is the user's own, unmodified, and its answer always wins. Every
// argument reaches it unchanged and in order, but for the substitutions that
// each Invocation notes. After the link, the linker's report of the members that
// it took is held against what the device links were built from.
package hostlink

import (
	"context"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-multierror"

	"fatlink/hostlink/attributes"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/members"
	"fatlink/hostlink/resolve"
	"fatlink/internal/bitcode"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// Link is one host link, with its line read and its inputs found.
type Link struct {
	members.Link
	// Dir holds the link's temporary files. The caller sets it once the line is read.
	Dir *tempdir.Dir

	facts facts.Store
	// mayOffload says that device code is in the inputs, or could be for all we know.
	mayOffload bool
	// outputBefore is the output's stamp from before any linker ran.
	outputBefore string
	early        *earlyLink // nil unless a linker is running ahead
	standby      *standby   // nil unless a linker is waiting for its line
	// skimmed are the ordinary objects of an early link, which Resolved leaves out.
	skimmed []attributes.Input
}

// Parse reads a link line, whose response files have been expanded.
func Parse(ctx context.Context, ld *linker.Linker, args []string, store facts.Store) *Link {
	l := &Link{facts: store}
	l.Linker, l.Line = ld, ldline.Parse(ctx, ld, args)
	l.outputBefore = facts.Stamp(l.Line.Output())
	return l
}

// Open finds and reads the line's inputs.
func (l *Link) Open(ctx context.Context) error {
	if l.early != nil {
		if err := l.open(ctx, l.skim(ctx)); err != nil || !l.mayOffload {
			return err
		}
		l.Close() // device code needs every object in full, and another line
		l.skimmed = nil
	}
	return l.open(ctx, l.Line)
}

func (l *Link) open(ctx context.Context, line *ldline.Line) (err error) {
	if l.Resolved, err = resolve.Inputs(ctx, l.Linker, line, l.facts); err != nil {
		return err
	}
	if l.mayOffload = len(l.Resolved.Faults)+len(l.Resolved.Doubts) > 0 || l.hasDeviceCode(ctx); l.mayOffload {
		l.Needs = []string{"atexit"} // the one reference of a registration object that takes a member
	}
	return nil
}

// Close stops any linker that is still running, and gives up the inputs' descriptors.
func (l *Link) Close() {
	l.abandonEarly()
	l.dismissStandby()
	if l.Resolved != nil {
		l.Resolved.Close()
	}
}

// Idle reports whether the linker alone does all that there is to do.
func (l *Link) Idle() bool {
	return l.Line.IsQuery() && !l.Line.Has(boundsOption) || !l.mayOffload && !l.hasSteps() && l.early == nil
}

// LeaveDeviceCode makes this a link in which device code is only data.
func (l *Link) LeaveDeviceCode() { l.mayOffload, l.Needs = false, nil }

// MayOffload reports whether device code may be part of the link.
func (l *Link) MayOffload() bool { return l.mayOffload }

func (l *Link) hasDeviceCode(ctx context.Context) bool {
	var found atomic.Bool
	inputs := l.Resolved.Inputs
	_ = parallel.Each(ctx, len(inputs), func(i int) error { // it fails only as the whole link does
		if !found.Load() && inputs[i].Object != nil && inputs[i].Object.Fat() {
			found.Store(true)
		}
		return nil
	})
	return found.Load() || l.hasDeviceCodeInArchives(ctx)
}

func (l *Link) hasDeviceCodeInArchives(ctx context.Context) bool {
	seen := map[*linkset.Archive]bool{nil: true}
	return slices.ContainsFunc(l.Resolved.Inputs, func(input linkset.Input) bool {
		repeated := seen[input.Archive]
		seen[input.Archive] = true
		return !repeated && input.Archive.HasDeviceCode(ctx)
	})
}

// Then continues a link once its members are known.
type Then func(context.Context, *plans.Job, *linkset.Set) error

// ChooseMembers returns the action from which the rest of the link's graph grows.
// It predicts, unless it is told to ask the linker or cannot vouch for the answer.
func (l *Link) ChooseMembers(askLinker bool, then Then) *plans.Action {
	run := func(ctx context.Context, job *plans.Job) error {
		canAsk := l.mayOffload && l.Resolved.Machine.Machine != elf.EM_NONE && len(l.hostEntries()) == 0
		if !askLinker || !canAsk {
			set, err := l.Predict(ctx)
			if err != nil {
				return err
			}
			doubts := l.Doubts(set)
			if len(doubts) == 0 || !canAsk || !l.hasDeviceCodeInArchives(ctx) {
				return then(ctx, job, set)
			}
			job.Notef("asking the linker, because of %s", strings.Join(doubts, " and "))
		}
		dir, err := l.Dir.Sub("members")
		if err == nil {
			job.Add(l.PlanPartialLink(l.Dir.WithoutPercent(dir), then)...)
		}
		return err
	}
	return &plans.Action{Name: "choose members", Discovers: true, Run: run}
}

// Explain notes what brought each member into the link.
func Explain(job *plans.Job, set *linkset.Set) {
	for _, t := range set.Taken {
		switch {
		case t.Archive == nil:
		case t.Whole:
			job.Notef("%s: taken by --whole-archive", t.Name())
		case t.Symbol == "":
			job.Notef("%s: taken, the linker says", t.Name())
		default:
			job.Notef("%s: taken for %s, needed by %s", t.Name(), t.Symbol, t.Referrer)
		}
	}
}

// Faults are the inputs that are missing or damaged. In a link with device code
// they are fatal at once, and not after hours of code generation.
func (l *Link) Faults() error {
	var faults *multierror.Error
	seen := map[string]bool{}
	for _, fault := range l.Resolved.Faults {
		if !seen[fault.Error()] {
			seen[fault.Error()], faults = true, multierror.Append(faults, fault)
		}
	}
	return faults.ErrorOrNil()
}

// Producer is the major version of the clang that made the fat objects; 0 if none tells.
func Producer(set *linkset.Set) int {
	for _, t := range set.Fat() {
		if major := producerOf(t.Object); major != 0 {
			return major
		}
	}
	return 0
}

func producerOf(object *linkset.Object) int {
	if object.ELF == nil {
		major, _ := bitcode.Version(object.Data) // 0 where it cannot be read
		return major
	}
	comment, _ := object.ELF.Bytes(object.ELF.Section(".comment"))
	_, major := toolchain.ParseVersion(string(comment))
	return major
}

// DeviceArgs are the line's options that hold for a device on the host's own machine too.
func (l *Link) DeviceArgs() (args, search []string) {
	args = l.Line.Args("flavor", "m", "EL", "EB", "hash-style", "sysroot", "enable-new-dtags", "disable-new-dtags", "rpath")
	for _, value := range l.Line.Values("z") {
		if strings.HasSuffix(strings.Split(value, "=")[0], "-page-size") {
			args = append(args, "-z", value)
		}
	}
	return args, l.Line.Args("library-path")
}

// DeviceLibraries stand in, on a CPU device, for the libraries that a partial link does not name.
func (l *Link) DeviceLibraries() []linkset.Input {
	if l.Line.OutputKind() != ldline.Relocatable {
		return nil
	}
	return l.Resolved.Libraries("omp", "omptarget", "stdc++", "m", "gcc", "gcc_s", "c")
}

func (l *Link) tempFile(format string, args ...any) (string, error) {
	return l.Dir.File(fmt.Sprintf(format, args...))
}
