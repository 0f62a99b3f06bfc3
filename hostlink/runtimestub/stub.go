// Package runtimestub spares GNU ld the reading of LLVM.
//
// To check a program's shared libraries for undefined symbols, GNU ld loads all
// that they depend on. The OpenMP offload runtime depends on libLLVM, and loading
// that takes most of a small link's time. A stub of the runtime has its soname
// and its definitions but no dependencies, so the user's own libraries are checked
// as ever.
//
// The dependencies have one more effect: a program exports each of its symbols
// that any of them mentions, such as its own malloc or operator new. So the stub
// refers to exactly those, and the program's dynamic symbols stay the same.
package runtimestub

import (
	"context"
	"debug/elf"
	"io"
	"slices"
	"strings"

	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// Runtime is the library to stand in for.
type Runtime struct {
	library *linkset.Shared
	names   nameSet
}

// Probe learns what the library's dependencies mention. They are looked for in
// first, then in the library's own run path, then in last. It fails if one is
// missing, which is for the linker to report.
func Probe(ctx context.Context, library *linkset.Shared, first, last []string, store facts.Store) (*Runtime, error) {
	names, err := (&closure{first: first, last: last}).names(ctx, library, store)
	return &Runtime{library: library, names: names}, err
}

// Exports lists the program's definitions that the real runtime would make it export.
func (r *Runtime) Exports(set *linkset.Set) []string {
	candidates := []string{"_end", "end", "_edata", "edata", "_etext", "etext", "__etext", "__bss_start", "__executable_start"}
	for _, input := range set.Inputs {
		if input.Names != nil {
			candidates = append(candidates, input.Names.Defines...)
		}
	}
	exports := slices.DeleteFunc(candidates, func(name string) bool { return !r.names.has(name) })
	for _, taken := range set.Taken {
		symbols, _ := taken.Symbols() // read without fault when it was taken
		for _, s := range symbols {
			if name, _, _ := strings.Cut(s.Name, "@"); s.State != symtab.Undefined && !s.Hidden && r.names.has(name) {
				exports = append(exports, name)
			}
		}
	}
	slices.Sort(exports)
	return slices.Compact(exports)
}

// WriteStub writes the stub for a program with these exports.
func (r *Runtime) WriteStub(w io.Writer, exports []string) error {
	stub, err := r.library.ELF.Stub()
	if err != nil {
		return err
	}
	// A strong reference that the program satisfies stays, as it may be what
	// brought the definition out of an archive.
	mentioned := map[string]bool{}
	stub.Symbols = slices.DeleteFunc(stub.Symbols, func(s elfobj.StubSymbol) bool {
		_, exported := slices.BinarySearch(exports, s.Name)
		if s.Undefined() && (!exported || s.Version.Name != "") {
			return true
		}
		mentioned[s.Name] = true
		return false
	})
	for _, name := range exports {
		if !mentioned[name] {
			stub.Symbols = append(stub.Symbols, elfobj.StubSymbol{Symbol: elfobj.Symbol{Name: name, Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_NOTYPE)}})
		}
	}
	_, err = stub.WriteTo(w)
	return err
}
