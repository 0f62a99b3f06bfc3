package bounds

import (
	"cmp"
	"debug/elf"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/ldscript"
)

// script is a linker script and the edits that are pending on it. No edit adds a
// line, so the linker's messages keep their line numbers.
type script struct {
	ldscript.Layout
	text  string
	edits []edit
	// replacesGNUs and replacesLLDs say whether that linker gives up its own layout for it.
	replacesGNUs, replacesLLDs bool
}

type edit struct {
	ldscript.Extent
	text string
}

func parseScript(s Script) (*script, error) {
	// The two commands have one syntax, and the spaces keep every offset.
	layout, err := ldscript.ParseLayout(strings.ReplaceAll(s.Text, "OVERWRITE_SECTIONS", "          SECTIONS"))
	main, mainErr := ldscript.ParseLayout(s.Text)
	if err := cmp.Or(err, mainErr); err != nil {
		return nil, diag.Errorf(s.Name, "cannot be read for capability bounds: %w", err).WithFix("simplify that statement")
	}
	return &script{Layout: layout, text: s.Text, replacesGNUs: !main.Inserts && !s.Implicit, replacesLLDs: !main.Inserts && len(main.Sections) > 0}, nil
}

func (s *script) textOf(e ldscript.Extent) string { return s.text[e.Start:e.End] }

func (s *script) replace(e ldscript.Extent, text string) { s.edits = append(s.edits, edit{e, text}) }

func (s *script) insert(at int, text string) { s.replace(ldscript.Extent{Start: at, End: at}, text) }

func (s *script) edited() string {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var text strings.Builder
	at := 0
	for _, e := range s.edits {
		text.WriteString(s.text[at:e.Start] + " " + e.text + " ")
		at = e.End
	}
	return text.String() + s.text[at:]
}

func alignTo(align uint64) string { return fmt.Sprintf("ALIGN(%#x)", align) }

// padding ends a section's body. It is relative to the location counter, so it
// stays right when the section moves, and it counts in the section's size.
func padding(align uint64, endSymbol string) string {
	text := " . = " + alignTo(align) + "; "
	if endSymbol != "" {
		text = " " + endSymbol + " = .;" + text
	}
	return text
}

// pad edits the statements that describe a section, and reports whether any does.
func (s *script) pad(section *elfobj.Section, n need, endSymbol string) (found bool) {
	for i := range s.Sections {
		statement := &s.Sections[i]
		if statement.Name != section.Name || s.excludes(statement, section) {
			continue
		}
		if found = true; n.start > 0 {
			s.align(statement, n.start, section.Type == elf.SHT_NOTE)
			s.adoptStarts(statement)
		}
		if n.end > 0 {
			s.adoptEnds(statement)
			s.insert(statement.Body.End, padding(n.end, endSymbol))
		}
	}
	return found
}

// excludes reports whether a statement is for a section with other flags. GNU ld's
// own script has such twins, and it refuses padding in the one that it passes over.
func (s *script) excludes(statement *ldscript.OutputSection, section *elfobj.Section) bool {
	constraint := "ONLY_IF_RW"
	if section.Flags&elf.SHF_WRITE != 0 {
		constraint = "ONLY_IF_RO"
	}
	return strings.Contains(s.text[statement.Align.End:statement.Body.Start], constraint)
}

// align never lowers an alignment, and never moves an address that the user fixed.
// A note's alignment decides how it is parsed, so there only the address changes.
func (s *script) align(statement *ldscript.OutputSection, align uint64, isNote bool) {
	switch address, old := strings.TrimSpace(s.textOf(statement.Address)), strings.TrimSpace(s.textOf(statement.Align)); {
	case strings.HasPrefix(address, "ALIGN"), strings.HasPrefix(address, "."):
		s.replace(statement.Address, fmt.Sprintf("ALIGN(%s, %#x)", address, align))
	case address != "":
	case isNote:
		s.replace(statement.Address, alignTo(align))
	case old != "":
		s.replace(statement.Align, fmt.Sprintf("ALIGN(MAX(%s, %#x))", strings.TrimPrefix(old, "ALIGN"), align))
	default:
		s.replace(statement.Align, alignTo(align))
	}
}

// alignFirstAddress aligns whatever the linker puts first, which may be a section
// that the script does not name.
func (s *script) alignFirstAddress(align uint64) {
	if len(s.Sections) == 0 {
		return
	}
	for _, a := range slices.Backward(s.Sections[0].Before) {
		if a.Symbol == "." {
			s.insert(a.End, padding(align, ""))
			return
		}
	}
}

// opens tells by its name whether a symbol between two sections starts the second.
func opens(symbol string) bool {
	name := strings.ToLower(symbol)
	return strings.Contains(name, "start") || strings.Contains(name, "begin") || among("_stext _sdata _sbss", name)
}

