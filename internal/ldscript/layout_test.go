package ldscript

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const layoutSample = "\ufeff" + `ENTRY(_start) MEMORY { ram (rwx) : ORIGIN = 0x1000, LENGTH = 1M }
PHDRS { text PT_LOAD; }
SECTIONS {
  . = SEGMENT_START("text-segment", 0) + SIZEOF_HEADERS; /* .fake : { } */
  .note.gnu.build-id : { *(.note.gnu.build-id) } :text
  PROVIDE (first = .);
  .text 0x1000 (READONLY) : AT(0x2000) ALIGN(16) SUBALIGN(4) { */*.o(.text) inner = .; } >ram AT>ram =0x90
  last = ALIGN(8); ASSERT(. < 0x9000, "too {big}")
  "odd name" (NOLOAD):{KEEP(*(SORT(x))) PROVIDE_HIDDEN(x_end = .);}
  /DISCARD/ : { *(.comment) }
} INSERT AFTER .data;`

func TestParseLayout(t *testing.T) {
	layout, err := ParseLayout(layoutSample)
	if err != nil || !layout.Inserts {
		t.Fatalf("inserts: %v, %v", layout.Inserts, err)
	}
	text := func(e Extent) string { return strings.TrimSpace(layoutSample[e.Start:e.End]) }
	symbols := func(assignments []Assignment) (names []string) {
		for _, a := range assignments {
			names = append(names, a.Symbol)
		}
		return names
	}
	var got []string
	for _, s := range layout.Sections {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s|%v%v%v", s.Name, text(s.Address), text(s.Align), text(s.Body), symbols(s.Before), symbols(s.Inside), symbols(s.After)))
	}
	want := []string{
		".note.gnu.build-id|||*(.note.gnu.build-id)|[.][][first]",
		".text|0x1000|ALIGN(16)|*/*.o(.text) inner = .;|[first][inner][last]",
		"odd name|||KEEP(*(SORT(x))) PROVIDE_HIDDEN(x_end = .);|[last][x_end][]",
		"/DISCARD/|||*(.comment)|[][][]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func FuzzParseLayout(f *testing.F) {
	f.Add(layoutSample)
	f.Add("SECTIONS{a:{}b=.;")
	f.Fuzz(func(t *testing.T, text string) {
		layout, err := ParseLayout(text)
		for at, i := 0, 0; err == nil && i < len(layout.Sections); i++ {
			s := layout.Sections[i]
			for _, e := range []Extent{s.Address, s.Align, s.Body} {
				if e.Start < at || e.End < e.Start || e.End > len(text) {
					t.Fatalf("the extents of %+v are out of order", s)
				}
				at = e.End
			}
		}
	})
}
