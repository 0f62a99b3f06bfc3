package driver

import (
	"context"
	"debug/elf"
	"errors"
	"io"
	"maps"
	"slices"

	"fatlink/bundler"
	"fatlink/devicelink"
	"fatlink/devicelink/backend"
	"fatlink/hostlink"
	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/outfile"
	"fatlink/internal/span"
	"fatlink/plans"
)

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
		Set: set, Named: l.req.targets, NamedSuffice: l.req.namedTargetsSuffice, Skip: host.AlreadyLinked(set, devicelink.OnlyCPU(set)),
		AllowMissingTargets: l.req.allowMissingTargets, Options: &options, Dir: host.Dir.Sub,
		Host: devicelink.Host{
			Machine: host.Resolved.Machine.Machine, Linker: host.Linker.Path, IsLLD: host.Linker.Flavor == linker.LLD,
			Args: args, Search: search,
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

// overridingImages are the finished images that the user gives in place of any device link.
func overridingImages(paths map[bundler.Kind]string) ([]hostlink.Images, error) {
	var all []hostlink.Images
	for _, kind := range slices.Sorted(maps.Keys(paths)) {
		data, err := span.Open(paths[kind])
		if err != nil {
			return nil, err
		}
		header, _ := elfobj.ReadHeader(data) // a fat binary has none, and needs no target
		data.Close()
		file := hostlink.ImageFile{Target: bundler.Target{Triple: tripleOf(header.Machine)}, Format: bundler.Object, Path: paths[kind]}
		all = append(all, hostlink.Images{Kind: kind, Files: []hostlink.ImageFile{file}})
	}
	return all, nil
}

func tripleOf(machine elf.Machine) string {
	switch machine {
	case elf.EM_X86_64:
		return "x86_64-unknown-linux-gnu"
	case elf.EM_AARCH64:
		return "aarch64-unknown-linux-gnu"
	case elf.EM_AMDGPU:
		return "amdgcn-amd-amdhsa"
	case elf.EM_CUDA:
		return "nvptx64-nvidia-cuda"
	default:
		return ""
	}
}

// planFatbinOnly makes the one packed image the output, as a compile step of HIP's asks.
func (l *linking) planFatbinOnly(all []hostlink.Images) ([]*plans.Action, error) {
	output := l.host.Line.Output()
	if err := l.host.Faults(); err != nil {
		return nil, err
	}
	if len(all) != 1 {
		return nil, diag.Errorf(output, "--emit-fatbin-only needs device code of one offload kind, and the inputs have %d", len(all)).
			WithFix("give it the objects of one of OpenMP, CUDA and HIP")
	}
	packed := all[0].Files[0]
	write := func(ctx context.Context, _ *plans.Job) error {
		data, err := span.Open(packed.Path)
		if err != nil {
			return err
		}
		defer data.Close()
		return outfile.Write(ctx, output, outfile.Options{Stdout: l.env.Stdout}, func(w io.Writer) error {
			_, err := data.WriteTo(w)
			return err
		})
	}
	return []*plans.Action{{Name: "write " + output, After: packed.After, Run: write}}, nil
}
