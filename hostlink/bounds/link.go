package bounds

import (
	"context"
	"debug/elf"
	"errors"
	"slices"
	"strings"

	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// maxLinks is far above the two or three that it takes. Alignments only grow, so
// a further link is needed only when a range's ends or its alignment change.
const maxLinks = 10

// Changes are what one run of the linker has beyond the user's line.
type Changes struct {
	Scripts map[int]string // new text for some of the Request's Scripts
	Script  string         // one more for -T, at the end of the line
	Object  span.List      // one more object, after all others
	Args    []string
}

// Script is one of the link's scripts, with the text of those that it includes.
type Script struct {
	Name, Text string
	Implicit   bool // it stands among the inputs, and not after -T
}

// Request is a link whose ranges must be precise.
type Request struct {
	Format  Format
	Code    Code // of all the objects
	Flavor  linker.Flavor
	Objects []Object
	Scripts []Script
	Aliases []linkset.Alias
	Fixed   []string // the sections whose addresses the line sets
	Output  string

	// Relink writes Output anew, as it will be delivered.
	Relink func(context.Context, *Changes) error
	// Verbose returns what GNU ld prints for --verbose with the line's options.
	Verbose func(context.Context) (string, error)
}

// padder carries what is learnt from one link to the next.
type padder struct {
	*Request
	references *references
	scripts    []*script // the user's, and then GNU ld's own once it is needed
	scope      scope
	unpadded   *image // the first link, of which only the tables can still be read
	dynamic    []elfobj.DynamicEntry
	note       []elfobj.Property
	needs      map[string]need // by section
}

// Refine measures the linked Output, and links again until every range is precise.
// After an error, the caller must remove the output.
func Refine(ctx context.Context, request *Request) error {
	p := &padder{
		Request: request, references: referencesOf(request.Objects), needs: map[string]need{},
		scope: scope{Format: request.Format.Name, PCC: request.Code.HasPCC(), Sections: map[string]string{}},
	}
	for links := 1; ; links++ {
		changes, err := p.examine(ctx, links)
		if changes == nil || err != nil {
			return err
		}
		switch err := p.Relink(ctx, changes); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return errors.Join(err, p.impossible(p.unpadded, "the link fails once it is padded"))
		}
	}
}

// examine measures the output. It completes a precise one, or returns what to try next.
func (p *padder) examine(ctx context.Context, links int) (*Changes, error) {
	data, err := span.Open(p.Output)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	if head, err := data.Head(elfobj.HeaderSize); err == nil && !elfobj.HasMagic(head) {
		return nil, diag.Errorf(p.Output, "is no ELF file, so its capability bounds cannot be measured").
			WithFix("link to an ELF file, and convert that with objcopy")
	}
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, err
	}
	m, err := readImage(file)
	if err != nil {
		return nil, err
	}
	if links == 1 {
		if err := p.remember(m); err != nil {
			return nil, err
		}
	}
	if err := p.widenScope(m); err != nil {
		return nil, err
	}
	ranges, err := m.measure(p.scope)
	switch {
	case err != nil:
		return nil, err
	case allAre(ranges, Range.laidOut):
		return nil, p.complete(m, ranges)
	case !p.raiseNeeds(ranges) || links == maxLinks:
		return nil, p.impossible(m, p.Flavor.String()+" cannot be made to lay it out so")
	}
	return p.changes(ctx, m)
}

func (p *padder) remember(first *image) (err error) {
	p.unpadded = first
	p.references.guessHidden(first)
	for _, s := range p.Scripts {
		parsed, err := parseScript(s)
		if err != nil {
			return err
		}
		p.scripts = append(p.scripts, parsed)
	}
	if p.note, err = first.Properties(); err != nil {
		return err
	}
	p.dynamic, err = first.Dynamic()
	return err
}

