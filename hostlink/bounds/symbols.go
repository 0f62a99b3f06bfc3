package bounds

import (
	"debug/elf"
	"slices"
	"strings"

	"fatlink/internal/elfobj"
)

// isStartName reports whether a script's symbol is taken to open what follows it.
func isStartName(name string) bool {
	return len(name) > len("__start_") && strings.HasPrefix(name, "__") &&
		(strings.HasPrefix(name, "__start_") || strings.HasSuffix(name, "_start"))
}

// isTableSymbol covers the two that some linkers give a size, and others no section.
func isTableSymbol(name string) bool { return name == "_DYNAMIC" || name == "_GLOBAL_OFFSET_TABLE_" }

// isIdentifier reports whether a section gets __start_ and __stop_ symbols.
func isIdentifier(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}

// bracketed is the section X, if the name is __start_X or __stop_X.
func (m *image) bracketed(name string) *elfobj.Section {
	section, found := strings.CutPrefix(name, "__start_")
	if !found {
		section, found = strings.CutPrefix(name, "__stop_")
	}
	if !found || !isIdentifier(section) {
		return nil
	}
	return m.named[section]
}

// endSymbol is the symbol that a linker puts at the end of an array, or "".
func endSymbol(s *elfobj.Section) string {
	switch {
	case isIdentifier(s.Name):
		return "__stop_" + s.Name
	case s.Name == ".preinit_array", s.Name == ".init_array", s.Name == ".fini_array":
		return "__" + s.Name[1:] + "_end"
	default:
		return ""
	}
}

// The symbols that mark where a program's parts end. They bound no array, and
// belong after any padding.
const (
	textEnds = "etext _etext __etext"
	dataEnds = "edata _edata"
	bssEnds  = "end _end __end__ _bss_end__ __bss_end__"
)

func among(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// usualSymbols are those that linkers define with no script of the user's.
func usualSymbols() []string {
	return strings.Fields(`_DYNAMIC _GLOBAL_OFFSET_TABLE_ __bss_start __preinit_array_start __init_array_start
		__fini_array_start ` + textEnds + " " + dataEnds + " " + bssEnds)
}

// usualSection is where linkers put a symbol of their own, or nil.
func (m *image) usualSection(name string) *elfobj.Section {
	switch bare := strings.TrimSuffix(strings.TrimSuffix(name, "_start"), "_end"); {
	case name == "_DYNAMIC":
		return m.named[".dynamic"]
	case name == "_GLOBAL_OFFSET_TABLE_" && (m.Machine == elf.EM_X86_64 || m.Machine == elf.EM_386):
		return m.firstOf(".got.plt", ".got")
	case name == "_GLOBAL_OFFSET_TABLE_":
		return m.firstOf(".got", ".got.plt")
	case among("__preinit_array __init_array __fini_array __tdata", bare):
		return m.named["."+bare[len("__"):]]
	case name == "__data_start":
		return m.named[".data"]
	case bare == "__rela_iplt" && m.named[".dynamic"] == nil:
		return m.firstOf(".rela.iplt", ".rela.plt", ".rela.dyn")
	case among("__bss_start __bss_start__ "+bssEnds, name):
		return m.named[".bss"]
	case among(dataEnds, name):
		return m.last(func(s *elfobj.Section) bool { return s.Type != elf.SHT_NOBITS })
	case among(textEnds, name):
		return m.last(func(s *elfobj.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 })
	default:
		return nil
	}
}

// spannedBy returns the sections that a capability to a linker's or a script's
// symbol covers. placed has the sections that the user's scripts put it in or
// beside, for an output that does not keep the symbol.
func (m *image) spannedBy(name string, placed []string) []*elfobj.Section {
	if s := m.bracketed(name); s != nil && placed == nil {
		return []*elfobj.Section{s}
	}
	var spanned []*elfobj.Section
	add := func(s *elfobj.Section) {
		if s != nil && s.Flags&elf.SHF_ALLOC != 0 && s.Size > 0 {
			spanned = append(spanned, s)
		}
	}
	switch symbol, kept := m.symbols[name]; {
	case placed == nil && (!kept || isTableSymbol(name)):
		add(m.usualSection(name))
	case !kept:
		for _, section := range placed {
			add(m.named[section])
		}
	case symbol.Section == 0, len(m.loaded) == 0, symbol.Value < m.loaded[0].Addr:
		return nil // absolute, or at the ELF header
	default:
		own := &m.Sections[symbol.Section]
		add(own)
		if isStartName(name) && symbol.Value >= end(own) {
			add(m.from(symbol.Value)) // whatever the gap
			return spanned
		}
	}
	if len(spanned) > 0 && isStartName(name) {
		if next := m.from(end(spanned[0])); next != nil && next.Addr == end(spanned[0]) {
			add(next)
		}
	}
	return spanned
}

// likelySymbols guesses from a linked file alone which symbols span a section. It
// errs towards too many, since the file does not show which ones are referred to.
func (m *image) likelySymbols() []string {
	var names []string
	for name, s := range m.symbols {
		global := s.Bind() != elf.STB_LOCAL || s.Visibility() != elf.STV_DEFAULT
		inData := s.Section != 0 && m.Sections[s.Section].Flags&elf.SHF_EXECINSTR == 0
		if isStartName(name) || m.bracketed(name) != nil || m.usualSection(name) != nil || global && inData && s.Type() == elf.STT_NOTYPE {
			names = append(names, name)
		}
	}
	if m.stripped() {
		names = append(names, usualSymbols()...)
		for _, s := range m.loaded {
			if isIdentifier(s.Name) {
				names = append(names, "__start_"+s.Name, endSymbol(s))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
