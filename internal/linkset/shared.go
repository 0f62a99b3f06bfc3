package linkset

import (
	"debug/elf"
	"path/filepath"
	"sync"

	"fatlink/internal/elfobj"
	"fatlink/internal/symtab"
)

// Shared is a shared library. It registers its own device code, so a link
// needs only its symbols.
type Shared struct {
	Path string
	ELF  *elfobj.File
	// Searched says that it was found by -l, in which case a library with no
	// soname is recorded by its file name and not by its path.
	Searched bool

	symbols func() ([]symtab.Symbol, error)
}

// NewShared wraps a parsed shared library.
func NewShared(file *elfobj.File) *Shared {
	s := &Shared{Path: file.Data.Name(), ELF: file}
	s.symbols = sync.OnceValues(s.readSymbols)
	return s
}

// Symbols are the definitions that an unversioned reference can use, and the
// references. A reference to one version is named s@V.
func (s *Shared) Symbols() ([]symtab.Symbol, error) { return s.symbols() }

func (s *Shared) readSymbols() ([]symtab.Symbol, error) {
	all, err := s.ELF.Symbols(elf.SHT_DYNSYM)
	if err != nil {
		return nil, err
	}
	versions, err := s.ELF.SymbolVersions()
	if err != nil {
		return nil, err
	}
	symbols := make([]symtab.Symbol, 0, len(all))
	for i := range all {
		var version elfobj.SymbolVersion
		if i < len(versions) {
			version = versions[i]
		}
		symbol := symtab.Symbol{Name: all[i].Name, State: symtab.Defined, Weak: all[i].Bind() == elf.STB_WEAK}
		switch {
		case all[i].Bind() == elf.STB_LOCAL:
			continue
		case all[i].Undefined():
			symbol.State = symtab.Undefined
		case version.Local:
			continue
		}
		if version.Name != "" && (version.Hidden || symbol.State == symtab.Undefined) {
			symbol.Name += "@" + version.Name
		}
		symbols = append(symbols, symbol)
	}
	return symbols, nil
}

// Spelling is the arguments with which another link records the library just as
// this one does.
func (s *Shared) Spelling() []string {
	if dir, name := filepath.Split(s.Path); s.Searched {
		return []string{"-L" + dir, "-l:" + name}
	}
	return []string{pathArgument(s.Path)}
}

// Soname is the library's own name for itself, or else its file name.
func (s *Shared) Soname() string {
	entries, _ := s.ELF.Dynamic() // a damaged section is for the linker to report
	for _, entry := range entries {
		if entry.Tag == elf.DT_SONAME {
			return entry.Text
		}
	}
	return filepath.Base(s.Path)
}
