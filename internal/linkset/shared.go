package linkset

import (
	"debug/elf"
	"path/filepath"
	"strings"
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

	tables func() (*elfobj.Interface, error)
}

// NewShared wraps a parsed shared library.
func NewShared(file *elfobj.File) *Shared {
	return &Shared{Path: file.Data.Name(), ELF: file, tables: sync.OnceValues(file.Interface)}
}

// Definition returns what a reference to name would get, or nil.
// If the library cannot be read, References says so.
func (s *Shared) Definition(name string) *symtab.Symbol {
	tables, err := s.tables()
	if err != nil {
		return nil
	}
	plain, _, _ := strings.Cut(name, "@") // the library most likely has that version too
	definition, found := tables.Lookup(plain)
	if !found {
		return nil
	}
	return &symtab.Symbol{Name: name, State: symtab.Defined, Weak: definition.Bind() == elf.STB_WEAK}
}

// References are the symbols that the library needs. Those that it needs in one
// version are listed only on request.
func (s *Shared) References(versioned bool) ([]symtab.Symbol, error) {
	tables, err := s.tables()
	if err != nil {
		return nil, err
	}
	undefined, err := tables.References(versioned)
	if err != nil {
		return nil, err
	}
	var references []symtab.Symbol
	for _, reference := range undefined {
		references = append(references, symtab.Symbol{Name: reference.Name, Weak: reference.Bind() == elf.STB_WEAK})
	}
	return references, nil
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
