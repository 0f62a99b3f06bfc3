// Package kernelobj cuts kernels and variables out of a relocatable amdgcn object
// that LLVM wrote with a section for each.
//
// The bytes of what is cut out do not depend on what else the object holds. Local
// symbols, whose names LLVM numbers across a module, are left behind, as are COMDAT
// groups and the table of significant addresses: each symbol is linked just once.
package kernelobj

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// ErrInseparable is the cause when something would be lost by cutting.
var ErrInseparable = errors.New("its code cannot be cut out")

func inseparable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInseparable, fmt.Sprintf(format, args...))
}

// descriptorSuffix ends the name of a kernel's descriptor. All share one section.
const descriptorSuffix = ".kd"

// Object is a file that has been read.
type Object struct {
	file        *elfobj.File
	symbols     []elfobj.Symbol
	defined     map[string]*elfobj.Symbol      // those that are not local
	relocations map[uint32][]elfobj.Relocation // by the section that they apply to
	common      []*elfobj.Section              // what every piece gets a copy of
	metadata    metadata
}

// Read reads a whole object into memory, so that a piece may replace the file.
func Read(path string) (*Object, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.File(path, "read", err)
	}
	return parse(span.FromBytes(path, data))
}

func parse(data span.Span) (*Object, error) {
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, err
	}
	o := &Object{file: file, defined: map[string]*elfobj.Symbol{}, relocations: map[uint32][]elfobj.Relocation{}}
	if o.symbols, err = file.Symbols(elf.SHT_SYMTAB); err != nil {
		return nil, err
	}
	for i := range o.symbols {
		if s := &o.symbols[i]; s.Bind() != elf.STB_LOCAL && s.Section != 0 {
			o.defined[s.Name] = s
		}
	}
	for i := range file.Sections {
		if err := o.sort(&file.Sections[i]); err != nil {
			return nil, err
		}
	}
	o.metadata, err = readMetadata(file)
	return o, err
}

// sort decides what becomes of a section.
func (o *Object) sort(s *elfobj.Section) (err error) {
	const significantAddresses elf.SectionType = 0x6fff4c03 // SHT_LLVM_ADDRSIG
	hasOwner := slices.ContainsFunc([]string{".text.", ".rodata", ".data.", ".bss."}, func(prefix string) bool {
		return strings.HasPrefix(s.Name, prefix)
	})
	switch {
	case s.Type == elf.SHT_RELA:
		o.relocations[s.Info], err = o.file.Relocations(s)
		slices.SortStableFunc(o.relocations[s.Info], byOffset)
	case s.Name == ".text" || s.Name == ".comment" || s.Name == ".note.GNU-stack": // the first holds padding at most
		o.common = append(o.common, s)
	case hasOwner, s.Name == noteSection, s.Size == 0:
	case !slices.Contains([]elf.SectionType{elf.SHT_SYMTAB, elf.SHT_STRTAB, elf.SHT_GROUP, significantAddresses}, s.Type):
		return inseparable("the object has a section %s", s.Name)
	}
	return err
}

// relocationsOf returns those that lie within a symbol.
func (o *Object) relocationsOf(s *elfobj.Symbol) []elfobj.Relocation {
	all := o.relocations[s.Section]
	from := func(offset uint64) int {
		i, _ := slices.BinarySearchFunc(all, elfobj.Relocation{Offset: offset}, byOffset)
		return i
	}
	return all[from(s.Value):from(max(s.Value, s.Value+s.Size))]
}

func byOffset(a, b elfobj.Relocation) int { return cmp.Compare(a.Offset, b.Offset) }

// CutOut returns an object that holds the named kernels and variables, in that
// order. They must refer to nothing but one another.
func (o *Object) CutOut(names []string) (io.WriterTo, error) {
	p := &piece{from: o, Builder: elfobj.NewBuilder(o.file.Header), numbers: map[string]uint32{}}
	for _, s := range o.common {
		if _, err := p.copySection(s, 0, s.Size); err != nil {
			return nil, err
		}
	}
	var kernels []string
	for _, name := range names {
		if err := p.copySymbol(name); err != nil {
			return nil, err
		}
		if o.defined[name].Type() == elf.STT_FUNC {
			kernels = append(kernels, name)
			if err := p.copySymbol(name + descriptorSuffix); err != nil {
				return nil, err
			}
		}
	}
	if err := p.copyRelocations(); err != nil {
		return nil, err
	}
	note, err := o.metadata.of(kernels)
	if err != nil {
		return nil, err
	}
	p.AddSection(o.file.NoteSection(noteSection, 4, note))
	return p, nil
}
