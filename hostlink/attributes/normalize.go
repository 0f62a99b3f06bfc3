package attributes

import (
	"cmp"
	"slices"
	"strings"
)

const fixProducer = "rebuild the file with a toolchain that writes valid attributes"

// normalize brings one file's subsections to normal form, less all that the
// architecture does not know. Its findings name no input yet.
func (arch architecture) normalize(subsections []Subsection) (set, Diagnostics) {
	var normal set
	var found Diagnostics
	for _, sub := range unite(subsections, &found) {
		r, known := arch.ruleFor(&sub)
		sub.Attributes = r.distinct(&sub, &found)
		switch {
		case !known && sub.Optional:
		case !known:
			found.add("", finding(Fatal, UnknownRequiredSubsection, "needs attribute subsection %q, which fatlink does not know", sub.Name).
				withFix("rebuild the file without the feature that it describes"))
		case sub.Header != r.header:
			found.add("", finding(Fatal, HeaderMismatch, "attribute subsection %q is (%v), but must be (%v)", sub.Name, sub.Header, r.header).
				withFix(fixProducer))
		default:
			sub.Attributes = r.known(&sub, &found)
			if r.policy != equalIfUsed || len(sub.Attributes) > 0 {
				normal = append(normal, sub)
			}
		}
	}
	return normal, found
}

// unite sorts subsections, and makes one of those that share a name.
func unite(subsections []Subsection, found *Diagnostics) []Subsection {
	sorted := slices.Clone(subsections)
	slices.SortStableFunc(sorted, func(a, b Subsection) int { return strings.Compare(a.Name, b.Name) })
	var united []Subsection
	for _, sub := range sorted {
		last := len(united) - 1
		switch {
		case last < 0 || united[last].Name != sub.Name:
			sub.Attributes = slices.Clone(sub.Attributes)
			united = append(united, sub)
		case united[last].Header == sub.Header:
			united[last].Attributes = append(united[last].Attributes, sub.Attributes...)
		default:
			found.add("", finding(Fatal, HeaderMismatch, "attribute subsection %q is both (%v) and (%v)", sub.Name, united[last].Header, sub.Header).
				withFix(fixProducer))
		}
	}
	return united
}

// distinct sorts a subsection's attributes, and keeps one for each tag.
func (r rule) distinct(sub *Subsection, found *Diagnostics) []Attribute {
	slices.SortStableFunc(sub.Attributes, func(a, b Attribute) int { return cmp.Compare(a.Tag, b.Tag) })
	var kept []Attribute
	for _, a := range sub.Attributes {
		switch last := len(kept) - 1; {
		case last < 0 || kept[last].Tag != a.Tag:
			kept = append(kept, a)
		case kept[last] != a:
			found.add("", finding(Fatal, DuplicateConflict, "%s of %q is both %s and %s", r.tagName(a.Tag), sub.Name, sub.Value(kept[last]), sub.Value(a)).
				withFix(fixProducer))
			return kept
		}
	}
	return kept
}

// known keeps the attributes that the rule can merge.
func (r rule) known(sub *Subsection, found *Diagnostics) []Attribute {
	var kept []Attribute
	for _, a := range sub.Attributes {
		switch {
		case !r.knows(a.Tag) && !sub.Optional:
			found.add("", finding(Fatal, UnknownRequiredTag, "needs tag %d of %q, which fatlink does not know", a.Tag, sub.Name).
				withFix("rebuild the file without the feature that it describes"))
		case !r.knows(a.Tag) && r.quiet:
		case !r.knows(a.Tag):
			found.add("", finding(Warning, UnknownTag, "tag %d of %q is unknown, and is left out of the output", a.Tag, sub.Name))
		case r.boolean && a.Number > 1:
			found.add("", finding(Warning, UnknownValue, "%s is %d, which has no meaning, and counts as 0", r.tagName(a.Tag), a.Number))
			kept = append(kept, Attribute{Tag: a.Tag})
		case r.policy == equalIfUsed && a == Attribute{Tag: a.Tag}:
			// Zeros are left out, so that equal meanings compare as equal.
		default:
			kept = append(kept, a)
		}
	}
	return kept
}
