package hostlink

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/register"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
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
	if kind == bundler.SYCL {
		return diag.Errorf(firstOfKind(set, kind), "has SYCL device code; fatlink registers OpenMP, HIP and CUDA only").
			WithFix("link this program with LLVM's own tools")
	}
	// Release 20 is where the entries changed, and its builds went either way. Later
	// runtimes can convert an old table, but not all that the old code expects of them.
	if runtime, major := l.findOpenMPRuntime(); kind == bundler.OpenMP && major != 0 &&
		(abi == linkset.ShortEntries && major > 20 || abi == linkset.LongEntries && major < 20) {
		other := fmt.Sprintf("%s is the runtime of LLVM %d", runtime.Path, major)
		if fat := set.Fat(); slices.ContainsFunc(fat, madeBy(major)) {
			other = fmt.Sprintf("%s is from clang %d, as is the runtime %s", fat[slices.IndexFunc(fat, madeBy(major))].Name(), major, runtime.Path)
		}
		return diag.Errorf(witness.Name(), "uses %s, but %s", abi, other).
			WithFix("link with the clang that compiled it, or compile it again with this one")
	}
	if l.Line.OutputKind() != ldline.Executable || len(l.Resolved.Doubts) > 0 || l.Linker.Flavor == linker.Unknown || l.Line.AllowsUndefined() {
		return nil
	}
	needed := slices.DeleteFunc(register.References(kind), func(name string) bool { return !registersImages(name) })
	for _, name := range append(needed, l.hostRuntimeNeeds(kind)...) {
		if set.Owner(name).Object == nil && len(set.Offers(name)) == 0 {
			return diag.Errorf(firstOfKind(set, kind), "has %s device code, but no library on the line is its runtime (%s is undefined)", kind, name).
				WithFix("add %s after the objects and static libraries", runtimeOptions(kind, Producer(set)))
		}
	}
	return nil
}

// hostRuntimeNeeds names a function of libomp's if the offload runtime calls it
// through a weak reference, as old ones do. No linker would notice its absence.
func (l *Link) hostRuntimeNeeds(kind bundler.Kind) []string {
	const name = "__kmpc_get_target_offload"
	if runtime, _ := l.findOpenMPRuntime(); runtime != nil && kind == bundler.OpenMP {
		references, _ := runtime.References(false) // read without fault when members were chosen
		if slices.Contains(references, symtab.Symbol{Name: name, Weak: true}) {
			return []string{name}
		}
	}
	return nil
}

// registersImages reports whether name is the function that hands a runtime its images.
func registersImages(name string) bool {
	return name == "__tgt_register_lib" || strings.HasSuffix(name, "RegisterFatBinary")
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

// keepHostRuntime keeps --as-needed, which many builds of gcc pass, from dropping
// libomp. Up to LLVM 16 the offload runtime calls libomp without depending on
// it, so a program that does not call it too would crash.
func (l *Link) keepHostRuntime(inv *Invocation) {
	if runtime, major := l.findOpenMPRuntime(); runtime == nil || major > 16 {
		return
	}
	for _, input := range l.Resolved.Inputs {
		if input.Shared != nil && input.AsNeeded && input.Direct && strings.HasPrefix(filepath.Base(input.Shared.Path), "libomp.so") {
			kept := slices.Concat([]string{"--push-state", "--no-as-needed"}, l.Line.Items[input.Item].Args, []string{"--pop-state"})
			inv.replaceItem(input.Item, "the offload runtime needs it", kept...)
		}
	}
}
