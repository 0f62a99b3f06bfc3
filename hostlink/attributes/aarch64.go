package attributes

import (
	"fmt"
	"strings"
)

const (
	featureSubsection = "aeabi_feature_and_bits"
	pauthSubsection   = "aeabi_pauthabi"

	featureTagCount = 3
	tagPlatform     = 1
	tagSchema       = 2
)

func aarch64() architecture {
	return architecture{
		{
			name: featureSubsection, header: Header{Optional: true}, policy: bitwiseAnd, boolean: true,
			tags: map[uint64]string{0: "Tag_Feature_BTI", 1: "Tag_Feature_PAC", 2: "Tag_Feature_GCS"},
		},
		{
			name: pauthSubsection, policy: equalIfUsed,
			tags: map[uint64]string{tagPlatform: "Tag_PAuth_Platform", tagSchema: "Tag_PAuth_Schema"},
		},
	}
}

// TagName is the name of a tag in an AArch64 file, or "tag N" if it has none.
func (s *Subsection) TagName(tag uint64) string {
	r, _ := aarch64().ruleFor(s)
	return r.tagName(tag)
}

// Features is the value of GNU_PROPERTY_AARCH64_FEATURE_1_AND. Bit N is feature tag N.
type Features uint32

// The features that have a tag. Higher bits exist in notes alone.
const (
	BTI Features = 1 << iota
	PAC
	GCS

	tagged = BTI | PAC | GCS
)

func (f Features) String() string {
	var names []string
	for bit, name := range [...]string{"BTI", "PAC", "GCS"} {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	if f&^tagged != 0 {
		names = append(names, fmt.Sprintf("%#x", uint32(f&^tagged)))
	}
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, "+")
}

// PAuth is the value of GNU_PROPERTY_AARCH64_FEATURE_PAUTH.
type PAuth struct {
	Platform, Version uint64
}

func (p PAuth) String() string {
	return fmt.Sprintf("platform %#x, version %#x", p.Platform, p.Version)
}

// Note is what a file's GNU property note says about AArch64.
type Note struct {
	PAuth       PAuth
	Features    Features
	HasFeatures bool
	HasPAuth    bool
}

// withFeatures returns the note with these features. None is no property.
func (n Note) withFeatures(f Features) Note {
	n.Features, n.HasFeatures = f, f != 0
	return n
}

// withPAuthOf returns the note with the other's pair, or with none.
func (n Note) withPAuthOf(other Note) Note {
	n.PAuth, n.HasPAuth = other.PAuth, other.HasPAuth
	return n
}

func featuresOf(sub *Subsection) Features {
	var f Features
	for tag := range uint64(featureTagCount) {
		f |= Features(sub.number(tag)) << tag
	}
	return f
}

// subsection translates the features, giving a tag to each of those in mask.
func (f Features) subsection(mask Features) Subsection {
	sub := Subsection{Name: featureSubsection, Header: Header{Optional: true}}
	for tag := range uint64(featureTagCount) {
		if mask>>tag&1 != 0 {
			sub.Attributes = append(sub.Attributes, Attribute{Tag: tag, Number: uint64(f >> tag & 1)})
		}
	}
	return sub
}

// canonical folds together the notes for platform 0, the invalid one.
func (p PAuth) canonical() PAuth {
	if p.Platform == 0 {
		return PAuth{}
	}
	return p
}

// subsection translates the pair to normal form. Among attributes (0,0) means
// "not used", so the invalid platform is (0,1) there.
func (p PAuth) subsection() Subsection {
	sub := Subsection{Name: pauthSubsection}
	if p.Platform == 0 {
		p.Version = 1
	} else {
		sub.Attributes = []Attribute{{Tag: tagPlatform, Number: p.Platform}}
	}
	if p.Version != 0 {
		sub.Attributes = append(sub.Attributes, Attribute{Tag: tagSchema, Number: p.Version})
	}
	return sub
}

// noteOf translates attributes back.
func noteOf(s set) Note {
	note := Note{}.withFeatures(featuresOf(s.find(featureSubsection)))
	if sub := s.find(pauthSubsection); sub != nil {
		note.PAuth, note.HasPAuth = PAuth{sub.number(tagPlatform), sub.number(tagSchema)}.canonical(), true
	}
	return note
}

// translate adds to a file's attributes what only its note says. Where both
// speak, the attributes win. statesPAuth is for an explicit "not used", which
// normal form leaves out.
func translate(s set, note Note, statesPAuth bool, found *Diagnostics) set {
	stated := noteOf(s)
	switch {
	case !note.HasFeatures:
	case s.find(featureSubsection) == nil:
		s = s.with(note.Features.subsection(tagged))
	case note.Features&tagged != stated.Features:
		found.add("", finding(Warning, NoteConflict, "its attributes say %v but its property note says %v; the attributes are used", stated.Features, note.Features&tagged).
			withFix(fixProducer))
	}
	switch {
	case !note.HasPAuth:
	case !statesPAuth:
		s = s.with(note.PAuth.subsection())
	case !stated.HasPAuth || note.PAuth.canonical() != stated.PAuth:
		found.add("", finding(Fatal, NoteConflict, "its attributes disagree with the PAuth ABI in its property note (%v)", note.PAuth).
			withFix(fixProducer))
	}
	return s
}
