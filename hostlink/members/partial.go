package members

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"fatlink/hostlink/linker"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/plans"
)

// PartialLink asks the linker which members it takes, by having it do a
// relocatable link of the same inputs. That glues the chosen members' device
// sections together, and the split matches the pieces to members again.
type PartialLink struct {
	*Link
	dir string
	// withheld are the names that no stand-in for a shared library defines.
	withheld map[string]bool
	report   string
	crashed  bool
}

// PlanPartialLink returns the route's actions, which write to dir. The last of
// them calls then with the answer.
func (l *Link) PlanPartialLink(dir string, then func(context.Context, *plans.Job, *linkset.Set) error) []*plans.Action {
	p := &PartialLink{Link: l, dir: dir, withheld: map[string]bool{}}
	unbundle := &plans.Action{Name: "unbundle", Discovers: true, Run: p.unbundle}
	link := &plans.Action{Name: "partial link", Discovers: true, Command: p.command(), Run: p.link}
	split := &plans.Action{
		Name: "split", Discovers: true, After: []*plans.Action{unbundle, link},
		Run: func(ctx context.Context, job *plans.Job) error {
			set, err := p.answer(ctx, job)
			if err != nil {
				return err
			}
			return then(ctx, job, set)
		},
	}
	return []*plans.Action{unbundle, link, split}
}

func (p *PartialLink) output() string     { return filepath.Join(p.dir, "partial.o") }
func (p *PartialLink) reportPath() string { return filepath.Join(p.dir, "partial.members") }

// unbundle finds the images of the plain objects, while the linker works.
func (p *PartialLink) unbundle(ctx context.Context, _ *plans.Job) error {
	inputs := slices.Clone(p.Resolved.Inputs)
	return parallel.Each(ctx, len(inputs), func(i int) (err error) {
		if inputs[i].Object != nil {
			_, err = inputs[i].Object.Images()
		}
		return err
	})
}

func (p *PartialLink) command() *plans.Command {
	// Duplicates are for the real link to report.
	args := slices.Concat(p.Line.Args("flavor", "m", "EL", "EB"), []string{"-r", "-o", p.output(), "--allow-multiple-definition"})
	if option := ReportOption(p.Linker); option != "" {
		args = append(args, "--"+option+"="+p.reportPath(), "--no-demangle")
	}
	args = append(args, p.Line.Args("plugin", "plugin-opt", "undefined-glob", "fortran-common", "no-fortran-common")...)
	if p.Linker.Flavor == linker.LLD {
		// Only the symbols matter, and the libraries that objects ask for are among the inputs.
		args = append(args, "--lto-O0", "--no-dependent-libraries")
	}
	for _, name := range p.Line.Values("wrap") {
		args = append(args, "--wrap="+name)
	}
	for name := range p.forced() {
		args = append(args, "--undefined="+name)
	}
	switch entry := p.entry(); {
	case entry == "":
	case p.Linker.Rules.Extraction == linker.Lazy:
		args = append(args, "--entry="+entry)
	default:
		args = append(args, "--undefined="+entry)
	}

	rename := map[string]string{}
	args = append(args, Spell(p.Resolved.Inputs, func(position int) []string {
		paths := p.standIns(position)
		for _, path := range paths {
			if input := p.Resolved.Inputs[position]; input.Shared != nil {
				rename[path] = input.Shared.Path
			}
		}
		return paths
	})...)
	// mold leaves its plugin's temporary files behind after -r.
	return &plans.Command{Path: p.Linker.Path, Args: args, Env: []string{"TMPDIR=" + p.dir}, Rename: rename}
}

// Spell writes inputs as linker arguments, with their groups and whole archives.
// replacement may give other files for the input at a position.
func Spell(inputs []linkset.Input, replacement func(position int) []string) []string {
	var args []string
	for position, input := range inputs {
		if input.Group != 0 && (position == 0 || inputs[position-1].Group != input.Group) {
			args = append(args, "--start-group")
		}
		files := replacement(position)
		if files == nil {
			files = input.Spelling()
		}
		switch {
		case input.Whole:
			files = slices.Concat([]string{"--whole-archive"}, files, []string{"--no-whole-archive"})
		case input.AsNeeded && replacement(position) == nil:
			files = slices.Concat([]string{"--as-needed"}, files, []string{"--no-as-needed"})
		}
		args = append(args, files...)
		if input.Group != 0 && (position == len(inputs)-1 || inputs[position+1].Group != input.Group) {
			args = append(args, "--end-group")
		}
	}
	return args
}

func (p *PartialLink) link(ctx context.Context, job *plans.Job) error {
	if err := p.writeStandIns(); err != nil {
		return err
	}
	// Its warnings will come again from the real link.
	output, err := job.Capture(ctx, p.command())
	if p.crashed = HasCrashed(err); p.crashed {
		job.Notef("%v, so the members are predicted", err)
		return nil
	} else if err != nil {
		job.Show(output)
		return err
	}
	if ReportOption(p.Linker) == "" {
		return nil
	}
	report, err := os.ReadFile(p.reportPath())
	if err != nil {
		return fmt.Errorf("%s did not list the members that it took: %w", p.Linker.Path, err)
	}
	p.report = string(report)
	return nil
}

// answer links again for as long as a stand-in may have hidden a member, or a
// member has asked for a further library.
func (p *PartialLink) answer(ctx context.Context, job *plans.Job) (*linkset.Set, error) {
	for !p.crashed {
		choices, err := p.split(ctx)
		if err != nil {
			return nil, err
		}
		linked := len(p.Resolved.Inputs)
		set, err := p.Adopt(ctx, choices)
		if err != nil || !p.withholdHidden(set) && len(set.Inputs) == linked {
			return set, err
		}
		if err := p.link(ctx, job); err != nil {
			return nil, err
		}
	}
	return p.Predict(ctx)
}

// HasCrashed reports whether a linker died of a bug of its own. mold does so on
// some valid inputs when asked for a map or for -r, and neither was the user's wish.
func HasCrashed(err error) bool {
	exit, ok := errors.AsType[*plans.ExitError](err)
	return ok && (exit.Signal == syscall.SIGABRT || exit.Signal == syscall.SIGSEGV)
}

// withholdHidden finds the hidden references, which a stand-in satisfies but its
// shared library could not. It reports whether any is new.
func (p *PartialLink) withholdHidden(set *linkset.Set) (found bool) {
	isShared := func(o linkset.Offer) bool { return set.Inputs[o.Position].Shared != nil }
	for _, t := range set.Taken {
		symbols, _ := t.Symbols() // read without fault by Adopt
		for reference := range references(symbols) {
			if reference.Hidden && !p.withheld[reference.Name] && slices.ContainsFunc(set.Offers(reference.Name), isShared) {
				p.withheld[reference.Name], found = true, true
			}
		}
	}
	return found
}
