package linkset

import (
	"debug/elf"
	"strings"
	"sync"

	"fatlink/bundler"
	"fatlink/internal/bitcode"
	"fatlink/internal/diag"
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

// Name is the path or archive(member) that users know.
func (o *Object) Name() string { return o.Data.Name() }

// Symbols are the global symbols of the host's half.
func (o *Object) Symbols() ([]symtab.Symbol, error) { return o.symbols() }

// Images is the device code that the object carries.
func (o *Object) Images() ([]bundler.Image, error) { return o.images() }

// Fat reports whether the object carries device code. One whose device code is
// damaged does: whoever needs the code gets the error from Images.
func (o *Object) Fat() bool {
	if o.ELF != nil && !bundler.HasImages(o.ELF) {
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

// ABI is a generation of the table of kernels and variables that the host
// registers. A runtime reads the entries of one generation only.
type ABI uint8

// The generations.
const (
	NoEntries    ABI = iota
	ShortEntries     // 32 bytes, in a section for each kind: clang 14 to 19
	LongEntries      // 56 bytes, in llvm_offload_entries: from clang 20
)

func (abi ABI) String() string {
	return [...]string{"no offload entries", "the offload ABI of clang 19 and older", "the offload ABI of clang 20 and newer"}[abi]
}

// EntrySection tells whether a section holds entries, and of which generation.
// The kind is empty where each entry states its own.
func EntrySection(name string) (ABI, bundler.Kind) {
	switch name {
	case "llvm_offload_entries":
		return LongEntries, ""
	case "omp_offloading_entries":
		return ShortEntries, bundler.OpenMP
	case "cuda_offloading_entries":
		return ShortEntries, bundler.CUDA
	case "hip_offloading_entries":
		return ShortEntries, bundler.HIP
	}
	return NoEntries, ""
}

// Entry is a kernel or device variable that the host registers by name.
type Entry struct {
	Name string
	Kind bundler.Kind // empty if the object does not tell
	ABI  ABI
}

// Entries lists what the object registers. The compiler gives each entry a
// symbol that ends in the device's name for it, in ELF and bitcode alike.
func (o *Object) Entries() ([]Entry, error) {
	symbols, err := o.Symbols()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	var table []byte
	for _, s := range symbols {
		abi, kind := EntrySection(s.Section)
		if abi == NoEntries {
			continue
		}
		// The entry for "#pragma omp requires" names nothing on the device.
		_, name, found := strings.Cut(s.Name, "offloading.entry.")
		if !found || strings.HasPrefix(name, ".requires") {
			continue
		}
		if kind == "" && o.ELF != nil {
			if table == nil {
				if table, err = o.ELF.Bytes(o.ELF.Section(s.Section)); err != nil {
					return nil, err
				}
			}
			kind = o.kindAt(table, s.Value)
		}
		entries = append(entries, Entry{Name: name, Kind: kind, ABI: abi})
	}
	return entries, nil
}

func (o *Object) kindAt(table []byte, entry uint64) bundler.Kind {
	const kindField = 10
	if entry > uint64(len(table)) || entry+kindField+2 > uint64(len(table)) {
		return ""
	}
	switch o.ELF.Order.Uint16(table[entry+kindField:]) {
	case 1:
		return bundler.OpenMP
	case 2:
		return bundler.CUDA
	case 3, 4: // renumbered in clang 21
		return bundler.HIP
	}
	return ""
}

// CommonABI is the one generation that the objects' entries belong to.
func CommonABI(objects []*Object) (ABI, *Object, error) {
	common, witness := NoEntries, (*Object)(nil)
	for _, o := range objects {
		symbols, err := o.Symbols()
		if err != nil {
			return NoEntries, nil, err
		}
		for i := range symbols {
			switch abi, _ := EntrySection(symbols[i].Section); {
			case abi == NoEntries || abi == common:
			case witness == nil:
				common, witness = abi, o
			default:
				return NoEntries, nil, diag.Errorf(o.Name(), "uses %s, but %s uses %s", abi, witness.Name(), common).
					WithFix("compile both with the same clang; a program has one offload runtime, which reads one of the two")
			}
		}
	}
	return common, witness, nil
}
