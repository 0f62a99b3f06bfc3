package linkset

import (
	"debug/elf"
	"slices"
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
	o.symbols = sync.OnceValues(func() ([]symtab.Symbol, error) {
		if o.ELF != nil {
			return symtab.FromELF(o.ELF, elf.SHT_SYMTAB)
		}
		return symtab.Read(data)
	})
	o.images = sync.OnceValues(func() ([]bundler.Image, error) {
		if o.ELF != nil {
			return bundler.ImagesOfELF(o.ELF)
		}
		return bundler.Images(data)
	})
	return o, nil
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
