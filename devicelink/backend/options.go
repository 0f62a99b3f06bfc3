package backend

import (
	"fatlink/internal/facts"
	"fatlink/internal/toolchain"
)

// Options are the user's settings for device links.
type Options struct {
	// Clang finds the toolchain. It is called only by a link that needs one.
	Clang func() (*toolchain.Clang, error)
	Facts facts.Store
	// CacheDir is where tools may keep caches of their own; empty when the cache is off.
	CacheDir string
	// Output is the host link's output, after which side files are named.
	Output string

	CompilerArgs []Arg // for clang
	LinkerArgs   []Arg // for the device linker
	SaveTemps    bool
}

// Arg is an argument for the device links of one triple, or of all if Triple is empty.
type Arg struct {
	Triple string
	Value  string
}
