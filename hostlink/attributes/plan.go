package attributes

import (
	"debug/elf"
	"slices"

	"fatlink/hostlink/linker"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// Link is one AArch64 link.
type Link struct {
	Header      elfobj.Header // of any of its objects
	Linker      *linker.Linker
	Options     Options
	Relocatable bool
	Objects     []Input // the ELF objects that the linker takes, in its order
	Bitcode     bool    // it takes bitcode too, whose objects do not exist yet
	Libraries   []Input // the shared ones
	Registers   bool    // fatlink adds code that registers device images
}

// Plan gets the right attributes and properties from a linker as it is.
//
// A feature cannot simply be set afterwards, since a linker puts landing pads in
// the PLT only if it sees BTI during the link. So every object must show the linker
// the features that the output will have. Taking a feature away afterwards is safe.
type Plan struct {
	// Diagnostics are those known before the link. If they have Failed, do not link.
	Diagnostics Diagnostics
	// Rewrites are the indexes of the objects that must be replaced; see Rewrite.
	Rewrites []int
	// Args are options for the linker, in place of those that Options took.
	Args []string

	link   Link
	can    abilities
	result *Result
	shown  Note // what a rewritten object says
}

// NewPlan merges the link's objects. For objects that are unmarked, or marked as
// compilers mark them, it asks nothing of GNU ld or lld.
func NewPlan(link Link) *Plan {
	p := &Plan{link: link, can: abilitiesOf(link.Linker), result: Merge(link.Objects, link.Header.Order, link.Options)}
	p.Diagnostics = p.result.Diagnostics
	if i := slices.IndexFunc(p.result.readings, func(r *reading) bool { return r.note.HasPAuth }); i >= 0 {
		p.checkRegistration(link.Objects[i].Name, p.result.Note, &p.Diagnostics)
	}
	if p.Diagnostics.Failed() {
		return p
	}
	p.shown = p.shown.withFeatures(p.result.Note.Features)
	if link.Options.pacPLT && p.can.marksPACPLT {
		p.shown = p.shown.withFeatures(p.shown.Features | PAC)
	}
	if p.can.mergesPAuth {
		p.shown = p.shown.withPAuthOf(p.result.Note)
	}
	for i := range link.Objects {
		if p.misleads(link.Objects[i].Marks, p.result.readings[i]) {
			p.Rewrites = append(p.Rewrites, i)
		}
	}
	p.Args = p.args()
	return p
}

// checkRegistration refuses a PAuth ABI beside the registration code. Its constructor
// and exit handler are unsigned pointers, which such a program would die of.
func (p *Plan) checkRegistration(file string, note Note, found *Diagnostics) {
	if p.link.Registers && note.PAuth.Platform != 0 {
		found.add(file, finding(Fatal, PAuthOffloading, "follows a PAuth ABI (%v), but the code that registers device images signs no pointers", note.PAuth).
			withFix("build a program that offloads for the standard ABI; -mbranch-protection is no obstacle"))
	}
}

// Unreplaced records that one of the Rewrites will reach the linker as it is.
func (p *Plan) Unreplaced(index int) {
	object := p.link.Objects[index]
	if lost := p.result.Note.Features &^ p.link.Options.forced &^ object.Note.Features; lost != 0 && !p.link.Relocatable && !p.can.readsAttributes {
		p.Diagnostics.add(object.Name, finding(Warning, LinkerLimit, "states %v only as attributes, which %v does not read, so the output is not fully marked", lost, p.link.Linker.Flavor).
			withFix("name the file on the link line itself, so that fatlink can give it a property note"))
	}
}

// AsksNothing reports whether the user's own line will do, less the options taken.
func (p *Plan) AsksNothing() bool {
	return len(p.Rewrites)+len(p.Args) == 0 && !p.needsCarrier() && !p.needsRoom()
}

// forcesSilently reports whether the linker can be left to force features, with
// no word about objects that Merge has named already. Only the linker sees the
// objects of bitcode, so with those it has to speak.
func (p *Plan) forcesSilently() bool { return p.can.forcesSilently && !p.link.Bitcode }

// misleads reports whether an object, as it is, would cost the output a feature
// or draw a message from the linker.
func (p *Plan) misleads(marks Marks, r *reading) bool {
	needed := p.shown.Features
	if p.forcesSilently() {
		needed &^= p.link.Options.forced
	}
	switch {
	case p.can.dropsNotes:
		return false
	case marks.Note.HasPAuth != (r.note.HasPAuth && p.shown.HasPAuth), marks.Note.HasPAuth && marks.Note.PAuth != p.shown.PAuth:
		return true
	case marks.Section != "" && p.can.readsAttributes:
		return !r.plain || needed&^(r.note.Features&tagged) != 0
	default:
		return needed&^marks.Note.Features != 0
	}
}

// linkerOptions are the user's, as the linker is to have them.
func (p *Plan) linkerOptions() Options {
	options := p.link.Options
	if p.forcesSilently() {
		options.btiReport, options.gcsReport = "none", "none"
	}
	if p.needsRoom() && p.can.forcesSilently && options.forced&GCS == 0 {
		// When no feature is left, GNU ld 2.46 loses the placeholders along with that
		// property. GCS changes no code, and Finish takes it away again.
		options.forced, options.denied, options.gcsReport = options.forced|GCS, 0, "none"
	}
	return options
}

func (p *Plan) args() []string {
	var args []string
	z := func(wanted bool, keyword string) {
		if wanted {
			args = append(args, "-z", keyword)
		}
	}
	options := p.linkerOptions()
	if p.can.forcesBTI {
		z(options.pacPLT, "pac-plt")
		z(options.forced&BTI != 0, "force-bti")
		z(options.forced&BTI != 0 && p.can.reportsBTI && options.btiReport != "", "bti-report="+string(options.btiReport))
	}
	if p.can.forcesGCS {
		z(options.denied&GCS != 0, "gcs=never")
		z(options.forced&GCS != 0, "gcs=always")
		z(options.forced&GCS != 0 && options.gcsReport != "", "gcs-report="+string(options.gcsReport))
		// Finish checks the libraries. lld would too, at the level of gcs-report.
		checks := p.can.forcesSilently || p.link.Linker.Major >= 21 && options.gcsReport != "" && options.forced&GCS != 0
		z(checks && (p.ceiling()|options.forced)&GCS != 0 && len(p.link.Libraries) > 0, "gcs-report-dynamic=none")
	}
	if p.can.spareSegments && p.needsCarrier() {
		args = append(args, "--spare-program-headers=1")
	}
	return args
}

// ceiling is the most features that the output can have.
func (p *Plan) ceiling() Features {
	switch options := &p.link.Options; {
	case p.link.Bitcode && p.can.dropsNotes:
		return options.forced
	case p.link.Bitcode && len(p.link.Objects) == 0:
		return ^options.denied
	default:
		return p.result.Note.Features
	}
}

// Rewrite returns a copy of one of the Rewrites, with no attributes and a note
// that the linker will understand.
func (p *Plan) Rewrite(object *elfobj.File) (span.List, error) {
	_, others, err := readNote(object)
	if err != nil {
		return nil, err
	}
	editor := object.Edit()
	editor.RemoveIf(holdsAttributes)
	put(editor, p.shown.section(object.Header, others...), holdsProperties)
	return editor.Spans()
}

// carrierSection smuggles the note past a linker that drops it by name.
const carrierSection = ".note.fatlink.property"

func (p *Plan) needsCarrier() bool {
	return p.can.dropsNotes && !p.link.Relocatable && (p.ceiling() != 0 || p.result.Note.HasPAuth)
}

// needsRoom reports whether the linker's note will lack a property that Finish adds.
func (p *Plan) needsRoom() bool {
	return p.can.keepsORs && !p.link.Relocatable &&
		(p.result.Note.HasPAuth || p.link.Bitcode && p.link.Options.forced&GCS != 0 && !p.can.forcesGCS)
}

// placeholders are properties that mean nothing, and hold room in GNU ld's note.
// There are enough for both AArch64 properties and a filler.
func placeholders(header elfobj.Header) []elfobj.Property {
	const lastOR = 0xb000ffff // GNU_PROPERTY_UINT32_OR_HI
	var properties []elfobj.Property
	for i := range uint32(4) {
		properties = append(properties, header.FeatureProperty(lastOR-i, 1))
	}
	return properties
}

func withoutPlaceholders(header elfobj.Header, properties []elfobj.Property) []elfobj.Property {
	reserved := placeholders(header)
	return slices.DeleteFunc(properties, func(p elfobj.Property) bool {
		return slices.ContainsFunc(reserved, func(r elfobj.Property) bool { return r.Type == p.Type })
	})
}

// Object returns an object to add to the link, or nil. A note is loaded, so it
// cannot grow after the link; the object reserves its room.
func (p *Plan) Object() (span.List, error) {
	var note elfobj.NewSection
	switch {
	case p.needsCarrier():
		note = p.result.Note.withFeatures(p.ceiling()).section(p.link.Header)
		note.Name = carrierSection
		if p.can.joinsNotes {
			note.Flags |= elf.SHF_WRITE // until Finish, for a program header of its own
		}
	case p.needsRoom():
		note = Note{}.withFeatures(p.ceiling()).section(p.link.Header, placeholders(p.link.Header)...)
	default:
		return nil, nil
	}
	object := elfobj.NewBuilder(p.link.Header)
	object.AddSection(note)
	object.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS})
	return object.Spans()
}
