package bounds

import (
	"debug/elf"
	"slices"
	"strings"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

const (
	flagRetain elf.SectionFlag = 0x200000   // SHF_GNU_RETAIN
	flagLarge  elf.SectionFlag = 0x10000000 // SHF_X86_64_LARGE
)

const wrapPrefix = "__wrap_"

// padObject is the object that ends the link line.
type padObject struct {
	builder  *elfobj.Builder
	unpadded *image
	wraps    bool // the linker overrides an object's __stop_X, but obeys --wrap
	args     []string
	used     bool
}

// newPadObject gives the object the output's own properties, so that it takes no
// feature away.
func newPadObject(unpadded *image, properties []elfobj.Property, wraps bool) *padObject {
	header := unpadded.Header
	if header.OSABI == elf.ELFOSABI_NONE {
		header.OSABI = elf.ELFOSABI_LINUX // without it, GNU ld ignores SHF_GNU_RETAIN
	}
	o := &padObject{builder: elfobj.NewBuilder(header), unpadded: unpadded, wraps: wraps}
	// As the only object with this note, it would make GNU ld give an executable stack.
	if slices.ContainsFunc(unpadded.segments, func(s elfobj.Segment) bool { return s.Type == elf.PT_GNU_STACK }) {
		o.builder.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS})
	}
	var features []elfobj.Property
	for _, p := range properties {
		if header.Machine != elf.EM_AARCH64 || p.Type != elfobj.PropertyAArch64PAuth { // GNU ld warns about that one
			features = append(features, p)
		}
	}
	if len(features) > 0 {
		o.builder.AddSection(header.PropertyNote(features...))
	}
	return o
}

// pad aligns both ends of a section, with an empty one of the same name. Another
// before it holds the symbol for the end of the contents.
func (o *padObject) pad(s *elfobj.Section, align uint64, endSymbol string) {
	o.used = true
	empty := elfobj.NewSection{
		Name: s.Name, Type: s.Type,
		Flags: s.Flags&(elf.SHF_ALLOC|elf.SHF_WRITE|elf.SHF_EXECINSTR|elf.SHF_TLS|flagLarge) | flagRetain,
	}
	if endSymbol != "" {
		symbol := o.symbol(endSymbol)
		symbol.Section = o.builder.AddSection(empty)
		if o.wraps {
			symbol.Name, symbol.Other = wrapPrefix+endSymbol, uint8(elf.STV_HIDDEN)
			o.args = append(o.args, "--wrap="+endSymbol)
		}
		o.builder.AddSymbol(symbol)
	}
	empty.Align = align
	o.builder.AddSection(empty)
}

// restrict gives a symbol that a script now defines the visibility that the linker
// gave it. With the default one, another module's table could preempt it.
func (o *padObject) restrict(name string) {
	if name != "" {
		o.used = true
		o.builder.AddSymbol(o.symbol(name))
	}
}

func (o *padObject) symbol(name string) elfobj.Symbol {
	visibility := elf.STV_HIDDEN
	switch was, kept := o.unpadded.symbols[name]; {
	case kept && was.Bind() != elf.STB_LOCAL:
		visibility = was.Visibility()
	case !kept && strings.HasPrefix(name, "__stop_"):
		visibility = elf.STV_PROTECTED
	}
	return elfobj.Symbol{Name: name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE), Other: uint8(visibility)}
}

func (o *padObject) finish() (object span.List, args []string, err error) {
	if o.used {
		object, err = o.builder.Spans()
	}
	return object, o.args, err
}
