package parts

import (
	"slices"

	"fatlink/internal/bitcode"
)

// separable returns the symbols that some parts emit, in link order, if no other
// separable parts in the same run of LLVM could change their code. Else it returns nil.
//
// LLVM merges equal constants, weighs the functions that it may specialise against
// one another, and hands inline assembly to one assembler, so the parts must be
// without these. What is left are passes over one kernel at a time.
func separable(parts []*part, users map[*global][]*part) []string {
	var symbols []string
	for _, part := range parts {
		if slices.ContainsFunc(part.own, func(m *module) bool { return m.annotated }) {
			return nil
		}
		for _, g := range part.reached {
			if len(users[g]) > 1 || !g.isSeparable() || g.hasRival() {
				return nil
			}
			if g.kept && g.Name != hostUsedList {
				symbols = append(symbols, g.SymbolName())
			}
		}
	}
	return symbols
}

func (g *global) isSeparable() bool {
	switch {
	case g.Name == hostUsedList, g.isLDS() && !g.kept:
		return true // neither needs a place in the object
	case g.Section != "" || g.Definition == nil || g.Definition.HasAssembly || g.hasUnknownCallees():
		return false
	case g.isCallable():
		return g.inlined && g.copyable() && !g.usesLDS()
	}
	return (g.Kernel || g.Kind == bitcode.Variable && !g.isLDS()) && g.symbol != nil && g.isExported()
}

// hasRival reports whether a neighbour's definition could prevail over g's, if it came first in a shared run.
func (g *global) hasRival() bool {
	return g.symbol != nil && slices.ContainsFunc(g.symbol.mentions, func(other *global) bool {
		return other.defines() && other.module.first() != g.module.first()
	})
}
