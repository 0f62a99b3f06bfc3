package attributes

import (
	"strconv"
	"strings"
)

// policy is how the inputs' versions of one subsection become the output's.
type policy uint8

const (
	bitwiseAnd      policy = iota // tag by tag; an omitted tag is 0
	bitwiseOr                     // likewise
	join                          // strings, with "+", in link order; an omitted tag adds nothing
	equalIfUsed                   // as a whole; all zeros is the same as no subsection
	equalEverywhere               // as a whole; every input must have it
)

// rule is all that the merge knows about one subsection.
type rule struct {
	name    string
	header  Header
	policy  policy
	tags    map[uint64]string // the known tags and their names; nil if any will do
	boolean bool              // values are 0 or 1
	quiet   bool              // an unknown tag is dropped without a warning
}

func (r rule) knows(tag uint64) bool { return r.tags == nil || r.tags[tag] != "" }

func (r rule) tagName(tag uint64) string {
	if name := r.tags[tag]; name != "" {
		return name
	}
	return "tag " + strconv.FormatUint(tag, 10)
}

// architecture is the table of the subsections that one machine's ABI defines.
type architecture []rule

// ruleFor finds the rule for a subsection. If there is one, the subsection may
// still have the wrong header for it.
func (arch architecture) ruleFor(sub *Subsection) (rule, bool) {
	for _, r := range arch {
		if r.name == sub.Name {
			return r, true
		}
	}
	return testingRule(sub)
}

// testingRule covers GNU's namespace for tests, which every architecture has.
// There the name of an optional subsection ends with its policy.
func testingRule(sub *Subsection) (rule, bool) {
	if !strings.HasPrefix(sub.Name, "gnu_testing_") {
		return rule{}, false
	}
	if !sub.Optional {
		return rule{name: sub.Name, header: sub.Header, policy: equalEverywhere}, true
	}
	r := rule{
		name: sub.Name, header: Header{Optional: true, Encoding: ULEB128},
		tags: map[uint64]string{0: "GNUTestTag_0", 1: "GNUTestTag_1"}, quiet: true,
	}
	switch {
	case strings.HasSuffix(sub.Name, "_MERGE_AND"):
		r.policy = bitwiseAnd
	case strings.HasSuffix(sub.Name, "_MERGE_OR"):
		r.policy = bitwiseOr
	case strings.HasSuffix(sub.Name, "_MERGE_ADD"):
		r.policy, r.header.Encoding = join, String
	default:
		return rule{}, false
	}
	return r, true
}
