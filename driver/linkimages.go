package driver

import (
	"context"
	"debug/elf"
	"io"
	"maps"
	"slices"

	"fatlink/bundler"
	"fatlink/hostlink"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/outfile"
	"fatlink/internal/span"
	"fatlink/plans"
)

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
