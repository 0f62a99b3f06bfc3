package hostlink

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/register"
	"fatlink/hostlink/runtimestub"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

const openMPRuntime = "libomptarget.so"

// findOpenMPRuntime returns the offload runtime on the line, and the major
// version in its soname, or 0.
func (l *Link) findOpenMPRuntime() (library *linkset.Shared, major int) {
	for _, input := range l.Resolved.Inputs {
		if input.Shared != nil && strings.HasPrefix(filepath.Base(input.Shared.Path), openMPRuntime) {
			_, _ = fmt.Sscanf(input.Shared.Soname(), openMPRuntime+".%d", &major) // stays 0 if unversioned
			return input.Shared, major
		}
	}
	return nil, 0
}

// checkRuntime refuses, before any device link, a program that could not link or run.
func (l *Link) checkRuntime(set *linkset.Set, kind bundler.Kind, abi linkset.ABI, witness *linkset.Object) error {
	if machine := l.Resolved.Machine.Machine; machine != elf.EM_X86_64 && machine != elf.EM_AARCH64 {
		return diag.Errorf(firstOfKind(set, kind), "is for a host of %v; fatlink registers device code on x86-64 and AArch64 only", machine).
			WithFix("link this program with LLVM's own tools")
	}
	// Release 20 is where the entries changed, and its builds went either way.
	if runtime, major := l.findOpenMPRuntime(); kind == bundler.OpenMP && major != 0 &&
		(abi == linkset.ShortEntries && major > 20 || abi == linkset.LongEntries && major < 20) {
		other := fmt.Sprintf("%s is the runtime of LLVM %d", runtime.Path, major)
		if fat := set.Fat(); slices.ContainsFunc(fat, madeBy(major)) {
			other = fmt.Sprintf("%s is from clang %d, as is the runtime %s", fat[slices.IndexFunc(fat, madeBy(major))].Name(), major, runtime.Path)
		}
		return diag.Errorf(witness.Name(), "uses %s, but %s", abi, other).
			WithFix("link with the clang that compiled it, or compile it again with this one")
	}
	if l.Line.OutputKind() != ldline.Executable || len(l.Resolved.Doubts) > 0 || l.Linker.Flavor == linker.Unknown ||
		 l.Line.Has("unresolved-symbols", "warn-unresolved-symbols") {
		return nil
	}
	needed := register.References(kind)
	at := slices.IndexFunc(needed, func(name string) bool {
		return strings.HasSuffix(name, "_register_lib") || strings.HasSuffix(name, "RegisterFatBinary")
	})
	if at < 0 || set.Owner(needed[at]).Object != nil || len(set.Offers(needed[at])) > 0 {
		return nil
	}
	return diag.Errorf(firstOfKind(set, kind), "has %s device code, but no library on the line is its runtime (%s is undefined)", kind, needed[at]).
		WithFix("add %s after the objects and static libraries", runtimeOptions(kind, Producer(set)))
}

func madeBy(clang int) func(*linkset.Taken) bool {
	return func(t *linkset.Taken) bool { return producerOf(t.Object) == clang }
}

func firstOfKind(set *linkset.Set, kind bundler.Kind) string {
	for _, t := range set.Fat() {
		if images, _ := t.Images(); slices.ContainsFunc(images, func(image bundler.Image) bool { return image.Kind == kind }) {
			return t.Name()
		}
	}
	return ""
}

func runtimeOptions(kind bundler.Kind, llvm int) string {
	switch kind {
	case bundler.CUDA:
		return "-L<CUDA>/lib64 -lcudart"
	case bundler.HIP:
		return "-L<ROCm>/lib -lamdhip64"
	}
	dir := fmt.Sprintf("/usr/lib/llvm-%d/lib", llvm)
	if _, err := os.Stat(dir + "/" + openMPRuntime); err != nil {
		dir = "<LLVM>/lib"
	}
	return fmt.Sprintf("-L%s -Wl,-rpath,%[1]s -lomp -lomptarget", dir)
}

// runtimeStub is what GNU ld reads in place of the OpenMP runtime. A nil one
// changes nothing.
type runtimeStub struct {
	action    *plans.Action
	path      string
	positions []int

	runtime *runtimestub.Runtime
	exports []string
	failed  bool
}

func (l *Link) planRuntimeStub(set *linkset.Set) (*runtimeStub, error) {
	library, _ := l.findOpenMPRuntime()
	// Either the linker would not load the runtime's dependencies anyway, or the user wants them seen.
	if library == nil || l.Linker.Flavor != linker.GNU || l.Line.OutputKind() != ldline.Executable ||
		l.Line.Enabled("allow-shlib-undefined") || l.Line.Has("unresolved-symbols", "copy-dt-needed-entries", "trace", "trace-symbol", "y") {
		return nil, nil
	}
	path, err := l.tempFile("%s", filepath.Base(library.Path))
	if err != nil {
		return nil, err
	}
	stub := &runtimeStub{path: path}
	for position, input := range l.Resolved.Inputs {
		if input.Shared == library {
			stub.positions = append(stub.positions, position)
		}
	}
	stub.action = &plans.Action{Name: "stub the runtime", Run: func(ctx context.Context, job *plans.Job) error {
		if err := stub.write(ctx, l, library, set); err != nil {
			stub.failed = true
			job.Notef("%s is linked as it is: %v", library.Path, err)
		}
		return ctx.Err()
	}}
	return stub, nil
}

func (s *runtimeStub) write(ctx context.Context, l *Link, library *linkset.Shared, set *linkset.Set) (err error) {
	var first []string
	for _, list := range append(l.Line.Values("rpath-link", "rpath"), os.Getenv("LD_LIBRARY_PATH")) {
		first = append(first, filepath.SplitList(list)...)
	}
	if s.runtime, err = runtimestub.Probe(ctx, library, first, l.Resolved.SystemDirs(), l.facts); err != nil {
		return err
	}
	s.exports = s.runtime.Exports(set)
	return scratch.Write(s.path, func(w io.Writer) error { return s.runtime.WriteStub(w, s.exports) })
}

func (s *runtimeStub) inUse() bool { return s != nil && !s.failed }

func (s *runtimeStub) suits(actual *linkset.Set) bool {
	return slices.Equal(s.runtime.Exports(actual), s.exports)
}

func (s *runtimeStub) apply(inv *Invocation) *Invocation {
	if !s.inUse() {
		return inv
	}
	inv = inv.clone()
	for _, position := range s.positions {
		inv.replaceInput(position, s.path, "a stub that lacks its dependencies, which GNU ld is slow to load")
	}
	return inv
}
