package bounds

import (
	"fmt"
	"slices"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
)

// Range is a stretch of addresses that a capability must be able to bound.
type Range struct {
	PCC    bool
	Symbol string // one that spans the section; empty for the PCC
	Base   uint64
	Length uint64

	Align   uint64 // what the format asks of Base and Length
	Padding uint64 // the bytes that Length lacks
	// LoadAlign is the alignment of the address at which the file will be loaded.
	// Below Align, it makes even an aligned Base inexact.
	LoadAlign uint64

	first, last *elfobj.Section
}

// Name is the section's name, or describes the PCC range.
func (r Range) Name() string {
	if r.PCC {
		return fmt.Sprintf("PCC (%s to %s)", r.first.Name, r.last.Name)
	}
	return r.first.Name
}

// laidOut reports whether the linker's part is done.
func (r Range) laidOut() bool { return r.Padding == 0 && r.Base%r.Align == 0 }

// Precise reports whether a capability can have exactly these bounds.
func (r Range) Precise() bool { return r.laidOut() && r.LoadAlign >= r.Align }

// Lacks says what keeps the range from being precise; nothing if it is.
func (r Range) Lacks() string {
	var lacks []string
	switch {
	case r.Padding == 1:
		lacks = append(lacks, "1 byte of padding")
	case r.Padding > 1:
		lacks = append(lacks, fmt.Sprintf("%d bytes of padding", r.Padding))
	}
	if r.Base%r.Align != 0 {
		lacks = append(lacks, fmt.Sprintf("alignment to %d", r.Align))
	}
	if r.LoadAlign < r.Align {
		lacks = append(lacks, fmt.Sprintf("a segment aligned to %d", r.Align))
	}
	return strings.Join(lacks, " and ")
}

// scope is which ranges of a file matter.
type scope struct {
	Format   string            `json:"format"`
	PCC      bool              `json:"pcc"`
	Sections map[string]string `json:"sections"` // each with a symbol that spans it
}

func (s *scope) include(symbol string, sections []*elfobj.Section) {
	for _, section := range sections {
		if s.Sections[section.Name] == "" {
			s.Sections[section.Name] = symbol
		}
	}
}

// measure returns the sections in address order, and then the PCC.
func (m *image) measure(s scope) ([]Range, error) {
	format, err := ParseFormat(s.Format)
	if err != nil {
		return nil, err
	}
	var ranges []Range
	for _, section := range m.loaded {
		if symbol, spanned := s.Sections[section.Name]; spanned {
			ranges = append(ranges, Range{Symbol: symbol, first: section, last: section})
		}
	}
	if first, last := m.pcc(); s.PCC && first != nil {
		ranges = append(ranges, Range{PCC: true, first: first, last: last})
	}
	loadAlign := m.loadAlign()
	for i := range ranges {
		r := &ranges[i]
		r.Base, r.Length, r.LoadAlign = r.first.Addr, end(r.last)-r.first.Addr, loadAlign
		padded, align, err := format.Representable(r.Length)
		if err != nil {
			return nil, diag.Errorf(m.Data.Name(), "%s: %w", r.Name(), err).WithFix("use a format with wider addresses")
		}
		r.Align, r.Padding = align, padded-r.Length
	}
	return ranges, nil
}

func allAre(ranges []Range, good func(Range) bool) bool {
	return !slices.ContainsFunc(ranges, func(r Range) bool { return !good(r) })
}
