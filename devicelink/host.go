package devicelink

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/internal/linkset"
)

// dsoHandle is the one thing that device code needs from a compiler's start files.
const dsoHandle = "__dso_handle"

// Host is what a CPU device can take from the host link.
type Host struct {
	Machine elf.Machine
	Linker  string
	IsLLD   bool
	// Args are the host's options that apply to the device too, and Search its -L options.
	Args, Search []string
	// StartFile finds one of the compiler's start files; "" if there is none.
	StartFile func(name string) string
	// Libraries stand in for those of the final link, when this one is partial.
	Libraries []linkset.Input
}

// runs reports whether code for the target is code for the host's own machine.
func (h *Host) runs(target bundler.Target) bool {
	machine, _, _ := strings.Cut(target.Triple, "-")
	return backend.IsCPU(target) && (machine == "x86_64" && h.Machine == elf.EM_X86_64 || machine == "aarch64" && h.Machine == elf.EM_AARCH64)
}

// share names only the libraries that the closure uses, so that the device
// linker reads no others and the image depends on no others.
func (h *Host) share(c *closure) *backend.Host {
	host := &backend.Host{Native: c.native, Linker: h.Linker, IsLLD: h.IsLLD, Args: h.Args, Search: h.Search, Open: c.open}
	if !c.native {
		return host
	}
	libraries := slices.Clone(h.Libraries)
	// Code generation may add calls, such as memcpy, that no symbol table shows.
	generatesCode := slices.ContainsFunc(c.pieces, isBitcode)
	for _, input := range c.set.Inputs {
		if generatesCode && isSystemLibrary(input) || input.Shared != nil && slices.Contains(c.shared, input.Shared) {
			libraries = append(libraries, linkset.Input{Shared: input.Shared, Archive: input.Archive})
		}
	}
	for i, library := range libraries {
		if slices.Index(libraries, library) == i && library.Names == nil {
			host.After, host.Reads = append(host.After, library.Spelling()...), append(host.Reads, library.Path())
		}
	}
	if begin, end := h.StartFile("crtbeginS.o"), h.StartFile("crtendS.o"); begin != "" && end != "" && (c.asked[dsoHandle] || len(h.Libraries) > 0) {
		host.Before, host.After = []string{begin}, append(host.After, end)
		host.Reads = append(host.Reads, begin, end)
	}
	return host
}

func isBitcode(p *piece) bool { return p.Image.Format == bundler.Bitcode }

func isSystemLibrary(input linkset.Input) bool {
	return slices.ContainsFunc([]string{"libgcc.a", "libclang_rt.builtins", "libc.so", "libm.so", "ld-linux"}, func(prefix string) bool {
		return strings.HasPrefix(filepath.Base(input.Path()), prefix)
	})
}

// OnlyCPU reports whether all of the link's device code is for processors.
func OnlyCPU(set *linkset.Set) bool {
	return !slices.ContainsFunc(set.Fat(), func(t *linkset.Taken) bool {
		images, _ := t.Images() // NewPlan reports the damaged ones
		return slices.ContainsFunc(images, func(image bundler.Image) bool { return !backend.IsCPU(image.Target) })
	})
}
