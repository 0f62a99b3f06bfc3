package driver

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"fatlink/bundler"
	"fatlink/devicelink"
	"fatlink/devicelink/backend"
	"fatlink/driver/cli"
	"fatlink/hostlink"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/respfile"
	"fatlink/plans"
)

// link does a link, whichever way it came in. Its graph grows as it runs:
//
//	choose members ─ extract ─ device link × target ─ register ─ host link ─ check
func link(ctx context.Context, env *cli.Env, req *linkRequest) error {
	args, err := respfile.Expand(req.args)
	if err != nil {
		return err
	}
	ld := linker.None()
	if !req.emitFatbinOnly {
		if ld, err = linker.Identify(ctx, req.linker, env.Facts); err != nil {
			return err
		}
	}
	// Most of what a link allocates lives to its end, so collecting early finds little.
	debug.SetGCPercent(300)
	host := hostlink.Parse(ctx, ld, args, env.Facts)
	host.Dir = env.TempDir(host.Line.Output(), req.device.SaveTemps)
	defer host.Dir.Remove()
	defer host.Close()
	if !req.isWatched(env) && len(req.overrides) == 0 {
		host.StartEarly(ctx)
	}
	if err := host.Open(ctx); err != nil {
		return err
	}
	if req.standsInForLinker && host.Line.OutputKind() == ldline.Relocatable {
		host.LeaveDeviceCode() // as ld -r does, for the final link to find
	}
	if host.Idle() && len(req.overrides) == 0 && !req.emitFatbinOnly && !req.isWatched(env) && fitsCommandLine(args) {
		return execTool(ctx, env, ld.Path, append([]string{req.linker}, args...))
	}

	// The inputs are known.
	if !req.isWatched(env) && cmp.Or(env.Jobs, req.jobs) != 1 {
		host.StandBy(ctx)
	}
	l := &linking{env: env, req: req, host: host, args: args}
	if err = l.run(ctx, host.ChooseMembers(env.PartialLink && !req.emitFatbinOnly, l.planLinks)); err != nil {
		host.RemoveOutput()
	}
	return err
}

// linking is one link under way.
type linking struct {
	env  *cli.Env
	req  *linkRequest
	host *hostlink.Link
	args []string

	rounds int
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
	var last []*plans.Action
	if l.req.emitFatbinOnly {
		last, err = l.planFatbinOnly(images)
	} else {
		last, err = l.host.Plan(ctx, job, set, images, l.planLinks)
	}
	if err == nil {
		job.Add(slices.Concat(actions, last)...)
	}
	return err
}

// planImages plans the device links, and the packing of their images for each kind's runtime.
func (l *linking) planImages(ctx context.Context, set *linkset.Set) ([]hostlink.Images, []*plans.Action, error) {
	if len(l.req.overrides) > 0 {
		images, err := overridingImages(l.req.overrides)
		return images, nil, err
	}
	if !l.host.MayOffload() || len(set.Fat()) == 0 {
		return nil, nil, nil
	}
	_, _, abiFault := linkset.CommonABI(linkset.Objects(set.Taken))
	if err := errors.Join(l.host.Faults(), abiFault); err != nil {
		return nil, nil, err
	}
	request := l.deviceRequest(ctx, set)
	plan, err := devicelink.NewPlan(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	var all []hostlink.Images
	for _, kind := range plan.Kinds {
		images, packing, err := l.pack(ctx, kind, plan.Links[kind], request.Options)
		if err != nil {
			return nil, nil, err
		}
		if kind == bundler.OpenMP {
			images.Libraries = plan.Libraries
		}
		if !request.Options.SaveTemps {
			images.Scratch = plan.Dirs
		}
		all, plan.Actions = append(all, images), append(plan.Actions, packing...)
	}
	return all, plan.Actions, nil
}

func (l *linking) deviceRequest(ctx context.Context, set *linkset.Set) *devicelink.Request {
	host, options := l.host, l.req.device
	options.Facts, options.CacheDir, options.Output = l.env.Facts, l.env.CacheDir, host.Line.Output()
	if options.Clang == nil {
		options.Clang = clangFinder(ctx, l.env, l.args, func() int { return hostlink.Producer(set) })
	}
	args, search := host.DeviceArgs()
	return &devicelink.Request{
		Set: set, Named: l.req.targets, Skip: host.AlreadyLinked(set, devicelink.OnlyCPU(set)),
		AllowMissingTargets: l.req.allowMissingTargets, Options: &options, Dir: host.Dir.Sub,
		Host: devicelink.Host{
			Machine: host.Resolved.Machine.Machine, Linker: host.Linker.Path, IsLLD: host.Linker.Flavor == linker.LLD,
			Sysroot: host.Resolved.Sysroot, Args: args, Search: search,
			StartFile: host.Resolved.StartFile, Libraries: host.DeviceLibraries(),
		},
	}
}

// pack gives OpenMP its images as they are, and the other kinds one fat binary.
func (l *linking) pack(ctx context.Context, kind bundler.Kind, links []*backend.Linked, options *backend.Options) (hostlink.Images, []*plans.Action, error) {
	images := hostlink.Images{Kind: kind}
	if kind == bundler.OpenMP && !l.req.emitFatbinOnly {
		for _, linked := range links {
			images.Files = append(images.Files, hostlink.ImageFile{Target: linked.Target, Format: linked.Format, Path: linked.Path, After: linked.Actions[len(linked.Actions)-1:]})
		}
		return images, nil, nil
	}
	dir, err := l.host.Dir.Sub(string(kind))
	if err != nil {
		return images, nil, err
	}
	path, actions, err := backend.Package(ctx, kind, links, dir, options)
	images.Files = []hostlink.ImageFile{{Format: bundler.Fatbinary, Path: path, After: actions}}
	return images, actions, err
}
