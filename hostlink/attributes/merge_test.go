package attributes

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func sectionOf(subsections ...Subsection) string {
	return string(Encode(subsections, binary.LittleEndian))
}

// compiled is what clang 22 gives an object with these features.
func compiled(f Features) Marks {
	return Marks{Section: sectionOf(f.subsection(tagged)), Note: Note{}.withFeatures(f)}
}

func inputsOf(marks ...Marks) []Input {
	inputs := make([]Input, len(marks))
	for i := range marks {
		inputs[i] = Input{fmt.Sprintf("in%d.o", i), marks[i]}
	}
	return inputs
}

// drawMarks draws an object that merges with any other that it draws.
func drawMarks(t *rapid.T) Marks {
	var subsections []Subsection
	for _, name := range []string{featureSubsection, "gnu_testing_MERGE_OR", "gnu_testing_a_MERGE_ADD", "gnu_testing_b_MERGE_AND", "vendor_x"} {
		if !rapid.Bool().Draw(t, name) {
			continue
		}
		sub := Subsection{Name: name, Header: Header{Optional: true}}
		for _, tag := range rapid.SliceOfDistinct(rapid.Uint64Range(0, 2), rapid.ID).Draw(t, "tags") {
			a := Attribute{Tag: tag}
			switch {
			case name == featureSubsection:
				a.Number = rapid.Uint64Range(0, 1).Draw(t, "bit")
			case strings.HasSuffix(name, "ADD"):
				a.Text = rapid.StringMatching("[ab]?").Draw(t, "text")
			default:
				a.Number = rapid.Uint64().Draw(t, "number")
			}
			sub.Attributes = append(sub.Attributes, a)
		}
		if strings.HasSuffix(name, "ADD") {
			sub.Encoding = String
		}
		subsections = append(subsections, sub)
	}
	marks := Marks{Section: sectionOf(subsections...), Note: Note{}.withFeatures(Features(rapid.IntRange(0, 15).Draw(t, "note")))}
	if rapid.Bool().Draw(t, "pauth") {
		marks.Note.PAuth, marks.Note.HasPAuth = PAuth{2, 5}, true
	}
	return marks
}

func TestEveryShapeOfReductionAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arch := aarch64()
		// Objects are drawn from a few, so that runs of equal ones occur.
		kinds := rapid.SliceOfN(rapid.Custom(drawMarks), 1, 4).Draw(t, "kinds")
		objects := inputsOf(rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 24).Draw(t, "objects")...)
		var sets []set
		for _, object := range objects {
			sets = append(sets, read(arch, object.Marks, binary.LittleEndian).set)
		}
		for len(sets) > 1 {
			i := rapid.IntRange(0, len(sets)-2).Draw(t, "pair")
			sets = slices.Replace(sets, i, i+2, arch.combine(sets[i], sets[i+1]))
		}
		if diff := cmp.Diff(sets[0], Merge(objects, binary.LittleEndian, Options{}).merged, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("-random tree +Merge:\n%s", diff)
		}
	})
}

func TestPartialLinksChangeNoProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.SliceOfN(rapid.Custom(drawMarks), 2, 8).Draw(t, "objects")
		cut := rapid.IntRange(1, len(marks)).Draw(t, "cut")
		partial := Merge(inputsOf(marks[:cut]...), binary.LittleEndian, Options{})
		rest := append([]Marks{{Section: sectionOf(partial.Subsections...), Note: partial.Note}}, marks[cut:]...)
		want, got := Merge(inputsOf(marks...), binary.LittleEndian, Options{}), Merge(inputsOf(rest...), binary.LittleEndian, Options{})
		if want.Note != got.Note || slices.ContainsFunc(got.Diagnostics, func(d Diagnostic) bool { return d.Input == "in0.o" }) {
			t.Fatalf("at once %+v; in two steps %+v, with %v", want.Note, got.Note, got.Diagnostics)
		}
	})
}

func TestParallelMergeKeepsLinkOrder(t *testing.T) {
	var marks []Marks
	var words []string
	for i := range 5 * parallelGrain {
		words = append(words, fmt.Sprint(i/3))
		marks = append(marks, Marks{Section: sectionOf(Subsection{"gnu_testing_MERGE_ADD", Header{true, String}, []Attribute{{Text: words[i]}}})})
	}
	if got := Merge(inputsOf(marks...), binary.LittleEndian, Options{}).Subsections[0].Attributes[0].Text; got != strings.Join(words, "+") {
		t.Errorf("joined as %.80s...", got)
	}
}

