package linkset

import (
	"encoding/binary"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/diag"
)

// ABI is a generation of the table of kernels and variables that the host
// registers. A program has one table, so all of its entries must be alike.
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

// The sections that hold entries.
const (
	LongSection   = "llvm_offload_entries"
	OpenMPSection = "omp_offloading_entries"
	CUDASection   = "cuda_offloading_entries"
	HIPSection    = "hip_offloading_entries"
)

// EntrySection tells whether a section holds entries, and of which generation.
// The kind is empty where each entry states its own.
func EntrySection(name string) (ABI, bundler.Kind) {
	switch name {
	case LongSection:
		return LongEntries, ""
	case OpenMPSection:
		return ShortEntries, bundler.OpenMP
	case CUDASection:
		return ShortEntries, bundler.CUDA
	case HIPSection:
		return ShortEntries, bundler.HIP
	}
	return NoEntries, ""
}

// Entry is a kernel or device variable that the host registers by name.
type Entry struct {
	Name string
	// Kind and Kernel are known from an entry's bytes, which bitcode does not show.
	Kind   bundler.Kind
	Kernel bool
}

// Entries lists what the object registers. The compiler gives each entry a
// symbol that ends in the device's name for it, in ELF and bitcode alike.
func (o *Object) Entries() ([]Entry, error) {
	symbols, err := o.Symbols()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	tables := map[string][]byte{}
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
		entry := Entry{Name: name, Kind: kind}
		if o.ELF != nil {
			if tables[s.Section] == nil {
				if tables[s.Section], err = o.ELF.Bytes(o.ELF.Section(s.Section)); err != nil {
					return nil, err
				}
			}
			table := tables[s.Section]
			entry.decode(table[min(s.Value, uint64(len(table))):], abi, o.ELF.Order)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// decode reads the kind, where it is stored, and the size, which is 0 for a kernel.
func (e *Entry) decode(record []byte, abi ABI, order binary.ByteOrder) {
	switch {
	case abi == ShortEntries && len(record) >= 32:
		e.Kernel = order.Uint64(record[16:]) == 0
	case abi == LongEntries && len(record) >= 56:
		e.Kernel = order.Uint64(record[32:]) == 0
		if kind := (bundler.OffloadEntry{KindNumber: order.Uint16(record[10:])}).Kind(); kind != bundler.SYCL {
			e.Kind = kind
		}
	}
}

// EntryBytes is the most that the object adds to the output's entry sections.
func (o *Object) EntryBytes() (total uint64) {
	if o.ELF != nil {
		for _, section := range o.ELF.Sections {
			if abi, _ := EntrySection(section.Name); abi != NoEntries {
				total += section.Size
			}
		}
		return total
	}
	const largestEntry = 56
	symbols, _ := o.Symbols() // an unreadable object adds nothing
	for _, s := range symbols {
		if abi, _ := EntrySection(s.Section); abi != NoEntries {
			total += largestEntry
		}
	}
	return total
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
					WithFix("compile both with the same clang; a program has one table of kernels, in one of the two forms")
			}
		}
	}
	return common, witness, nil
}
