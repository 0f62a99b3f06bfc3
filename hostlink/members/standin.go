package members

import (
	"bytes"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	"fatlink/hostlink/linker"
	"fatlink/internal/ar"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// A relocatable link refuses shared libraries, so objects with the same symbols
// stand in for them, and for the names that scripts and options bring.
//
// Where a library counts only once it is needed, its stand-in is the one member
// of an archive, for which every linker has just that rule.

// standIn is one such file.
type standIn struct {
	suffix          string // ".a" makes it lazy
	defines, refers bool
}

func (p *PartialLink) standInsFor(input linkset.Input) []standIn {
	eager, lazy := standIn{".o", true, true}, standIn{".a", true, true}
	switch rules := p.Linker.Rules; {
	case input.Names != nil:
		return []standIn{eager}
	case input.Shared == nil:
		return nil
	case input.AsNeeded && (rules.ForgetsUnneeded || rules.Extraction == linker.Ranked):
		return []standIn{lazy}
	case rules.Extraction == linker.Ranked: // its definitions rank as an archive's
		return []standIn{{".a", true, false}, {".o", false, true}}
	}
	return []standIn{eager}
}

// standIns are the paths of the files that replace an input; nil if it stays.
func (p *PartialLink) standIns(position int) []string {
	var paths []string
	for _, s := range p.standInsFor(p.Resolved.Inputs[position]) {
		paths = append(paths, filepath.Join(p.dir, fmt.Sprint("stand-in-", position, s.suffix)))
	}
	return paths
}

func (p *PartialLink) writeStandIns() error {
	for position, input := range p.Resolved.Inputs {
		for i, s := range p.standInsFor(input) {
			data, err := p.standInBytes(input, s)
			if err == nil {
				err = scratch.Copy(p.standIns(position)[i], span.Of(data))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *PartialLink) standInBytes(input linkset.Input, s standIn) ([]byte, error) {
	symbols, threadLocal, err := p.symbolsOf(input)
	if err != nil {
		return nil, err
	}
	header := p.Resolved.Machine
	header.OSABI = elf.ELFOSABI_NONE
	b := elfobj.NewBuilder(header)
	b.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS, Align: 1})
	data := b.AddSection(elfobj.NewSection{Name: ".bss", Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: 1})
	tls := b.AddSection(elfobj.NewSection{Name: ".tbss", Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE | elf.SHF_TLS, Align: 1})

	var index []string
	for _, symbol := range symbols {
		isDefinition := symbol.State != symtab.Undefined
		if isDefinition && (!s.defines || p.withheld[symbol.Name]) || !isDefinition && !s.refers {
			continue
		}
		// A weak definition keeps members out as a library's does, and yields to any object.
		bind, kind, section := elf.STB_GLOBAL, elf.STT_NOTYPE, data
		if symbol.Weak || isDefinition && p.Linker.Rules.Extraction != linker.Ranked {
			bind = elf.STB_WEAK
		}
		if threadLocal[symbol.Name] { // linkers refuse to mix TLS with other types
			kind, section = elf.STT_TLS, tls
		}
		if isDefinition {
			index = append(index, symbol.Name)
		} else {
			section = 0
		}
		b.AddSymbol(elfobj.Symbol{Name: symbol.Name, Info: elf.ST_INFO(bind, kind), Section: section})
	}
	return encode(b, s.suffix == ".a", index)
}

func encode(b *elfobj.Builder, inArchive bool, index []string) ([]byte, error) {
	var object, archive bytes.Buffer
	if _, err := b.WriteTo(&object); err != nil || !inArchive {
		return object.Bytes(), err
	}
	member := ar.NewMember{Name: "stand-in.o", Data: span.Of(object.Bytes()), Symbols: index, Object: true}
	err := ar.Write(&archive, []ar.NewMember{member})
	return archive.Bytes(), err
}

func (p *PartialLink) symbolsOf(input linkset.Input) (symbols []symtab.Symbol, threadLocal map[string]bool, err error) {
	if names := input.Names; names != nil {
		for _, name := range names.Defines {
			symbols = append(symbols, symtab.Symbol{Name: name, State: symtab.Defined})
		}
		for _, name := range names.Needs {
			if !slices.Contains(names.Defines, name) {
				symbols = append(symbols, symtab.Symbol{Name: name})
			}
		}
		return symbols, nil, nil
	}
	dynamic, err := input.Shared.ELF.GlobalSymbols(elf.SHT_DYNSYM)
	if err != nil {
		return nil, nil, err
	}
	threadLocal = map[string]bool{}
	listed := map[string]bool{} // a name stands once for each of its versions
	for _, s := range dynamic {
		threadLocal[s.Name] = s.Type() == elf.STT_TLS
		if definition := input.Shared.Definition(s.Name); definition != nil && !listed[s.Name] {
			listed[s.Name], symbols = true, append(symbols, *definition)
		}
	}
	needs, err := input.Shared.References(p.Linker.Rules.IgnoresVersions)
	return append(symbols, needs...), threadLocal, err
}
