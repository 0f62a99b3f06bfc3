package backend

import (
	"fmt"

	"fatlink/internal/symtab"
	"fatlink/internal/toolchain"
)

const allowDuplicates = "--allow-multiple-definition"

// toleratedDuplicates returns a warning for each pair of bitcode inputs that
// define one symbol, if this clang's own wrapper would take the first in silence.
// HIP's default driver never did, nor did any clang for machine code.
func (l *link) toleratedDuplicates() (warnings []string) {
	if !l.ltoInWrapper() || l.clang.Major <= toolchain.LastWithOwnOpenMPLink || l.Options.BundleKind != "" {
		return nil
	}
	first, warned := map[string]int{}, map[[2]int]bool{}
	for i, input := range l.Inputs {
		for _, s := range input.Symbols {
			if s.State != symtab.Defined || s.Weak {
				continue
			}
			earlier, seen := first[s.Name]
			switch pair := [2]int{earlier, i}; {
			case !seen:
				first[s.Name] = i
			case isCompiled(input) || isCompiled(l.Inputs[earlier]):
				return nil
			case !warned[pair]:
				warned[pair] = true
				warnings = append(warnings, fmt.Sprintf("fatlink: warning: %s: its %s for %s is ignored, since %s defines it first; clang 22 refuses this\n",
					input.Image.Data.Name(), s.Name, l.label(), l.Inputs[earlier].Image.Data.Name()))
			}
		}
	}
	return warnings
}
