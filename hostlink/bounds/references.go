package bounds

import (
	"debug/elf"
	"maps"
	"slices"

	"fatlink/internal/elfobj"
	"fatlink/internal/symtab"
)

// Object is an input that the linker takes.
type Object struct {
	File    *elfobj.File // nil for bitcode
	Symbols []symtab.Symbol
}

// references knows which symbols the objects leave for others to define.
type references struct {
	defined   map[string]bool
	users     map[string][]*elfobj.File
	relocated map[*elfobj.File]map[string]bool // filled at need
}

func referencesOf(objects []Object) *references {
	r := &references{defined: map[string]bool{}, users: map[string][]*elfobj.File{}, relocated: map[*elfobj.File]map[string]bool{}}
	for _, object := range objects {
		for _, s := range object.Symbols {
			if s.State == symtab.Undefined {
				r.users[s.Name] = append(r.users[s.Name], object.File)
			} else {
				r.defined[s.Name] = true
			}
		}
	}
	maps.DeleteFunc(r.users, func(name string, _ []*elfobj.File) bool { return r.defined[name] })
	return r
}

// guessHidden makes up for GCC's LTO objects, whose references only GCC can read.
func (r *references) guessHidden(linked *image) {
	if !r.defined["__gnu_lto_slim"] {
		return
	}
	for _, name := range linked.likelySymbols() {
		if !r.defined[name] {
			r.users[name] = append(r.users[name], nil)
		}
	}
}

func (r *references) undefined() []string { return slices.Sorted(maps.Keys(r.users)) }

// uses reports whether a relocation names the symbol. Without one, no capability
// to it is made.
func (r *references) uses(name string) (bool, error) {
	for _, file := range r.users[name] {
		if file == nil {
			return true, nil
		}
		if r.relocated[file] == nil {
			names, err := relocatedSymbols(file)
			if err != nil {
				return false, err
			}
			r.relocated[file] = names
		}
		if r.relocated[file][name] {
			return true, nil
		}
	}
	return false, nil
}

func relocatedSymbols(file *elfobj.File) (map[string]bool, error) {
	symbols, err := file.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for i := range file.Sections {
		if !file.Sections[i].HoldsRelocations() {
			continue
		}
		relocations, err := file.Relocations(&file.Sections[i])
		if err != nil {
			return nil, err
		}
		for _, r := range relocations {
			if uint64(r.Symbol) < uint64(len(symbols)) && symbols[r.Symbol].Undefined() {
				names[symbols[r.Symbol].Name] = true
			}
		}
	}
	return names, nil
}
