package hostlink

import (
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/hostlink/register"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// foreignRegistration finds an object from LLVM's own tools that registers the
// link's entries. It is there when those tools run fatlink as their linker.
func (l *Link) foreignRegistration() (positions []int) {
	for position, input := range l.Resolved.Inputs {
		if input.Object == nil || input.Object.Fat() {
			continue
		}
		symbols, _ := input.Object.Symbols() // read without fault when it was taken
		if slices.ContainsFunc(symbols, isEntriesBound) && slices.ContainsFunc(symbols, callsRuntime) && !slices.ContainsFunc(symbols, isExported) {
			positions = append(positions, position)
		}
	}
	return positions
}

func isEntriesBound(s symtab.Symbol) bool {
	section, isBound := strings.CutPrefix(s.Name, "__start_")
	abi, _ := linkset.EntrySection(section)
	return isBound && abi != linkset.NoEntries
}

// callsRuntime tells a registration object from a user's that only reads the table.
func callsRuntime(s symtab.Symbol) bool {
	return s.State == symtab.Undefined && registersImages(s.Name)
}

func isExported(s symtab.Symbol) bool { return s.State != symtab.Undefined && !s.Hidden && !s.Weak }

func (l *Link) dropForeignRegistration(inv *Invocation) {
	for _, position := range l.foreignRegistration() {
		inv.replaceItem(l.Resolved.Inputs[position].Item, "fatlink registers the images itself")
	}
}

// AlreadyLinked lists the kinds whose device link was done before this link.
// For a CPU device fatlink does it again, and with the right members; for a GPU,
// it would lack the options that were given to the first.
func (l *Link) AlreadyLinked(set *linkset.Set, onlyCPU bool) []bundler.Kind {
	if !onlyCPU && len(l.foreignRegistration()) > 0 {
		return []bundler.Kind{bundler.OpenMP, bundler.CUDA, bundler.HIP}
	}
	for _, t := range set.Taken {
		symbols, _ := t.Symbols() // read without fault when it was taken
		for _, s := range symbols {
			if s.State == symtab.Undefined && register.IsFatbinSymbol(s.Name) && t.Fat() && set.Owner(s.Name).Object != nil {
				return []bundler.Kind{bundler.HIP}
			}
		}
	}
	return nil
}
