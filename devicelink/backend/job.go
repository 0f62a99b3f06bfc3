// Package backend turns one target's device objects into one image, with a
// small back end for each family of targets. It only plans: the result is actions.
package backend

import (
	"fatlink/bundler"
	"fatlink/internal/symtab"
	"fatlink/plans"
)

// Input is one device object of a link.
type Input struct {
	Image   bundler.Image // Image.Data.Name() is the path or archive(member) that users know
	Symbols []symtab.Symbol
	Path    string // where the image is on disk, once Job.After has run
}

// Job is the device link of one target. Its inputs are final, and in link order.
type Job struct {
	Kind    bundler.Kind
	Target  bundler.Target
	Inputs  []Input
	Dir     string          // an existing folder for this job alone
	After   []*plans.Action // write the inputs
	Options *Options
	// Host is what a CPU device takes from the host link.
	Host *Host
}

// Linked is a planned device link.
type Linked struct {
	Kind    bundler.Kind
	Target  bundler.Target
	Format  bundler.Format
	Path    string          // of the image, once Actions have run
	Actions []*plans.Action // in an order in which they could run; the last writes Path
}

// Host is the part of the host link that a CPU device link shares.
type Host struct {
	// Native is set when the device is the host's own machine. The host linker
	// then links the image too, and no compiler has to be asked how.
	Native bool
	Linker string
	IsLLD  bool
	// Args are the host's options that apply to the device too. Search are its
	// -L options, for libraries that the user gives to the device linker.
	Args, Search []string
	// Before and After go around the inputs: start files and shared libraries.
	Before, After []string
	// Reads are the files that Before and After stand for.
	Reads []string
	// Open says that the image may leave symbols to the dynamic loader.
	Open bool
}
