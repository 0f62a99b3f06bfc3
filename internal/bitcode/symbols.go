package bitcode

import (
	"encoding/binary"
	"strings"

	"fatlink/internal/span"
)

// SymbolTable is a bitcode file as a linker sees it.
type SymbolTable struct {
	Triple             string
	Symbols            []Symbol // the global ones, without LLVM's own llvm.*
	DependentLibraries []string

	embeds bool // something is in offloadingSection
}

// Symbol is a global symbol.
type Symbol struct {
	Name       string
	Section    string // only where the source names one
	Visibility Visibility
	Undefined  bool
	Weak       bool
	Common     bool
	Function   bool
}

// SymbolTable returns the table that the file stores. If it has none that we
// can read, the table is made from the modules, and then lacks any symbols
// that only module-level assembly mentions.
func (f *File) SymbolTable() (*SymbolTable, error) {
	if table, err := f.storedSymbolTable(); table != nil || err != nil {
		return table, err
	}
	return f.derivedSymbolTable()
}

func (f *File) derivedSymbolTable() (*SymbolTable, error) {
	modules, err := f.Modules(Data)
	if err != nil {
		return nil, err
	}
	table := &SymbolTable{Triple: modules[0].Triple}
	for _, module := range modules {
		for _, kind := range []Kind{Function, Variable, Alias, IFunc} {
			for i := range module.Globals {
				if global := &module.Globals[i]; global.Kind == kind && global.IsSymbol() {
					table.Symbols = append(table.Symbols, module.symbol(global))
				}
			}
		}
		table.DependentLibraries = append(table.DependentLibraries, module.DependentLibraries()...)
	}
	return table, nil
}

// IsSymbol reports whether a linker resolves the global by its name.
func (g *Global) IsSymbol() bool {
	return g.Linkage != Internal && !strings.HasPrefix(g.Name, "llvm.") && g.Section != "llvm.metadata"
}

// SymbolName is the name that an ELF linker sees. A leading \x01 only turns mangling off.
func (g *Global) SymbolName() string { return strings.TrimPrefix(g.Name, "\x01") }

func (m *Module) symbol(global *Global) Symbol {
	symbol := Symbol{
		Name:       global.SymbolName(),
		Visibility: global.Visibility,
		Undefined:  !global.Defined || global.Linkage == AvailableExternally,
		Weak:       global.Linkage.Weak(),
		Common:     global.Linkage == Common,
	}
	if base := m.base(global); base != nil {
		symbol.Section, symbol.Function = base.Section, base.Kind != Variable
	}
	return symbol
}

// The stored table is made of 32-bit words. A string is an offset and a size in
// the string table; an array is an offset and a count in the symbol table.
const (
	// Positions in the header.
	tableVersion   = 0
	tableModules   = 3
	tableSymbols   = 7
	tableUncommons = 9
	tableTriple    = 11
	tableLibraries = 17
	tableWords     = 19

	// A symbol has two names, a comdat and flags. Those with flagUncommon
	// each take the next of the uncommon entries, which end with a section's name.
	symbolFlags   = 5
	symbolWords   = 6
	uncommonWords = 6
	stringWords   = 2

	oldestTableVersion = 3
	newestTableVersion = 4
)

// Flags of a stored symbol.
const (
	flagVisibility = 3
	flagUncommon   = 1 << 2
	flagUndefined  = 1 << 3
	flagWeak       = 1 << 4
	flagCommon     = 1 << 5
	flagGlobal     = 1 << 10
	flagLLVMOnly   = 1 << 11
	flagExecutable = 1 << 13
)

type words []byte

func (w words) at(i int) uint64 { return uint64(binary.LittleEndian.Uint32(w[i*wordSize:])) }

// storedTable decodes the blob. As with bits, a fault sticks.
type storedTable struct {
	blob    words
	names   string
	budget  span.NameBudget
	damaged bool
}

func (t *storedTable) text(entry words, i int) string {
	s, ok := substring(t.names, entry.at(i), entry.at(i+1))
	t.damaged = t.damaged || !ok
	t.budget.Spend(s)
	return s
}

// array returns the array that the header names at a position.
func (t *storedTable) array(position int, entryWords uint64) words {
	offset, size := t.blob.at(position), t.blob.at(position+1)*entryWords*wordSize
	if offset+size > uint64(len(t.blob)) {
		t.damaged = true
		return nil
	}
	return t.blob[offset:][:size]
}

// storedSymbolTable returns nil where LLVM would rebuild the table too: there is
// none, its version is unknown, or modules were appended after it was written.
func (f *File) storedSymbolTable() (*SymbolTable, error) {
	index, modules := -1, 0
	for i, block := range f.blocks {
		if block.id == blockModule {
			modules++
		} else if block.id == blockSymbols && index < 0 {
			index = i
		}
	}
	if index < 0 {
		return nil, nil
	}
	blob, err := f.blob(blockSymbols, index)
	if err != nil || len(blob) < tableWords*wordSize {
		return nil, err
	}
	stored := storedTable{blob: blob}
	if version := stored.blob.at(tableVersion); version < oldestTableVersion || version > newestTableVersion ||
		stored.blob.at(tableModules+1) != uint64(modules) {
		return nil, nil
	}
	names, err := f.blob(blockStrings, index)
	if err != nil {
		return nil, err
	}
	stored.names, stored.budget = string(names), span.NewNameBudget(len(names))
	table := stored.decode()
	if stored.damaged {
		return nil, f.blocks[index].body.Damaged(0, "the bitcode symbol table points outside itself")
	}
	return table, stored.budget.Check(f.blocks[index].body)
}

func (t *storedTable) decode() *SymbolTable {
	uncommonSize := uncommonWords
	if t.blob.at(tableVersion) == newestTableVersion {
		uncommonSize++ // LLVM 23 gives a common symbol's size in 64 bits
	}
	entries, uncommons := t.array(tableSymbols, symbolWords), t.array(tableUncommons, uint64(uncommonSize))
	table := &SymbolTable{Triple: t.text(t.blob, tableTriple), Symbols: make([]Symbol, 0, len(entries)/(symbolWords*wordSize))}
	for ; len(entries) > 0; entries = entries[symbolWords*wordSize:] {
		flags, section := entries.at(symbolFlags), ""
		if flags&flagUncommon != 0 {
			if len(uncommons) == 0 {
				t.damaged = true
				break
			}
			section, uncommons = t.text(uncommons, uncommonSize-stringWords), uncommons[uncommonSize*wordSize:]
		}
		table.embeds = table.embeds || section == offloadingSection
		if flags&(flagGlobal|flagLLVMOnly) == flagGlobal {
			table.Symbols = append(table.Symbols, Symbol{
				Name: t.text(entries, 0), Section: section, Visibility: Visibility(flags & flagVisibility),
				Undefined: flags&flagUndefined != 0, Weak: flags&flagWeak != 0,
				Common: flags&flagCommon != 0, Function: flags&flagExecutable != 0,
			})
		}
	}
	for rest := t.array(tableLibraries, stringWords); len(rest) > 0; rest = rest[stringWords*wordSize:] {
		table.DependentLibraries = append(table.DependentLibraries, t.text(rest, 0))
	}
	return table
}