// closes tells by its name whether such a symbol ends the first.
func closes(symbol string) bool {
	says := slices.ContainsFunc(strings.Split(strings.ToLower(symbol), "_"), func(word string) bool { return among("end stop limit", word) })
	return !opens(symbol) && (says || endsProgramPart(symbol) || strings.HasPrefix(symbol, "_e") || strings.HasSuffix(symbol, "End"))
}

// marksPlace reports whether an assignment sets a symbol to the location counter.
func marksPlace(a ldscript.Assignment) bool {
	return a.Symbol != "." && among(". ABSOLUTE(.)", withoutSpaces(a.Expression))
}

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }

// strandedBefore lists the symbols that may start a section, but stay behind when it is aligned.
func (s *script) strandedBefore(section string) (symbols []string) {
	if statement := s.statement(section); statement != nil {
		for _, a := range statement.Before {
			aligns := a.Symbol != "." && strings.HasPrefix(a.Expression, "ALIGN")
			if !closes(a.Symbol) && (aligns || marksPlace(a) && !opens(a.Symbol)) {
				symbols = append(symbols, a.Symbol)
			}
		}
	}
	return symbols
}

// adoptStarts moves the start symbols that stand just before a section into it.
// They would otherwise stay behind, with a gap before the first element.
func (s *script) adoptStarts(statement *ldscript.OutputSection) {
	var moved string
	for _, a := range slices.Backward(statement.Before) {
		if !marksPlace(a) {
			continue
		}
		if !opens(a.Symbol) {
			break
		}
		moved = s.take(a) + moved
	}
	s.insert(statement.Body.Start, moved)
}

// adoptEnds moves the end symbols that stand just after a section into it, ahead
// of the padding, along with any alignment that they had.
func (s *script) adoptEnds(statement *ldscript.OutputSection) {
	var moved, alignment string
	for _, a := range statement.After {
		if a.Symbol == "." && strings.HasPrefix(a.Expression, "ALIGN") {
			alignment += " . = " + a.Expression + ";"
			continue
		}
		if a.Symbol == "." || opens(a.Symbol) && marksPlace(a) {
			break
		}
		if marksPlace(a) && !endsProgramPart(a.Symbol) {
			moved, alignment = moved+alignment+s.take(a), ""
		}
	}
	s.insert(statement.Body.End, moved)
}

func endsProgramPart(symbol string) bool {
	return among(textEnds+" "+dataEnds+" "+bssEnds, symbol)
}

// take removes an assignment, and returns it for another place.
func (s *script) take(a ldscript.Assignment) string {
	s.replace(a.Extent, "")
	text := s.textOf(a.Extent)
	if !strings.HasSuffix(text, ";") {
		text += ";"
	}
	return " " + text
}

// statement is the first that describes a section, or nil.
func (s *script) statement(section string) *ldscript.OutputSection {
	for i := range s.Sections {
		if s.Sections[i].Name == section {
			return &s.Sections[i]
		}
	}
	return nil
}

func (s *script) assigns(symbol string) bool {
	return slices.ContainsFunc(s.Sections, func(statement ldscript.OutputSection) bool {
		return slices.ContainsFunc(slices.Concat(statement.Before, statement.Inside, statement.After),
			func(a ldscript.Assignment) bool { return a.Symbol == symbol })
	})
}

// exportsSize reports whether the program learns a section's size from an assignment
// anywhere in the text, and so would count the padding. A load address has to include it.
func exportsSize(text, section string, r *references) bool {
	assignment := regexp.MustCompile(`([\w.$]+)"?\s*=([^;{}]*)`)
	return slices.ContainsFunc(assignment.FindAllStringSubmatch(text, -1), func(parts []string) bool {
		expression := withoutSpaces(parts[2])
		return r.users[parts[1]] != nil && strings.Contains(expression, "SIZEOF("+section+")") && !strings.Contains(expression, "LOADADDR(")
	})
}

// placements gives, for each symbol that the scripts tie to the layout, the
// sections that it lies in or marks the edge of.
func (m *image) placements(scripts []*script) map[string][]string {
	placed := map[string][]string{}
	for _, s := range scripts {
		for _, statement := range s.Sections {
			starts := slices.DeleteFunc(slices.Clone(statement.Before), func(a ldscript.Assignment) bool { return !opens(a.Symbol) })
			for _, a := range slices.Concat(starts, statement.Inside, statement.After) {
				_, named, hasAddress := strings.Cut(a.Expression, "ADDR(")
				named, _, _ = strings.Cut(named, ")")
				switch {
				case hasAddress && m.named[strings.TrimSpace(named)] != nil:
					placed[a.Symbol] = append(placed[a.Symbol], strings.TrimSpace(named))
				case strings.HasPrefix(a.Expression, "."), strings.HasPrefix(a.Expression, "ALIGN"):
					placed[a.Symbol] = append(placed[a.Symbol], statement.Name)
				}
			}
		}
	}
	return placed
}