func TestMergeEdges(t *testing.T) {
	pauth := func(platform, version uint64) Subsection {
		return Subsection{Name: pauthSubsection, Attributes: []Attribute{{Tag: 1, Number: platform}, {Tag: 2, Number: version}}}
	}
	pair := func(platform, version uint64) Note { return Note{PAuth: PAuth{platform, version}, HasPAuth: true} }
	noteOnly := Marks{Note: Note{}.withFeatures(BTI)}
	for name, c := range map[string]struct {
		objects []Marks
		options []string
		want    Marks
		found   []string
	}{
		"note, then unmarked": {objects: []Marks{noteOnly, {}}},
		"unmarked, then note": {objects: []Marks{{}, noteOnly}},
		"never, unmarked":     {objects: []Marks{{}}, options: []string{"gcs=never"}},
		"last gcs= wins":      {objects: []Marks{compiled(GCS)}, options: []string{"gcs=never", "gcs=implicit"}, want: compiled(GCS)},
		"always adds its tag": {
			objects: []Marks{{Section: sectionOf(BTI.subsection(BTI))}}, options: []string{"gcs=always", "gcs-report=none"},
			want: Marks{Section: sectionOf(tagged.subsection(BTI | GCS)), Note: Note{}.withFeatures(BTI | GCS)},
		},
		"value 3 is no feature": {
			objects: []Marks{{Section: sectionOf(Subsection{featureSubsection, Header{Optional: true}, []Attribute{{Number: 3}}})}, compiled(BTI)},
			want:    compiled(0), found: []string{"warning unknown-value in0.o"},
		},
		"64-bit pair": {
			objects: []Marks{{Section: sectionOf(pauth(math.MaxUint64, 0))}, {Note: pair(math.MaxUint64, 0)}},
			want:    Marks{Section: sectionOf(pauth(math.MaxUint64, 0)), Note: pair(math.MaxUint64, 0)},
		},
		"pairs differ above bit 32": {objects: []Marks{{Note: pair(2, 1<<32)}, {}, {Note: pair(2, 0)}}, found: []string{"error required-mismatch in2.o"}},
		"note against pair":         {objects: []Marks{{Section: sectionOf(pauth(2, 5)), Note: pair(2, 6)}}, found: []string{"error note-conflict in0.o"}},
		"note against not used":     {objects: []Marks{{Section: sectionOf(pauth(0, 0)), Note: pair(2, 6)}}, found: []string{"error note-conflict in0.o"}},
		"pauth-report": {
			objects: []Marks{{Note: pair(2, 5)}, {}}, options: []string{"pauth-report=warning"},
			want: Marks{Section: sectionOf(pauth(2, 5)), Note: pair(2, 5)}, found: []string{"warning pauth-missing in1.o"},
		},
		"policy on the wrong encoding": {
			objects: []Marks{{Section: sectionOf(Subsection{"gnu_testing_MERGE_ADD", Header{Optional: true}, []Attribute{{}}})}},
			found:   []string{"error header-mismatch in0.o"},
		},
	} {
		result := Merge(inputsOf(c.objects...), binary.LittleEndian, optionsOf(t, c.options...))
		got := Marks{Section: sectionOf(result.Subsections...), Note: result.Note}
		if diff := cmp.Diff(c.want, got) + cmp.Diff(c.found, summary(result.Diagnostics)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLibraryWithAnotherPAuthABI(t *testing.T) {
	ours, theirs := Note{PAuth: PAuth{2, 5}, HasPAuth: true}, Note{PAuth: PAuth{2, 6}, HasPAuth: true}
	found := (&Options{}).checkLibraries(ours, inputsOf(Marks{Note: ours}, Marks{}, Marks{Note: theirs}))
	if diff := cmp.Diff([]string{"error pauth-mismatch-shared in2.o"}, summary(found)); diff != "" {
		t.Error(diff)
	}
}

func TestLongReportsEndWithACount(t *testing.T) {
	found := Merge(inputsOf(make([]Marks, 50)...), binary.LittleEndian, optionsOf(t, "force-bti")).Diagnostics
	if messages := found.Messages(Warning); len(messages) != shownPerKind+1 || !strings.Contains(messages[shownPerKind].Error(), "50 in all") {
		t.Errorf("got %v", messages)
	}
}

func TestBadOptions(t *testing.T) {
	for _, keyword := range []string{"gcs", "gcs=on", "bti-report=", "gcs-report-dynamic=fatal"} {
		if _, err := new(Options).Take(keyword); err == nil {
			t.Errorf("-z %s was accepted", keyword)
		}
	}
	if taken, _ := new(Options).Take("now"); taken {
		t.Error("-z now was taken")
	}
}

func FuzzParse(f *testing.F) {
	for _, v := range loadVectors(f) {
		f.Add([]byte(v.Inputs[len(v.Inputs)-1].marks(binary.LittleEndian).Section))
	}
	f.Fuzz(func(t *testing.T, section []byte) {
		marks := Marks{Section: string(section)}
		result := Merge(inputsOf(marks, compiled(BTI), marks), binary.LittleEndian, Options{})
		if result.Note.Features&^BTI != 0 {
			t.Errorf("the output has %v, which an input lacks", result.Note.Features)
		}
		if parsed, err := Parse(section, binary.LittleEndian); err == nil {
			if diff := cmp.Diff(parsed, must(Parse(Encode(parsed, binary.BigEndian), binary.BigEndian))); diff != "" {
				t.Errorf("round trip:\n%s", diff)
			}
		}
	})
}

func BenchmarkMerge(b *testing.B) {
	objects := inputsOf(slices.Repeat([]Marks{compiled(tagged)}, 5000)...)
	for b.Loop() {
		Merge(objects, binary.LittleEndian, Options{})
	}
}
