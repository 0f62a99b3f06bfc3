// Package toolchain asks an installed clang about itself, and remembers the answers.
package toolchain

import "fatlink/internal/facts"

// Clang is one installed clang.
type Clang struct {
	Path  string // with symbolic links resolved
	Major int

	facts facts.Store
}
