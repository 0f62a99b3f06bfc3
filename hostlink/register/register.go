// Package register writes the host object that carries linked device images and
// hands them to the offload runtime when the program starts.
//
// The compiler describes each kernel and device variable with an entry in one
// named section, and the host linker gathers those into a table between
// __start_SECTION and __stop_SECTION. OpenMP's runtime takes the table whole;
// for CUDA and HIP the object's constructor walks it.
//
// The object is position-independent, reaches its images only through 64-bit
// pointers, and carries every mark of control-flow protection, since a program
// keeps a mark only if all of its objects have it.
package register

import (
	"debug/elf"
	"io"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/version"
)

// Object describes the registration object of one offload kind.
type Object struct {
	Header elfobj.Header // of any host object: x86-64 or AArch64
	Kind   bundler.Kind  // OpenMP, CUDA or HIP
	Layout Layout
	// EmptyTable says that no object of the link has an entry.
	EmptyTable bool
	// Images are one linked image for each target with OpenMP, and the one fat
	// binary with CUDA and HIP.
	Images []bundler.Image
	// Suffix is set in a partial link, to letters, digits and underscores that no
	// other partial link uses. FinishPartialLink takes the same one.
	Suffix string
	// Defines lists the symbols that objects of HIP's default driver leave for the
	// link to define; see IsFatbinSymbol. Those objects register themselves.
	Defines []string
	// HostObjects are the inputs that have HIP entries. They are read only with
	// Layout32, whose entries do not say enough to register a managed variable.
	HostObjects []span.Span
	// OtherImageBytes is the size of the images in the link's other registration objects.
	OtherImageBytes int64
}

// Write writes the object. The images are streamed.
func Write(w io.Writer, o Object) error {
	b, err := newBuilder(o)
	if err != nil {
		return err
	}
	if o.Kind == bundler.OpenMP {
		b.registerImages()
	} else if err := b.registerFatbin(); err != nil {
		return err
	}
	b.addMarks()
	_, err = b.WriteTo(w)
	return err
}

// References lists the functions that an object of this kind may call.
func References(kind bundler.Kind) []string {
	if kind == bundler.OpenMP {
		return []string{registerLib, unregisterLib, atExit}
	}
	return runtimeOf(kind).functions()
}

// builder is a registration object in the making.
type builder struct {
	*elfobj.Builder
	Object
	code
	undefined map[string]symbol
}

// symbol is a number that elfobj.Builder gave.
type symbol uint32

func newBuilder(o Object) (*builder, error) {
	if o.Kind != bundler.OpenMP && o.Kind != bundler.CUDA && o.Kind != bundler.HIP {
		return nil, diag.Errorf("", "cannot register device code of kind %q", o.Kind).
			WithFix("link this program with the tools of its compiler; fatlink registers openmp, cuda and hip")
	}
	if o.Kind != bundler.OpenMP && len(o.Images) != 1 {
		return nil, diag.Errorf("", "%s registers one fat binary, not %d", o.Kind, len(o.Images))
	}
	if o.Layout != Layout32 && o.Layout != Layout56 && (o.Layout != NoEntries || o.Kind != bundler.HIP) {
		return nil, diag.Errorf("", "%s has no entries of %d bytes", o.Kind, o.Layout)
	}
	b := &builder{
		Builder:   elfobj.NewBuilder(elfobj.Header{Class: o.Header.Class, Order: o.Header.Order, Machine: o.Header.Machine}),
		Object:    o,
		undefined: map[string]symbol{},
	}
	switch is64 := o.Header.Class == elf.ELFCLASS64; {
	case is64 && o.Header.Machine == elf.EM_X86_64:
		b.machine = x86{&b.text}
	case is64 && o.Header.Machine == elf.EM_AARCH64:
		b.machine = aarch64{&b.text}
	default:
		return nil, diag.Errorf("", "cannot register device code in a program for %v (%v)", o.Header.Machine, o.Header.Class).
			WithFix("link this program with the tools of its compiler; fatlink's hosts are x86-64 and AArch64")
	}
	return b, nil
}

// define names the start of a section.
func (b *builder) define(name string, section uint32, size int64) symbol {
	return symbol(b.AddSymbol(elfobj.Symbol{
		Name: name, Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_OBJECT), Section: section, Size: uint64(size),
	}))
}

func (b *builder) refer(name string, visibility elf.SymVis) symbol {
	if b.undefined[name] == 0 {
		b.undefined[name] = symbol(b.AddSymbol(elfobj.Symbol{
			Name: name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE), Other: uint8(visibility),
		}))
	}
	return b.undefined[name]
}

// addMarks adds what the object says about itself: its maker, that it needs no
// executable stack, and the protections that its code honours.
func (b *builder) addMarks() {
	b.AddSection(elfobj.NewSection{
		Name: ".comment", Type: elf.SHT_PROGBITS, Flags: elf.SHF_MERGE | elf.SHF_STRINGS, EntrySize: 1,
		Contents: span.Of([]byte("\x00Device code linked by fatlink " + version.String() + "\x00")),
	})
	b.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS})
	abi := b.machine.abi()
	b.AddSection(b.Header.PropertyNote(b.Header.FeatureProperty(abi.featureProperty, abi.features)))
}
