package attributes

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// parallelGrain is the number of inputs below which a goroutine costs more than it saves.
const parallelGrain = 512

// namedSet is one input, after the map step.
type namedSet struct {
	name string
	set  set
}

// reduce merges one or more sets as a balanced tree. Joining strings is not
// commutative, so only neighbours are ever combined.
func (arch architecture) reduce(inputs []namedSet) set {
	if len(inputs) == 1 {
		return inputs[0].set
	}
	half := len(inputs) / 2
	if len(inputs) < parallelGrain {
		return arch.combine(arch.reduce(inputs[:half]), arch.reduce(inputs[half:]))
	}
	var left set
	var group sync.WaitGroup
	group.Go(func() { left = arch.reduce(inputs[:half]) })
	right := arch.reduce(inputs[half:])
	group.Wait()
	return arch.combine(left, right)
}

// combine merges two neighbouring sets, between which disagreements finds nothing.
// It is associative.
func (arch architecture) combine(left, right set) set {
	return zip(left, right, func(a, b *Subsection) int { return strings.Compare(a.Name, b.Name) },
		func(a, b *Subsection) Subsection {
			sub := *cmp.Or(a, b)
			r, _ := arch.ruleFor(&sub)
			if r.policy != equalIfUsed && r.policy != equalEverywhere {
				absent := &Subsection{}
				sub.Attributes = zip(cmp.Or(a, absent).Attributes, cmp.Or(b, absent).Attributes,
					func(a, b *Attribute) int { return cmp.Compare(a.Tag, b.Tag) }, r.policy.apply)
			}
			return sub
		})
}

// apply merges one tag's values, of which either may be missing.
func (p policy) apply(a, b *Attribute) Attribute {
	merged := *cmp.Or(a, b)
	switch both := a != nil && b != nil; {
	case p == bitwiseAnd && !both:
		merged.Number = 0
	case !both:
	case p == bitwiseAnd:
		merged.Number &= b.Number
	case p == bitwiseOr:
		merged.Number |= b.Number
	case p == join:
		merged.Text += "+" + b.Text
	}
	return merged
}

// zip walks two sorted lists together. Where only one has a key, merge gets a nil.
func zip[T any](left, right []T, compare func(a, b *T) int, merge func(a, b *T) T) []T {
	merged := make([]T, 0, max(len(left), len(right)))
	for len(left) > 0 || len(right) > 0 {
		order := cmp.Compare(len(right), len(left)) // decides if either has run out
		if len(left) > 0 && len(right) > 0 {
			order = compare(&left[0], &right[0])
		}
		var a, b *T
		if order <= 0 {
			a, left = &left[0], left[1:]
		}
		if order >= 0 {
			b, right = &right[0], right[1:]
		}
		merged = append(merged, merge(a, b))
	}
	return merged
}

// idempotent reports whether merging a set with itself changes nothing.
func (arch architecture) idempotent(s set) bool {
	return !slices.ContainsFunc(s, func(sub Subsection) bool {
		r, _ := arch.ruleFor(&sub)
		return r.policy == join
	})
}

// disagreements compares each input with the first to have the same subsection.
// It stands apart from the tree so that the same pair is blamed at any shape.
func (arch architecture) disagreements(inputs []namedSet) Diagnostics {
	type holder struct {
		input string
		*Subsection
	}
	var found Diagnostics
	var universal []holder
	first := map[string]holder{}
	for _, in := range inputs {
		for i := range in.set {
			sub := &in.set[i]
			earlier, seen := first[sub.Name]
			switch {
			case !seen:
				first[sub.Name] = holder{in.name, sub}
				if r, _ := arch.ruleFor(sub); r.policy == equalEverywhere {
					universal = append(universal, first[sub.Name])
				}
			case earlier.Header != sub.Header:
				d := finding(Fatal, HeaderMismatch, "attribute subsection %q is (%v) here, but (%v) in %s", sub.Name, sub.Header, earlier.Header, earlier.input)
				found.add(in.name, d.between(earlier.input))
			case !sub.Optional && !slices.Equal(earlier.Attributes, sub.Attributes):
				d := finding(Fatal, RequiredMismatch, "%q is (%s) here, but (%s) in %s", sub.Name, arch.describe(sub), arch.describe(earlier.Subsection), earlier.input)
				found.add(in.name, d.between(earlier.input))
			}
		}
	}
	for _, in := range inputs {
		if i := slices.IndexFunc(universal, func(h holder) bool { return in.set.find(h.Name) == nil }); i >= 0 {
			found.add(in.name, finding(Fatal, RequiredMissing, "lacks attribute subsection %q, which %s requires of every object", universal[i].Name, universal[i].input).
				withFix("build every object with the same options"))
		}
	}
	return found
}

func (d Diagnostic) between(other string) Diagnostic {
	d.Other = other
	return d.withFix("build both files for the same ABI")
}

// describe lists a subsection's attributes, or the first few of a long one.
func (arch architecture) describe(sub *Subsection) string {
	const shown = 8
	r, _ := arch.ruleFor(sub)
	var parts []string
	for _, a := range sub.Attributes[:min(shown, len(sub.Attributes))] {
		parts = append(parts, r.tagName(a.Tag)+"="+sub.Value(a))
	}
	if len(sub.Attributes) > shown {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}
