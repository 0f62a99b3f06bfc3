package register

import (
	"debug/elf"
	"fmt"
	"io"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
)

// Layout is the form of the compiler's entries, named by their size.
type Layout int

// The layouts.
const (
	NoEntries Layout = 0  // HIP's default driver, whose objects register themselves
	Layout32  Layout = 32 // clang 14 to 19, with a section for each kind
	Layout56  Layout = 56 // later ones, with one section for all kinds
)

// entryFields says where an entry keeps what. Layout32 has no kind and no aux.
type entryFields struct{ kind, flags, addr, name, size, data, aux field }

func (l Layout) fields() entryFields {
	if l == Layout32 {
		return entryFields{addr: field{0, 8}, name: field{8, 8}, size: field{16, 8}, flags: field{24, 4}, data: field{28, 4}}
	}
	return entryFields{
		kind: field{10, 2}, flags: field{12, 4}, addr: field{16, 8}, name: field{24, 8},
		size: field{32, 8}, data: field{40, 8}, aux: field{48, 8},
	}
}

// EntrySection names the section that holds a kind's entries.
func (l Layout) EntrySection(kind bundler.Kind) string {
	switch {
	case l == Layout56:
		return linkset.LongSection
	case kind == bundler.OpenMP:
		return linkset.OpenMPSection
	case kind == bundler.CUDA:
		return linkset.CUDASection
	}
	return linkset.HIPSection
}

// entrySections lists the entry sections of every layout and kind.
func entrySections() []string {
	return []string{linkset.LongSection, linkset.OpenMPSection, linkset.CUDASection, linkset.HIPSection}
}

func withSuffix(section, suffix string) string {
	if suffix == "" {
		return section
	}
	return section + "_" + suffix
}

// entryBounds refers to the ends of the linker's table of entries. The empty
// section makes the linker define them in a program that has no entry. Nothing
// refers to that section, so a linker that discards the entries discards it too,
// and fails instead of leaving the table empty.
func (b *builder) entryBounds() (start, stop symbol) {
	name := withSuffix(b.Layout.EntrySection(b.Kind), b.Suffix)
	section := b.AddSection(elfobj.NewSection{Name: name, Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: 8})
	b.define("__dummy."+name, section, 0)
	return b.refer("__start_"+name, elf.STV_HIDDEN), b.refer("__stop_"+name, elf.STV_HIDDEN)
}

// KeepEntriesScript is a linker script to name among the inputs when lld runs
// with --gc-sections. Unlike other linkers, lld does not keep a section for the
// sake of its __start_ symbol. Its option -z nostart-stop-gc would keep the
// program's own unused sections as well.
func KeepEntriesScript() string {
	var script strings.Builder
	script.WriteString("OVERWRITE_SECTIONS {\n")
	for _, name := range entrySections() {
		fmt.Fprintf(&script, "  %s : { KEEP(*(%[1]s)) }\n", name)
	}
	return script.String() + "}\n"
}

// sectionRetain is SHF_GNU_RETAIN, which exempts a section from --gc-sections.
const sectionRetain elf.SectionFlag = 0x200000

// FinishPartialLink copies the output of a partial link whose registration
// objects had this Suffix, and makes its device code final. The unlinked device
// code goes, and the entries move to a table of their own, which a later link
// will not take for part of its table.
func FinishPartialLink(w io.Writer, linked *elfobj.File, suffix string) error {
	renamed := map[string]string{}
	for _, name := range entrySections() {
		renamed[name] = withSuffix(name, suffix)
		renamed[renamed[name]] = renamed[name]
	}
	edit := linked.Edit()
	edit.RemoveIf(func(s *elfobj.Section) bool {
		return s.Name == bundler.OffloadSectionName || bundler.IsBundleSection(s.Name)
	})
	for i := range linked.Sections {
		if s := &linked.Sections[i]; renamed[s.Name] != "" {
			header := edit.Header(s)
			header.Name = renamed[s.Name]
			header.Flags |= sectionRetain
		}
	}
	_, err := edit.WriteTo(w)
	return err
}
