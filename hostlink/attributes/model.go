// Package attributes merges Object Attributes v2 (AArch64 build attributes) on
// behalf of linkers that cannot.
//
// An object says which of BTI, PAC and GCS its code supports, and which pointer
// authentication ABI it follows, in up to two places: an attribute section,
// which few linkers read, and a GNU property note, which is all that loaders
// read. Merge works out the right answer from both. A Plan then shows the linker
// notes that lead it to that answer, and corrects its output afterwards.
//
// The result depends on the inputs and their order alone, never on how the work
// was divided.
package attributes

import (
	"slices"
	"strconv"
	"strings"
)

// Encoding is the type of every value in a subsection.
type Encoding uint8

// The encodings, numbered as in the file.
const (
	ULEB128 Encoding = iota
	String
)

func (e Encoding) String() string {
	if e == String {
		return "string"
	}
	return "ULEB128"
}

// Header is what a subsection says of itself, besides its name.
type Header struct {
	Optional bool // a tool that does not know the subsection may skip it
	Encoding Encoding
}

func (h Header) String() string {
	if h.Optional {
		return "optional, " + h.Encoding.String()
	}
	return "required, " + h.Encoding.String()
}

// Attribute is a tag and its value: Number or Text, by the subsection's encoding.
type Attribute struct {
	Tag    uint64
	Number uint64
	Text   string
}

// Subsection is a named group of attributes.
type Subsection struct {
	Name string
	Header
	Attributes []Attribute
}

// Value shows the value of one of the subsection's attributes.
func (s *Subsection) Value(a Attribute) string {
	const largestDecimal = 255 // beyond it, values are identifiers and bit masks
	switch {
	case s.Encoding == String:
		return strconv.Quote(a.Text)
	case a.Number > largestDecimal:
		return "0x" + strconv.FormatUint(a.Number, 16)
	}
	return strconv.FormatUint(a.Number, 10)
}

// number is a tag's value. An omitted tag, or subsection, means 0.
func (s *Subsection) number(tag uint64) uint64 {
	if s != nil {
		for _, a := range s.Attributes {
			if a.Tag == tag {
				return a.Number
			}
		}
	}
	return 0
}

// set is subsections in normal form: sorted by name and by tag, without repeats.
// Sets are shared between inputs, so none is ever changed in place.
type set []Subsection

func (s set) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s, name, func(sub Subsection, name string) int {
		return strings.Compare(sub.Name, name)
	})
}

func (s set) find(name string) *Subsection {
	if i, found := s.search(name); found {
		return &s[i]
	}
	return nil
}

// with returns the set with sub in place of any subsection of that name.
func (s set) with(sub Subsection) set {
	s = s.without(sub.Name)
	i, _ := s.search(sub.Name)
	return slices.Insert(s, i, sub)
}

func (s set) without(name string) set {
	return slices.DeleteFunc(slices.Clone(s), func(sub Subsection) bool { return sub.Name == name })
}