// widenScope adds the sections that the objects' references span in this layout.
// Sections that abut can differ from link to link.
func (p *padder) widenScope(m *image) error {
	placed := m.placements(p.scripts[:len(p.Scripts)])
	for _, name := range p.references.undefined() {
		sections := m.spannedBy(name, placed[name])
		if _, kept := m.symbols[name]; !kept {
			for _, origin := range p.origins(name) {
				sections = append(sections, m.spannedBy(origin, placed[origin])...)
			}
		}
		if len(sections) == 0 {
			continue
		}
		used, err := p.references.uses(name)
		if err != nil {
			return err
		}
		if used {
			p.scope.include(name, sections)
		}
	}
	return nil
}

// origins are the linker's and the scripts' symbols that an alias leads back to.
func (p *padder) origins(alias string) []string {
	names := []string{alias}
	for i := 0; i < len(names); i++ {
		at := slices.IndexFunc(p.Aliases, func(a linkset.Alias) bool { return a.Symbol == names[i] })
		if at < 0 {
			continue
		}
		for _, name := range p.Aliases[at].Needs {
			if !p.references.defined[name] && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names[1:]
}

// need is what a section must be given.
type need struct {
	start uint64 // the alignment of its address
	end   uint64 // that of its end, by padding
}

// raiseNeeds reports whether it asks for anything new. It covers the ranges that
// are precise by luck too, because they are about to move.
func (p *padder) raiseNeeds(ranges []Range) (raised bool) {
	raise := func(s *elfobj.Section, n need) {
		old := p.needs[s.Name]
		if n = (need{max(old.start, n.start), max(old.end, n.end)}); n != old {
			p.needs[s.Name], raised = n, true
		}
	}
	for _, r := range ranges {
		if r.Align == 1 || r.Base%r.Align != 0 && slices.Contains(p.Fixed, r.first.Name) {
			continue
		}
		raise(r.first, need{start: r.Align})
		if (r.PCC || r.Padding > 0) && p.canPad(r.last) {
			raise(r.last, need{end: r.Align})
			if r.last.Type == elf.SHT_DYNAMIC { // whose readers refuse a part of an entry
				raise(r.last, need{start: r.last.EntrySize})
			}
		}
	}
	return raised
}

// holdsRecords reports whether a section's size tells its readers how many there are.
func holdsRecords(s *elfobj.Section) bool {
	const relativeRelocations elf.SectionType = 19 // SHT_RELR
	return s.HoldsRelocations() || slices.Contains([]elf.SectionType{elf.SHT_NOTE, elf.SHT_DYNSYM, elf.SHT_GNU_VERSYM, relativeRelocations}, s.Type)
}

// canPad is false where the padding would be read as more records.
func (p *padder) canPad(s *elfobj.Section) bool {
	return !holdsRecords(s) &&
		!slices.ContainsFunc(p.Scripts, func(script Script) bool { return exportsSize(script.Text, s.Name, p.references) }) &&
		!slices.ContainsFunc(p.Aliases, func(alias linkset.Alias) bool { return exportsSize(alias.Text, s.Name, p.references) })
}

// impossible names every range of a layout that is not precise.
func (p *padder) impossible(m *image, reason string) error {
	ranges, err := m.measure(p.scope)
	if err != nil {
		return err
	}
	var lines strings.Builder
	remedy := p.remedy()
	for _, r := range ranges {
		if !r.Precise() {
			lines.WriteString("\n  " + r.Name() + " lacks " + r.Lacks())
		}
		if r.Padding > 0 && holdsRecords(r.last) {
			remedy = "refer to no symbol that spans " + r.last.Name + ", and put it at no end of the PCC range: its padding would be read as records"
		}
	}
	return diag.Errorf(p.Output, "cannot make every range precise for %s, as %s:%s", p.Format.Name, reason, &lines).WithFix("%s", remedy)
}

func (p *padder) remedy() string {
	if p.Flavor != linker.GNU && p.Flavor != linker.LLD {
		return "link with GNU ld or lld, which can pad the sections that they make themselves"
	}
	return "give these sections no fixed address, mark an array's end with a symbol and not with SIZEOF, or align and pad them in the linker script"
}
