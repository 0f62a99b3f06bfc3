package devicelink

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
)

// isSanitizers reports whether a symbol belongs to the interface of a sanitizer's
// runtime. A process can have only one of those, so the device gets no copy: the
// program exports the interface, as it does for any instrumented shared library.
func isSanitizers(name string, owner linkset.Owner) bool {
	rest, reserved := strings.CutPrefix(name, "__")
	family, _, _ := strings.Cut(rest, "_")
	families := []string{"asan", "dfsan", "hwasan", "lsan", "memprof", "msan", "nsan", "rtsan", "sancov", "sanitizer", "tsan", "tysan", "ubsan"}
	if !reserved || !slices.Contains(families, family) {
		return false
	}
	if owner.Object == nil { // a shared library or a partial link leaves it to the program
		return true
	}
	definition := owner.Object.Definition(name)
	return owner.Object.Whole && definition != nil && !definition.Hidden
}

// isAllocator lists the functions that a replacement for the C library's heap defines.
func isAllocator(name string) bool {
	switch name {
	case "malloc", "calloc", "realloc", "reallocarray", "free", "aligned_alloc", "memalign", "posix_memalign", "valloc", "malloc_usable_size":
		return true
	}
	return slices.Contains([]string{"_Znw", "_Zna", "_Zdl", "_Zda"}, name[:min(len(name), 4)]) // new and delete
}

// leaveIfHostDoes reports whether a reference may stay undefined in a CPU image,
// because the line allows that and the host has no definition either.
func (c *closure) leaveIfHostDoes(ref reference) bool {
	leave := c.native && c.set.AllowsUndefined && c.set.Owner(ref.name).Object == nil
	c.open = c.open || leave
	return leave
}

// dropUnusedCode follows a host link that relies on --gc-sections to be rid of
// code with undefined symbols. A CPU image exports all of its functions, so none
// is unused until a version script hides what the runtime does not look up.
func (c *closure) dropUnusedCode(dir string, registrants []registrant) error {
	hostLacks := func(ref reference) bool { return c.set.Owner(ref.name).Object == nil }
	if !c.native || !c.set.CollectsSections || !slices.ContainsFunc(c.unresolved, hostLacks) {
		return nil
	}
	script := []byte("{ global: __omp_*;\n")
	for _, r := range registrants {
		for _, name := range r.required {
			script = fmt.Appendf(script, "\"%s\";\n", name)
		}
	}
	path := filepath.Join(dir, "exports")
	c.options = append(c.options, "--gc-sections", "--version-script="+path)
	return scratch.Copy(path, span.Of(append(script, "local: *; };\n"...)))
}

// checkOpenImage does what --no-undefined does for any other image. A symbol that
// the linker found in a library of its own has that definition's type.
func (c *closure) checkOpenImage(image *elfobj.File) error {
	symbols, err := image.GlobalSymbols(elf.SHT_DYNSYM)
	if err != nil {
		return err
	}
	missing := make(map[string]reference, len(c.unresolved))
	for _, ref := range c.unresolved {
		missing[cmp.Or(c.renamed[ref.name], ref.name)] = ref
	}
	for _, s := range symbols {
		if ref, found := missing[s.Name]; found && s.Undefined() && s.Type() == elf.STT_NOTYPE {
			return diag.Errorf(ref.from.object.Name(), "undefined symbol %s in its code for %s", s.Name, c.target).
				WithFix("compile the definition for the device too, or add the library that has it")
		}
	}
	return nil
}
