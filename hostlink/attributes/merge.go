package attributes

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// Marks is all that one file says about itself. Most files of a link have equal marks.
type Marks struct {
	Section string // the bytes of the attribute section
	Note    Note
}

// Ordinary reports whether the marks are such as compilers write by default, or for
// branch protection. With no Options, such an object is never rewritten, and its
// place in the link's order does not matter.
func (m Marks) Ordinary(order binary.ByteOrder) bool {
	r := read(aarch64(), m, order)
	return !m.Note.HasPAuth && (m.Section == "" || r.plain && r.note.Features == m.Note.Features && m.Note.Features&^tagged == 0)
}

// Input is a file that takes part in a link.
type Input struct {
	Name string // a path or archive(member)
	Marks
}

// Result is what a link's output must say.
type Result struct {
	Subsections []Subsection
	Note        Note
	Diagnostics Diagnostics // if they have Failed, the rest is empty

	readings   []*reading // by input
	merged     set
	attributed bool // some input has valid attributes, and not only a note
}

// reading is what the map step makes of one file's marks.
type reading struct {
	set        set
	note       Note // the set translated back, with the bits that have no tag
	found      Diagnostics
	attributed bool
	// plain means that the section is one faultless feature subsection, in normal
	// form. Every linker that reads attributes agrees on what that means.
	plain bool
}

// Merge merges the marks of AArch64 relocatable objects, given in link order.
func Merge(objects []Input, order binary.ByteOrder, options Options) *Result {
	arch := aarch64()
	result := &Result{readings: readAll(arch, objects, order)}
	untagged := ^tagged
	var sets []namedSet
	for i, r := range result.readings {
		for _, d := range r.found {
			result.Diagnostics.add(objects[i].Name, d)
		}
		// A run of equal objects nearly always merges to what its first one says.
		if i == 0 || r != result.readings[i-1] || len(r.set) > 0 && !r.plain && !arch.idempotent(r.set) {
			sets = append(sets, namedSet{objects[i].Name, r.set})
		}
		untagged &= r.note.Features
		result.attributed = result.attributed || r.attributed
	}
	if !result.Diagnostics.Failed() {
		result.Diagnostics = append(result.Diagnostics, arch.disagreements(sets)...)
	}
	if result.Diagnostics.Failed() {
		return &Result{Diagnostics: result.Diagnostics}
	}
	if len(sets) == 0 {
		untagged = 0
	} else {
		result.merged = arch.reduce(sets)
	}
	features := (noteOf(result.merged).Features | untagged | options.forced) &^ options.denied
	result.finish(features, options.forced|options.denied)
	for i, r := range result.readings {
		options.reportLacking(objects[i].Name, r.note, result.Note, &result.Diagnostics)
	}
	return result
}

// readAll is the map step.
func readAll(arch architecture, objects []Input, order binary.ByteOrder) []*reading {
	readings := make([]*reading, len(objects))
	var group sync.WaitGroup
	for start := 0; start < len(objects); start += parallelGrain {
		group.Go(func() {
			known := map[Marks]*reading{}
			for i := start; i < min(start+parallelGrain, len(objects)); i++ {
				marks := objects[i].Marks
				if readings[i] = known[marks]; readings[i] == nil {
					readings[i] = read(arch, marks, order)
					known[marks] = readings[i]
				}
			}
		})
	}
	group.Wait()
	return readings
}

func read(arch architecture, marks Marks, order binary.ByteOrder) *reading {
	section := []byte(marks.Section)
	subsections, err := Parse(section, order)
	stated, found := arch.normalize(subsections)
	if err != nil {
		found.add("", finding(Warning, MalformedSection, "its attribute section is ignored: %v", err).withFix(fixProducer))
	}
	statesPAuth := slices.ContainsFunc(subsections, func(sub Subsection) bool { return sub.Name == pauthSubsection })
	r := &reading{set: translate(stated, marks.Note, statesPAuth, &found), attributed: len(stated) > 0}
	r.found = found
	r.note = noteOf(r.set)
	r.note = r.note.withFeatures(r.note.Features | marks.Note.Features&^tagged)
	r.plain = len(found) == 0 && len(r.set) == 1 && r.set[0].Name == featureSubsection && bytes.Equal(Encode(r.set, order), section)
	return r
}

// finish gives the result these features, and prunes it. A feature keeps its tag
// if any input had one, and gets one if it is set or frozen.
func (r *Result) finish(features, frozen Features) {
	present := features | frozen
	if sub := r.merged.find(featureSubsection); sub != nil {
		for _, a := range sub.Attributes {
			present |= 1 << a.Tag
		}
	}
	if !r.attributed && features&tagged == 0 {
		// Zeros that only repeat a missing note would change nearly every link.
		present = 0
	}
	final := r.merged.with(features.subsection(present))
	if pauth := final.find(pauthSubsection); pauth != nil {
		pauth.Attributes = []Attribute{
			{Tag: tagPlatform, Number: pauth.number(tagPlatform)},
			{Tag: tagSchema, Number: pauth.number(tagSchema)},
		}
	}
	r.Note = noteOf(final).withFeatures(features)
	r.Subsections = slices.DeleteFunc(final, func(sub Subsection) bool { return len(sub.Attributes) == 0 })
}

// revised returns the result as it is when the output gets that note instead.
func (r *Result) revised(note Note, frozen Features) *Result {
	revised := &Result{merged: r.merged, attributed: r.attributed}
	if note.HasPAuth && !r.Note.HasPAuth {
		revised.merged = r.merged.with(note.PAuth.subsection())
	}
	revised.finish(note.Features, frozen)
	revised.Note = note
	return revised
}
