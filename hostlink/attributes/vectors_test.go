package attributes

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/internal/elfobj"
)

type vector struct {
	ID, Output, Endian string
	Options            []string
	Inputs             []vectorInput
	Expect             struct {
		vectorMarks
		OK          bool
		Diagnostics []struct {
			Severity string
			Kind     Kind
			Input    *int
		}
	}
}

type vectorInput struct {
	vectorMarks
	Kind string
	Code *bool
}

type vectorMarks struct {
	Subsections []struct {
		Name, Encoding string
		Optional       bool
		Attrs          [][2]any
	}
	SectionHex string `json:"section_hex"`
	Properties struct {
		Features *Features `json:"feature_1_and"`
		PAuth    *[2]uint64
	}
}

func loadVectors(t testing.TB) []vector {
	t.Helper()
	var vectors []vector
	if err := json.Unmarshal(must(os.ReadFile("testdata/vectors.json")), &vectors); err != nil || len(vectors) != 44 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	return vectors
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (v *vector) header() elfobj.Header {
	header := elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_AARCH64}
	if v.Endian == "big" {
		header.Order = binary.BigEndian
	}
	return header
}

func (m *vectorMarks) subsections() []Subsection {
	var subsections []Subsection
	for _, s := range m.Subsections {
		sub := Subsection{Name: s.Name, Header: Header{Optional: s.Optional}}
		for _, pair := range s.Attrs {
			a := Attribute{Tag: uint64(pair[0].(float64))}
			if s.Encoding == "ntbs" {
				sub.Encoding, a.Text = String, pair[1].(string)
			} else {
				a.Number = uint64(pair[1].(float64))
			}
			sub.Attributes = append(sub.Attributes, a)
		}
		subsections = append(subsections, sub)
	}
	return subsections
}

func (m *vectorMarks) marks(order binary.ByteOrder) Marks {
	marks := Marks{Section: string(must(hex.DecodeString(m.SectionHex)))}
	if marks.Section == "" {
		marks.Section = string(Encode(m.subsections(), order))
	}
	if features := m.Properties.Features; features != nil {
		marks.Note.Features, marks.Note.HasFeatures = *features, true
	}
	if pair := m.Properties.PAuth; pair != nil {
		marks.Note.PAuth, marks.Note.HasPAuth = PAuth{pair[0], pair[1]}, true
	}
	return marks
}

// name is what messages call an input.
func (v *vector) name(index int) string {
	switch v.Inputs[index].Kind {
	case "shared":
		return fmt.Sprintf("lib%d.so", index)
	case "archive-pulled", "archive-unpulled":
		return fmt.Sprintf("lib%d.a(in%d.o)", index, index)
	default:
		return fmt.Sprintf("in%d.o", index)
	}
}

// diagnostics are the expected ones as "severity kind input", sorted. A fault
// between inputs is reported at the later one, which in every vector is the last.
func (v *vector) diagnostics() []string {
	var lines []string
	for _, d := range v.Expect.Diagnostics {
		index := len(v.Inputs) - 1
		if d.Input != nil {
			index = *d.Input
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", d.Severity, d.Kind, v.name(index)))
	}
	slices.Sort(lines)
	return lines
}

func optionsOf(t testing.TB, keywords ...string) Options {
	t.Helper()
	var options Options
	for _, keyword := range keywords {
		if taken, err := options.Take(strings.TrimPrefix(keyword, "-z ")); !taken || err != nil {
			t.Fatalf("%s: taken %v, %v", keyword, taken, err)
		}
	}
	return options
}

func summary(found Diagnostics) []string {
	var lines []string
	for _, d := range found {
		lines = append(lines, fmt.Sprintf("%s %s %s", map[Severity]string{Warning: "warning", Fatal: "error"}[d.Severity], d.Kind, d.Input))
	}
	slices.Sort(lines)
	return lines
}

func TestVectors(t *testing.T) {
	for _, v := range loadVectors(t) {
		t.Run(v.ID, func(t *testing.T) {
			order := v.header().Order
			var objects, libraries []Input
			for i, in := range v.Inputs {
				switch input := (Input{v.name(i), in.marks(order)}); in.Kind {
				case "shared":
					libraries = append(libraries, input)
				case "archive-unpulled":
				default:
					objects = append(objects, input)
				}
			}
			options := optionsOf(t, v.Options...)
			result := Merge(objects, order, options)
			found := slices.Concat(result.Diagnostics, options.checkLibraries(result.Note, libraries))
			if diff := cmp.Diff(v.diagnostics(), summary(found)); diff != "" || found.Failed() == v.Expect.OK {
				t.Fatalf("failed: %v; diagnostics (-want +got):\n%s", found.Failed(), diff)
			}
			if !v.Expect.OK {
				return
			}
			got := Marks{Section: string(Encode(result.Subsections, order)), Note: result.Note}
			if diff := cmp.Diff(v.Expect.marks(order), got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if diff := cmp.Diff(v.Expect.subsections(), must(Parse([]byte(got.Section), order))); diff != "" {
				t.Errorf("subsections (-want +got):\n%s", diff)
			}
		})
	}
}
