package bounds

import (
	"context"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
)

// changes meets the needs, each in the way that disturbs the layout least. A section
// that a script describes is padded there. For any other, lld takes a statement of
// its own, and the other linkers an empty, aligned section at the end of the line.
func (p *padder) changes(ctx context.Context, m *image) (*Changes, error) {
	if err := p.loadDefaultScript(ctx); err != nil {
		return nil, err
	}
	for _, s := range p.scripts {
		s.edits = nil
	}
	object := newPadObject(p.unpadded, p.note, p.Flavor == linker.Mold)
	var unscripted []*elfobj.Section
	for _, s := range m.loaded {
		n, needed := p.needs[s.Name]
		if !needed || m.named[s.Name] != s {
			continue
		}
		switch symbol := p.movableEnd(s); {
		case p.padInScripts(s, n, symbol):
			if n.end > 0 {
				object.restrict(symbol)
			}
		case p.Flavor == linker.LLD:
			unscripted = append(unscripted, s)
		case p.Flavor == linker.GNU && s.Name == ".eh_frame": // it drops an empty part of that one
			p.describeOrphan(m, s, n)
		case s.Type != elf.SHT_NOTE:
			object.pad(s, max(n.start, n.end), symbol)
		case len(p.scripts) > 0:
			p.scripts[len(p.scripts)-1].alignFirstAddress(n.start)
		}
	}
	changes := &Changes{Scripts: map[int]string{}, Script: p.overwrites(m, unscripted, object)}
	for i, s := range p.scripts {
		switch {
		case len(s.edits) == 0:
		case i < len(p.Scripts):
			changes.Scripts[i] = s.edited()
		default:
			changes.Script = s.edited()
		}
	}
	var err error
	changes.Object, changes.Args, err = object.finish()
	return changes, err
}

func (p *padder) padInScripts(s *elfobj.Section, n need, endSymbol string) (found bool) {
	if p.Flavor != linker.GNU && p.Flavor != linker.LLD {
		return false
	}
	for _, script := range p.scripts {
		found = script.pad(s, n, endSymbol) || found
	}
	return found
}

// describeOrphan gives a section a statement, after that of the nearest section below it.
func (p *padder) describeOrphan(m *image, s *elfobj.Section, n need) {
	statement := fmt.Sprintf("%s : %s { KEEP(*(%[1]s))%[3]s}", s.Name, alignTo(max(n.start, s.Align, 1)), padding(max(n.end, 1), ""))
	for _, below := range slices.Backward(m.loaded[:slices.Index(m.loaded, s)]) {
		for _, script := range p.scripts {
			if neighbour := script.statement(below.Name); neighbour != nil {
				script.insert(neighbour.End, statement)
				return
			}
		}
	}
}

// movableEnd is the symbol that the linker would put after a section's padding,
// and that must be defined before it; or "".
func (p *padder) movableEnd(s *elfobj.Section) string {
	name := endSymbol(s)
	_, defined := p.unpadded.symbols[name]
	if !defined && p.references.users[name] == nil || p.references.defined[name] ||
		slices.ContainsFunc(p.scripts, func(s *script) bool { return s.assigns(name) }) {
		return ""
	}
	return name
}

func (p *padder) usesOwnLayout() bool {
	return slices.ContainsFunc(p.scripts[:len(p.Scripts)], func(s *script) bool {
		if p.Flavor == linker.GNU {
			return s.replacesGNUs
		}
		return s.replacesLLDs
	})
}

// loadDefaultScript gets the script that GNU ld is using. It has to be edited as a
// whole: naming one of its sections in another script makes a second section.
func (p *padder) loadDefaultScript(ctx context.Context) error {
	if p.Flavor != linker.GNU || p.usesOwnLayout() || len(p.scripts) > len(p.Scripts) {
		return nil
	}
	printed, err := p.Verbose(ctx)
	if err != nil {
		return err
	}
	parts := strings.Split(printed, "\n"+strings.Repeat("=", 50)+"\n")
	if len(parts) < 3 {
		return diag.Errorf(p.Output, "cannot pad for %s: GNU ld printed no script for --verbose", p.Format.Name).
			WithFix("pass a linker script with -T, or link with lld")
	}
	parsed, err := parseScript(Script{Name: "GNU ld's default script", Text: parts[1] + "\n"})
	if err == nil {
		p.scripts = append(p.scripts, parsed)
	}
	return err
}

