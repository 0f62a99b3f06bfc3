package linkset

import (
	"debug/elf"
	"slices"
	"strings"
	"sync"

	"fatlink/bundler"
	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// Object is a relocatable file, plain or in an archive. Its symbols and device
// code are read when first asked for.
type Object struct {
	Data    span.Span    // named by its path, or archive(member)
	ELF     *elfobj.File // nil for bitcode and for members that are no objects
	Bitcode bool
	// Unbundled says that the file is a bundle, which no linker reads, and that
	// Data is its host entry. clang 14 and HIP's default driver make these for -flto.
	Unbundled bool

	Archive *Archive // nil for a plain object
	Member  string   // its name in Archive
	Offset  int64    // its identity in Archive

	symbols func() ([]symtab.Symbol, error)
	images  func() ([]bundler.Image, error)
	table   func() (*bitcode.SymbolTable, error) // nil unless Bitcode
}

// ReadObject reads an object's section headers. Data that is neither ELF nor
// bitcode gives an object with no symbols.
func ReadObject(data span.Span) (*Object, error) {
	data, err := data.Buffered()
	if err != nil {
		return nil, err
	}
	head, err := data.Head(elfobj.HeaderSize)
	if err != nil {
		return nil, err
	}
	if bundler.HasBundleMagic(head) {
		return readBundle(data)
	}
	o := &Object{Data: data, Bitcode: bitcode.HasMagic(head)}
	if elfobj.HasMagic(head) {
		if o.ELF, err = elfobj.Parse(data); err != nil {
			return nil, err
		}
	}
	if o.Bitcode {
		o.table = sync.OnceValues(func() (*bitcode.SymbolTable, error) { return bitcode.ReadSymbolTable(data) })
	}
	o.symbols = sync.OnceValues(o.readSymbols)
	o.images = sync.OnceValues(func() ([]bundler.Image, error) {
		if o.ELF != nil {
			return bundler.ImagesOfELF(o.ELF)
		}
		return bundler.Images(data)
	})
	return o, nil
}

func (o *Object) readSymbols() ([]symtab.Symbol, error) {
	switch {
	case o.ELF != nil:
		return symtab.FromELF(o.ELF, elf.SHT_SYMTAB)
	case o.Bitcode:
		table, err := o.table()
		if err != nil {
			return nil, err
		}
		return symtab.FromBitcode(table), nil
	}
	return nil, nil
}

func readBundle(data span.Span) (*Object, error) {
	bundle, err := bundler.ReadBundle(data)
	if err != nil {
		return nil, err
	}
	entries, err := bundle.Entries()
	if err != nil {
		return nil, err
	}
	var host span.Span
	if at := slices.IndexFunc(entries, bundler.Entry.IsHost); at >= 0 {
		if head, _ := entries[at].Data.Head(elfobj.HeaderSize); !bundler.HasBundleMagic(head) {
			host = entries[at].Data
		}
	}
	o, err := ReadObject(host.Named(data.Name()))
	if err != nil {
		return nil, err
	}
	o.Unbundled = true
	o.images = sync.OnceValues(func() ([]bundler.Image, error) { return bundler.Images(data) })
	return o, nil
}

// Name is the path or archive(member) that users know.
func (o *Object) Name() string { return o.Data.Name() }

// Symbols are the global symbols of the host's half.
func (o *Object) Symbols() ([]symtab.Symbol, error) { return o.symbols() }

// Images is the device code that the object carries.
func (o *Object) Images() ([]bundler.Image, error) { return o.images() }

// Fat reports whether the object carries device code. One whose device code is
// damaged does: whoever needs the code gets the error from Images.
func (o *Object) Fat() bool {
	if o.ELF != nil && !o.Unbundled && !bundler.HasImages(o.ELF) {
		return false
	}
	images, err := o.Images()
	return len(images) > 0 || err != nil
}

// Finished reports whether the object comes from a partial link that linked its
// OpenMP device code for good. It registers that code itself.
func (o *Object) Finished() bool {
	return o.ELF != nil && o.ELF.Section(bundler.OffloadSectionName+".relocatable") != nil
}

// DependentLibraries is the type of the section in which an object names libraries.
const DependentLibraries elf.SectionType = 0x6fff4c04

// Libraries are those that the object asks for with "#pragma comment(lib)".
// Damage is for the linker, or for Symbols, to report.
func (o *Object) Libraries() []string {
	switch {
	case o.ELF != nil:
		names, _ := o.ELF.Bytes(o.ELF.SectionOfType(DependentLibraries))
		return strings.FieldsFunc(string(names), func(r rune) bool { return r == 0 })
	case o.Bitcode:
		if table, err := o.table(); err == nil {
			return table.DependentLibraries
		}
	}
	return nil
}

// Definition returns the host's half's definition of a symbol, or nil.
func (o *Object) Definition(name string) *symtab.Symbol {
	symbols, _ := o.Symbols() // an unreadable table defines nothing
	for i := range symbols {
		if symbols[i].Name == name && symbols[i].State != symtab.Undefined {
			return &symbols[i]
		}
	}
	return nil
}
