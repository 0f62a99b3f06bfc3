package elfobj

import (
	"debug/elf"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Localized returns a copy of a relocatable object in which the definitions with
// these names, which must be sorted, are local symbols.
func (f *File) Localized(names []string) (span.List, error) {
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	for i := range symbols {
		if _, found := slices.BinarySearch(names, symbols[i].Name); found && !symbols[i].Undefined() {
			symbols[i].Info = elf.ST_INFO(elf.STB_LOCAL, symbols[i].Type())
		}
	}
	o, err := f.Edit().output(f.sizeFor(52, 64))
	if err != nil {
		return nil, err
	}
	r := renumbering{file: f, output: o, removed: make([]bool, len(f.Sections))}
	table := r.symbolTable()
	users, understood := r.symbolUsers(table)
	if table < 0 || !understood {
		return nil, diag.Errorf(f.Data.Name(), "its symbols cannot be renumbered")
	}
	var numbers []uint32
	r.symbols, numbers, o.sections[table].Info = localsFirst(symbols)
	for _, user := range users {
		if err := r.renumberSymbolsIn(user, numbers); err != nil {
			return nil, err
		}
	}
	if err := r.writeNames(nil); err != nil {
		return nil, err
	}
	return o.spans(nil)
}
