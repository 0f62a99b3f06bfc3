package bundler

import (
	"slices"
	"strings"
)

// MatchOptions widen what a request accepts.
type MatchOptions struct {
	HIPOpenMP bool // HIP and OpenMP entries serve each other
}

// Serves reports whether an entry with this ID can fill a request. The rules are
// the bundler's, and stricter than those of Target.Serves: triples must be
// equal, and an entry with no processor serves only a request for none.
func (id ID) Serves(request ID, options MatchOptions) bool {
	kind, wanted := id.Kind.imageKind(), request.Kind.imageKind()
	crossed := kind == HIP && wanted == OpenMP || kind == OpenMP && wanted == HIP
	return (kind == wanted || crossed && options.HIPOpenMP) &&
		id.Target.Triple == request.Target.Triple &&
		(id.Target.Arch == request.Target.Arch || id.Target.archServes(request.Target) && request.Target.hasItsFeatures())
}

// hasItsFeatures is false for a target ID that sets what its processor lacks. An
// unknown processor gets the benefit of the doubt.
func (t Target) hasItsFeatures() bool {
	const (
		withoutXNACK   = "gfx6 gfx7 gfx802 gfx803 gfx805 gfx103 gfx10-3 gfx11 gfx120 gfx12-generic"
		withoutSRAMECC = withoutXNACK + " gfx8 gfx900 gfx902 gfx904 gfx909 gfx90c gfx9-generic gfx101 gfx10-1"
	)
	for _, feature := range t.Features() {
		lacking := "gfx"
		switch strings.TrimRight(feature, "+-") {
		case "xnack":
			lacking = withoutXNACK
		case "sramecc":
			lacking = withoutSRAMECC
		}
		for family := range strings.FieldsSeq(lacking) {
			if strings.HasPrefix(t.Arch, family) {
				return false
			}
		}
	}
	return true
}

// Matches returns the indexes of the most specific stored IDs that serve the
// request id, in file order. Of equal IDs only the last counts. There are several
// only if they differ in kind, or in which feature they fix.
func (id ID) Matches(stored []string, options MatchOptions) []int {
	var best []int
	specificity := -1
	seen := map[ID]bool{}
	for i, text := range slices.Backward(stored) {
		candidate := ParseID(text)
		if !candidate.Serves(id, options) || seen[candidate] || candidate.Target.Specificity() < specificity {
			continue
		}
		if candidate.Target.Specificity() > specificity {
			best, specificity = best[:0], candidate.Target.Specificity()
		}
		best, seen[candidate] = append(best, i), true
	}
	slices.Reverse(best)
	return best
}

// Match returns the one of Matches to use, preferring the request's own kind; -1 if there is none.
func (id ID) Match(stored []string, options MatchOptions) int {
	matches := id.Matches(stored, options)
	if len(matches) == 0 {
		return -1
	}
	own := slices.IndexFunc(matches, func(i int) bool { return ParseID(stored[i]).Kind == id.Kind })
	return matches[max(own, 0)]
}

// Conflict finds two target IDs for one processor of which only one fixes some
// feature. A runtime could not choose between them.
func Conflict(ids []string) (a, b string, found bool) {
	unsigned := strings.NewReplacer("+", "", "-", "")
	first := map[string]string{}
	for _, text := range ids {
		target := ParseID(text).Target
		earlier, known := first[target.Processor()]
		if !known {
			first[target.Processor()] = target.Arch
		} else if unsigned.Replace(earlier) != unsigned.Replace(target.Arch) {
			return min(earlier, target.Arch), max(earlier, target.Arch), true
		}
	}
	return "", "", false
}
