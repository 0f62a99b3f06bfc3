package register

// HIP splits a managed variable v into its initial value, v.managed, and a
// pointer, v, which the runtime fills in. An entry of Layout32 lacks the pointer,
// so LLVM 19 registers nothing and the program dereferences null. The objects'
// symbols say enough to write the entries that a later clang would.

import (
	"cmp"
	"debug/elf"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

const initialValueSuffix = ".managed"

type managedVariable struct {
	name        string
	size, align uint64
}

func (b *builder) managedVariables() ([]managedVariable, error) {
	if b.Kind != bundler.HIP || b.Layout != Layout32 {
		return nil, nil
	}
	var all []managedVariable
	seen := map[string]bool{}
	for _, object := range b.HostObjects {
		variables, err := managedVariablesOf(object)
		if err != nil {
			return nil, err
		}
		for _, v := range variables {
			if !seen[v.name] {
				seen[v.name], all = true, append(all, v)
			}
		}
	}
	return all, nil
}

func managedVariablesOf(object span.Span) ([]managedVariable, error) {
	head, err := object.Head(len(elf.ELFMAG))
	if err != nil || !elfobj.HasMagic(head) {
		return nil, cmp.Or(err, refuseManagedInBitcode(object))
	}
	file, err := elfobj.Parse(object)
	if err != nil || file.Section(Layout32.EntrySection(bundler.HIP)) == nil {
		return nil, err
	}
	symbols, err := file.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	var variables []managedVariable
	for i := range symbols {
		s := &symbols[i]
		name, isManaged := strings.CutSuffix(s.Name, initialValueSuffix)
		if !isManaged || s.Section == 0 || s.Type() != elf.STT_OBJECT || strings.HasPrefix(name, ".") {
			continue
		}
		if s.Bind() == elf.STB_LOCAL {
			return nil, diag.Errorf(object.Name(), "the static managed variable %s cannot be registered, because this clang does not record where it is", name).
				WithFix("give it external linkage, or compile with clang 22 or without --offload-new-driver")
		}
		// The greatest alignment that the variable's place allows is at least its own.
		place := s.Value | max(file.Sections[s.Section].Align, 1)
		variables = append(variables, managedVariable{name: name, size: s.Size, align: place & -place})
	}
	return variables, nil
}

// refuseManagedInBitcode fails on a managed variable, since bitcode's symbol table gives no sizes.
func refuseManagedInBitcode(object span.Span) error {
	symbols, err := symtab.Read(object)
	for _, s := range symbols {
		if name, isManaged := strings.CutSuffix(s.Name, initialValueSuffix); isManaged && s.State != symtab.Undefined {
			return diag.Errorf(object.Name(), "the managed variable %s cannot be registered, because this clang does not record it", name).
				WithFix("compile this file without -flto, or with clang 22")
		}
	}
	return err
}

// addManagedEntries adds a table of Layout56 for the variables.
func (b *builder) addManagedEntries(variables []managedVariable) (start, stop address) {
	var names []byte
	offsets := make([]int64, len(variables))
	for i, v := range variables {
		offsets[i], names = int64(len(names)), append(append(names, v.name...), 0)
	}
	section := b.AddSection(elfobj.NewSection{Name: ".rodata", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Contents: span.Of(names)})
	text := b.define(".hip.managed_names", section, int64(len(names)))

	f, size := Layout56.fields(), int64(Layout56)
	table := b.newRecord(size * int64(len(variables)))
	for i, v := range variables {
		at := size * int64(i)
		put := func(f field, value uint64) { table.put(field{at + f.offset, f.size}, value) }
		put(f.kind, uint64(bundler.HIP.Number(0)))
		put(f.flags, uint64(managedEntry))
		put(f.size, v.size)
		put(f.data, v.align)
		table.point(at+f.addr.offset, b.refer(v.name+initialValueSuffix, elf.STV_DEFAULT), 0)
		table.point(at+f.name.offset, text, offsets[i])
		table.point(at+f.aux.offset, b.refer(v.name, elf.STV_DEFAULT), 0)
	}
	entries := b.addRecord(".data.rel.ro", ".hip.managed_entries", table)
	return address{symbol: entries}, address{symbol: entries, addend: int64(len(table.bytes))}
}
