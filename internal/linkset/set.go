// Package linkset is what the host side of a link decides and the device side
// reads: the ordered inputs, the objects that the host linker takes, the members
// that it leaves, and who defines what.
package linkset

import "strings"

// Input is one file of the link, at one place on the line. Exactly one of the
// first four fields is set.
type Input struct {
	Object  *Object
	Archive *Archive
	Shared  *Shared
	Names   *Names

	Whole    bool // under --whole-archive
	AsNeeded bool
	Group    int // inputs of one group share a number above 0

	// Item is the index of the line's item that led to it. Direct says that the
	// item names this very file, and not a script that names it.
	Item   int
	Direct bool
}

// Names are symbols that an option or a script needs or defines.
type Names struct {
	Source  string // for explanations: "--defsym", or a script's path
	Needs   []string
	Defines []string
}

// Taken is an object that the host linker loads.
type Taken struct {
	*Object
	Position int  // index of the Input through which it came
	Whole    bool // it came by --whole-archive
	// Symbol brought a member in, and Referrer is who needed it.
	Symbol, Referrer string
}

// Owner is where the host link gets a symbol from. At most one of Object and
// Shared is set; neither, if nothing defines it or an option does.
type Owner struct {
	Object *Taken
	Shared *Shared
	Weak   bool
}

// Set is the outcome of choosing members, by either route.
type Set struct {
	Inputs []Input
	// Taken is in the order of precedence: of two equal definitions, the earlier wins.
	Taken []*Taken
	// Owner looks a symbol up.
	Owner func(symbol string) Owner
	// Offers lists the inputs whose index or dynamic symbols have a symbol, in line order.
	Offers func(symbol string) []Offer
	// LooksBack says that the linker serves a reference from an earlier archive.
	LooksBack bool

	// Wraps are the symbols of --wrap.
	Wraps   []string
	Aliases []Alias
	// AllowsDuplicates is --allow-multiple-definition.
	AllowsDuplicates bool
	// AllowsUndefined says that an option lets the objects' references go unresolved.
	AllowsUndefined bool
	// CollectsSections is --gc-sections.
	CollectsSections bool
}

// Offer is a definition that an archive member or a shared library holds out.
type Offer struct {
	Position int   // index of the Input
	Offset   int64 // of the member, if the Input is an archive
}

// Alias is one --defsym, or a script's assignment of one symbol to another.
type Alias struct {
	Text   string // as written: name=expression
	Symbol string
	Needs  []string
	// Provided says that it yields to any other definition.
	Provided bool
}

// Fat lists the taken objects that carry device code.
func (s *Set) Fat() []*Taken {
	var fat []*Taken
	for _, taken := range s.Taken {
		if taken.Fat() {
			fat = append(fat, taken)
		}
	}
	return fat
}

// Objects strips what is known about why they were taken.
func Objects(taken []*Taken) []*Object {
	objects := make([]*Object, len(taken))
	for i, t := range taken {
		objects[i] = t.Object
	}
	return objects
}

// Path is the input's file; "" for names, and for the objects of --start-lib.
func (in Input) Path() string {
	switch {
	case in.Object != nil:
		return in.Object.Name()
	case in.Shared != nil:
		return in.Shared.Path
	case in.Archive != nil:
		return in.Archive.Path
	}
	return ""
}

// Bundle returns the object, or a member of the archive, if the input is made
// of bundles, which no linker reads. Otherwise it is nil.
func (in Input) Bundle() *Object {
	switch {
	case in.Object != nil && in.Object.Unbundled:
		return in.Object
	case in.Archive != nil:
		return in.Archive.firstBundle()
	}
	return nil
}

// Spelling is the arguments that name the input to a linker. Names have none.
func (in Input) Spelling() []string {
	switch {
	case in.Names != nil:
		return nil
	case in.Shared != nil:
		return in.Shared.Spelling()
	case in.Object != nil || in.Archive.File != nil:
		return []string{pathArgument(in.Path())}
	}
	args := []string{"--start-lib"}
	for offset := range int64(len(in.Archive.members)) {
		args = append(args, pathArgument(in.Archive.members[offset].Name()))
	}
	return append(args, "--end-lib")
}

// pathArgument keeps a path from being read as an option, a response file or a sysroot.
func pathArgument(path string) string {
	if strings.IndexAny(path, "-@=$") == 0 {
		return "./" + path
	}
	return path
}
