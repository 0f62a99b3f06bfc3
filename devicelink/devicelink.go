// Package devicelink decides which device code is linked for each target, and
// plans those links.
//
// The host linker sees none of the symbols in device code, so each target gets
// a symbol table of its own. It starts from the objects that the host takes, and
// a symbol resolves there to the same member as on the host. The result follows
// the host's order of precedence, whatever order the files were read in.
package devicelink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

// Request describes the device side of one link.
type Request struct {
	Set *linkset.Set
	// Named are the targets that the line names. An empty Triple is inferred.
	Named []bundler.Target
	// NamedSuffice, if any target is named, leaves out the others unless every object has code for them.
	NamedSuffice bool
	// Skip are the kinds whose device code needs no link.
	Skip                []bundler.Kind
	AllowMissingTargets bool
	Options             *backend.Options
	Host                Host
	// Dir makes a temporary folder of that name.
	Dir func(name string) (string, error)
}

// Plan is the planned device links.
type Plan struct {
	Actions []*plans.Action
	Kinds   []bundler.Kind // sorted
	// Links are each kind's images, in the order in which to register them. Kinds
	// that have a target in common share its image, and can call each other.
	Links map[bundler.Kind][]*backend.Linked
	// Libraries are the host's shared libraries that a CPU image needs.
	Libraries []*linkset.Shared
	// Dirs hold the links' files.
	Dirs []string
}

// NewPlan plans one link for each target. Every target's faults are reported.
func NewPlan(ctx context.Context, req *Request) (*Plan, error) {
	fat := req.Set.Fat()
	carriers := carriers{}
	if _, err := carriers.add(linkset.Objects(fat), req.Skip); err != nil {
		return nil, err
	}
	registrants, err := req.registrants(ctx, carriers)
	if err != nil {
		return nil, err
	}
	closures, err := req.gather(ctx, fat, carriers)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Links: map[bundler.Kind][]*backend.Linked{}}
	links, errs := make([]*backend.Linked, len(closures)), make([]error, len(closures))
	var planners sync.WaitGroup
	for i, c := range closures { // each may have to ask clang, and to analyse its bitcode
		planners.Go(func() { links[i], errs[i] = req.planTarget(ctx, c, registrants) })
	}
	planners.Wait()
	for i, c := range closures {
		linked := links[i]
		if linked == nil {
			continue
		}
		plan.Dirs = append(plan.Dirs, c.dir)
		plan.Actions, plan.Libraries = append(plan.Actions, linked.Actions...), append(plan.Libraries, c.shared...)
		for _, kind := range c.kinds {
			plan.Links[kind] = append(plan.Links[kind], linked)
		}
	}
	plan.Kinds = slices.Sorted(maps.Keys(plan.Links))
	return plan, multierror.Append(nil, errs...).ErrorOrNil()
}

// gather chooses the targets and computes each one's closure. A member that only
// device code needs can narrow a target, and then the choice is made again.
func (req *Request) gather(ctx context.Context, fat []*linkset.Taken, carriers carriers) ([]*closure, error) {
	for {
		closures := req.closures(carriers)
		var unusable []*linkset.Object
		for _, c := range closures {
			if err := c.gather(ctx, fat); err != nil {
				return nil, err
			}
			unusable = append(unusable, c.unusable()...)
		}
		if added, err := carriers.add(unusable, req.Skip); !added || err != nil {
			return closures, err
		}
	}
}

// registrants lists what the taken objects register, and refuses entries of a
// kind for which the link has no code at all.
func (req *Request) registrants(ctx context.Context, carriers carriers) ([]registrant, error) {
	each := make([][]registrant, len(req.Set.Taken))
	err := parallel.Each(ctx, len(each), func(i int) (err error) {
		each[i], err = registrantsOf(req.Set.Taken[i].Object)
		return err
	})
	all := slices.Concat(each...)
	for _, r := range all {
		if err == nil && carriers[r.kind] == nil && r.kind != "" && !slices.Contains(req.Skip, r.kind) && !req.AllowMissingTargets {
			err = diag.Errorf(r.object.Name(), "registers %s kernels or variables, but the link has no such device code", r.kind).
				WithFix("compile it for a device, or pass -Wl,--allow-missing-targets if that code never runs")
		}
	}
	return all, err
}

