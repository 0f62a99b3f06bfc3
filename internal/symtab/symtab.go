// Package symtab gives the symbols of an ELF or bitcode object as a linker sees
// them: the global ones, in the file's order.
package symtab

import (
	"debug/elf"

	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// State says whether a file offers a symbol or needs it.
type State uint8

// The states of a symbol.
const (
	Undefined State = iota
	Common
	Defined
)

// Symbol is a global symbol of one object.
type Symbol struct {
	Name     string
	Section  string // of a definition; bitcode names only explicit sections
	Value    uint64 // offset in Section; 0 in bitcode
	State    State
	Weak     bool
	Hidden   bool
	Function bool
}

// Read returns the global symbols of an object. Data of any other kind, such as
// PTX text, has none.
func Read(data span.Span) ([]Symbol, error) {
	head, err := data.Head(elfobj.HeaderSize)
	if bitcode.HasMagic(head) {
		table, err := bitcode.ReadSymbolTable(data)
		if err != nil {
			return nil, err
		}
		return FromBitcode(table), nil
	}
	if err != nil || !elfobj.HasMagic(head) {
		return nil, err
	}
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, err
	}
	return FromELF(file, elf.SHT_SYMTAB)
}

// FromELF returns the global symbols of one of a file's tables.
func FromELF(file *elfobj.File, table elf.SectionType) ([]Symbol, error) {
	const largeCommon = 0xff02 // SHN_X86_64_LCOMMON
	globals, err := file.GlobalSymbols(table)
	if err != nil {
		return nil, err
	}
	symbols := make([]Symbol, 0, len(globals))
	for i := range globals {
		g := &globals[i]
		if g.Bind() == elf.STB_LOCAL {
			continue
		}
		s := Symbol{
			Name: g.Name, Section: file.Sections[g.Section].Name, Value: g.Value, State: Defined,
			Weak:     g.Bind() == elf.STB_WEAK,
			Hidden:   g.Visibility() == elf.STV_HIDDEN || g.Visibility() == elf.STV_INTERNAL,
			Function: g.Type() == elf.STT_FUNC || g.Type() == elf.STT_GNU_IFUNC,
		}
		switch {
		case g.Undefined():
			s.State = Undefined
		case g.Special == elf.SHN_COMMON, g.Special == largeCommon && file.Machine == elf.EM_X86_64:
			s.State = Common
		}
		symbols = append(symbols, s)
	}
	return symbols, nil
}

// FromBitcode returns the symbols of a bitcode file's table.
func FromBitcode(table *bitcode.SymbolTable) []Symbol {
	symbols := make([]Symbol, len(table.Symbols))
	for i, b := range table.Symbols {
		s := Symbol{
			Name: b.Name, Section: b.Section, State: Defined,
			Weak: b.Weak, Hidden: b.Visibility == bitcode.Hidden, Function: b.Function,
		}
		switch {
		case b.Undefined:
			s.State, s.Section = Undefined, ""
		case b.Common:
			s.State = Common
		}
		symbols[i] = s
	}
	return symbols
}