// overwrites is a script for lld that redefines single sections, and leaves the
// rest of the layout to it.
func (p *padder) overwrites(m *image, sections []*elfobj.Section, object *padObject) string {
	if len(sections) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("OVERWRITE_SECTIONS {\n")
	for _, s := range p.withCompanions(m, sections) {
		n := p.needs[s.Name]
		address, align, tail := "", "", ""
		switch {
		case n.start > 0 && s.Type == elf.SHT_NOTE:
			address = alignTo(n.start)
		case n.start > 0:
			align = alignTo(n.start)
		}
		if n.end > 0 {
			symbol := p.movableEnd(s)
			tail = padding(n.end, symbol)
			object.restrict(symbol)
		}
		fmt.Fprintf(&text, "  %s %s : %s { %s%s}\n", quote(s.Name), address, align, p.inputPatterns(s.Name), tail)
	}
	text.WriteString("}\n")
	return text.String()
}

// withCompanions adds the sections that must be named too, though they need nothing.
// lld puts a named section behind the unnamed ones of its kind, so the file's first
// stays first only if all of those are named. And .data.* would take .data.rel.ro.
func (p *padder) withCompanions(m *image, sections []*elfobj.Section) []*elfobj.Section {
	first := m.loaded[0]
	leading := sections[0] == first && first.Name != ".interp"
	var all []*elfobj.Section
	for _, s := range m.loaded {
		leading = leading && s.Flags == first.Flags && (s.Type == elf.SHT_NOTE) == (first.Type == elf.SHT_NOTE)
		wanted := leading || slices.ContainsFunc(sections, func(named *elfobj.Section) bool {
			return named == s || p.gathers(named.Name) && strings.HasPrefix(s.Name, named.Name+".")
		})
		scripted := slices.ContainsFunc(p.scripts, func(script *script) bool { return script.statement(s.Name) != nil })
		if wanted && !scripted && m.named[s.Name] == s {
			all = append(all, s)
		}
	}
	// The first pattern to match wins, so a section goes after those whose names extend its own.
	extended := func(s *elfobj.Section) int {
		if p.gathers(s.Name) && slices.ContainsFunc(all, func(other *elfobj.Section) bool { return strings.HasPrefix(other.Name, s.Name+".") }) {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b *elfobj.Section) int { return extended(a) - extended(b) })
}

// gathers reports whether lld puts the input sections NAME.* into NAME.
func (p *padder) gathers(name string) bool {
	return !p.usesOwnLayout() && among(`.text .rodata .data .data.rel.ro .bss .bss.rel.ro .tdata .init_array .fini_array
		.ctors .dtors .gcc_except_table .ltext .ldata .lrodata .lbss .sdata .sbss .srodata
		.text.hot .text.unknown .text.unlikely .text.startup .text.exit .text.split`, name)
}

func (p *padder) inputPatterns(name string) string {
	patterns := "*(" + quote(name) + ")"
	if p.gathers(name) {
		patterns = "*(" + name + " " + name + ".*)"
	}
	if name == ".bss" {
		patterns += " *(COMMON)"
	}
	return patterns
}

// quote keeps a section's name from being read as syntax. No script can spell a
// quotation mark; such a name then matches nothing, and its range is reported.
func quote(name string) string {
	if strings.HasPrefix(name, ".") && isIdentifier(strings.NewReplacer(".", "_", "-", "_").Replace(name)) ||
		isIdentifier(name) && name != strings.ToUpper(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, "?") + `"`
}