func (req *Request) closures(carriers carriers) []*closure {
	kinds := slices.Sorted(maps.Keys(carriers))
	targets := map[bundler.Kind][]bundler.Target{}
	var all []bundler.Target
	for _, kind := range kinds {
		named := namedFor(kind, req.Named, carriers)
		if targets[kind] = chooseTargets(named, carriers[kind]); req.NamedSuffice && len(named) > 0 {
			targets[kind] = withoutPartial(targets[kind], named, carriers[kind])
		}
		all = append(all, targets[kind]...)
	}
	var closures []*closure
	for _, target := range sortedSet(all) {
		c := &closure{set: req.Set, target: target, native: req.Host.runs(target)}
		for _, kind := range kinds {
			if slices.ContainsFunc(targets[kind], func(t bundler.Target) bool { return sameTarget(t, target) }) {
				c.kinds = append(c.kinds, kind)
			}
		}
		closures = append(closures, c)
	}
	return closures
}

// planTarget returns nil for a target that has no code.
func (req *Request) planTarget(ctx context.Context, c *closure, all []registrant) (*backend.Linked, error) {
	registrants, err := c.checkInputs(all, req.AllowMissingTargets)
	if err != nil || len(c.pieces) == 0 {
		return nil, err
	}
	if c.dir, err = req.Dir(fileName(c.target.String())); err != nil {
		return nil, err
	}
	if err := c.dropUnusedCode(c.dir, registrants); err != nil {
		return nil, err
	}
	options := *req.Options
	options.LinkerArgs = slices.Clone(options.LinkerArgs)
	for _, option := range c.options {
		options.LinkerArgs = append(options.LinkerArgs, backend.Arg{Value: option})
	}
	job := &backend.Job{Kind: c.kinds[0], Target: c.target, Dir: c.dir, Options: &options, Host: req.Host.share(c)}
	for i, p := range c.pieces {
		p.Path = filepath.Join(c.dir, inputName(i, p, options.SaveTemps))
		job.Inputs = append(job.Inputs, p.Input)
	}
	extract := &plans.Action{
		Name: "extract " + c.label(), Notes: c.notes, Discovers: true,
		Run: func(ctx context.Context, _ *plans.Job) error { return writeInputs(ctx, job.Inputs) },
	}
	job.After = []*plans.Action{extract}
	linked, err := backend.Plan(ctx, job)
	if err != nil {
		return nil, err
	}
	linked.Actions = append(slices.Concat(job.After, linked.Actions), &plans.Action{
		Name: "check image " + c.label(), After: linked.Actions[len(linked.Actions)-1:],
		Run: func(context.Context, *plans.Job) error { return c.checkImage(linked.Path, registrants) },
	})
	return linked, nil
}

// label is the shortest name by which users know the target.
func (c *closure) label() string { return cmp.Or(c.target.Arch, c.target.Triple) }

// inputName holds only the input's place in the link, which a cache key covers:
// a linker may copy a file's name into its output. Kept files say more.
func inputName(i int, p *piece, kept bool) string {
	name := fmt.Sprintf("%05d", i)
	if kept {
		base := filepath.Base(cmp.Or(p.object.Member, p.object.Name()))
		name += "-" + fileName(strings.TrimSuffix(base, filepath.Ext(base)))
	}
	return name + backend.Extension(p.Image)
}

// fileName makes text from inside a file safe as part of a path.
func fileName(text string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r == '-' || r == '+' {
			return r
		}
		return '_'
	}, text[:min(len(text), 100)])
}

func writeInputs(ctx context.Context, inputs []backend.Input) error {
	return parallel.Each(ctx, len(inputs), func(i int) error {
		return scratch.Copy(inputs[i].Path, inputs[i].Image.Data)
	})
}
