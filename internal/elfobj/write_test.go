package elfobj_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bytesOf(from io.WriterTo) []byte {
	var out bytes.Buffer
	checked(from.WriteTo(&out))
	return out.Bytes()
}

func reparse(from io.WriterTo) *elfobj.File {
	return checked(elfobj.Parse(span.FromBytes("written", bytesOf(from))))
}

func everyForm() (headers []elfobj.Header) {
	for _, class := range []elf.Class{elf.ELFCLASS32, elf.ELFCLASS64} {
		for _, order := range []elfobj.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			headers = append(headers, elfobj.Header{Class: class, Order: order, Machine: elf.EM_PPC})
		}
	}
	return headers
}

// sample has a symbol in each of its sections, and a relocation in the last
// section against the last symbol.
func sample(header elfobj.Header, sections int) *elfobj.Builder {
	b := elfobj.NewBuilder(header)
	var section, symbol uint32
	for i := range sections {
		name := fmt.Sprint("s", i)
		section = b.AddSection(elfobj.NewSection{Name: "." + name, Type: elf.SHT_PROGBITS, Align: 4, Contents: span.Of([]byte(name))})
		symbol = b.AddSymbol(elfobj.Symbol{Name: name, Section: section, Info: elf.ST_INFO(elf.SymBind((i+1)%2), elf.STT_OBJECT)})
	}
	b.Relocate(section, elfobj.Relocation{Offset: 1, Symbol: symbol, Type: 1, Addend: -4})
	return b
}

// checkSample checks that each symbol is in the section of its name, and that the
// relocation still joins the last of each.
func checkSample(t *testing.T, f *elfobj.File, last string, count int) {
	t.Helper()
	symbols := checked(f.Symbols(elf.SHT_SYMTAB))
	if len(symbols) != count+1 {
		t.Fatalf("%d symbols, want %d", len(symbols)-1, count)
	}
	locals := f.SectionOfType(elf.SHT_SYMTAB).Info
	for i, s := range symbols[1:] {
		want := s.Name
		if want == "s2" && f.Section(".other") != nil { // an edit has renamed and refilled it
			want = "other"
		}
		if home := &f.Sections[s.Section]; home.Name != "."+want || string(checked(f.Bytes(home))) != want {
			t.Fatalf("symbol %s is in %s", s.Name, home.Name)
		}
		if isLocal := uint32(i+1) < locals; isLocal != (s.Bind() == elf.STB_LOCAL) {
			t.Fatalf("symbol %s is on the wrong side of sh_info", s.Name)
		}
	}
	table := f.SectionOfType(elf.SHT_RELA)
	r := checked(f.Relocations(table))[0]
	if f.Sections[table.Info].Name != "."+last || symbols[r.Symbol].Name != last || r.Addend != -4 || r.Type != 1 || r.Offset != 1 {
		t.Errorf("relocation %+v of section %s is against %s", r, f.Sections[table.Info].Name, symbols[r.Symbol].Name)
	}
}

func TestBuildAndEdit(t *testing.T) {
	// The edit takes the first file's count of sections back under the 16-bit limit.
	large := [][]int{{0xff00 - 5}, nil, nil, {0xff00 + 10}}
	for i, header := range everyForm() {
		for _, count := range append(large[i], 4) {
			t.Run(fmt.Sprint(header.Class, header.Order, count), func(t *testing.T) {
				last := fmt.Sprint("s", count-1)
				built := reparse(sample(header, count))
				checkSample(t, built, last, count)

				edit := built.Edit()
				edit.Remove(built.Section(".s0"))
				edit.Remove(built.Section(".s1"))
				edit.Add(elfobj.NewSection{Name: ".new", Type: elf.SHT_PROGBITS, Contents: span.Of([]byte("new"))})
				edit.Header(built.Section(".s2")).Name = ".other"
				edit.Replace(built.Section(".s2"), span.Of([]byte("other")))
				edited := reparse(edit)
				checkSample(t, edited, last, count-2)
				if got := checked(edited.Bytes(edited.Section(".new"))); string(got) != "new" {
					t.Errorf("the added section holds %q", got)
				}
				if count < 100 && len(checked(elf.NewFile(edited.Data)).Sections) != len(edited.Sections) {
					t.Error("debug/elf counts other sections")
				}
			})
		}
	}
}

func TestRemovingWhatIsReferredToFails(t *testing.T) {
	b := sample(everyForm()[0], 2)
	b.Relocate(2, elfobj.Relocation{Symbol: 1})
	file := reparse(b)
	edit := file.Edit()
	edit.Remove(file.Section(".s0"))
	if _, err := edit.Spans(); err == nil {
		t.Error("a relocation lost its symbol in silence")
	}
}

func TestProperties(t *testing.T) {
	for _, header := range everyForm() {
		want := []elfobj.Property{
			header.FeatureProperty(elfobj.PropertyAArch64Features, elfobj.FeatureBTI),
			{Type: elfobj.PropertyAArch64PAuth, Data: bytes.Repeat([]byte{7}, 16)},
		}
		b := elfobj.NewBuilder(header)
		b.AddSection(header.PropertyNote(want[1], want[0]))
		if diff := cmp.Diff(want, checked(reparse(b).Properties())); diff != "" {
			t.Errorf("%v: %s", header, diff)
		}
	}
}

func FuzzEdit(f *testing.F) {
	for _, header := range everyForm() {
		b := sample(header, 3)
		b.AddSection(header.PropertyNote(header.FeatureProperty(elfobj.PropertyX86Features, 3)))
		f.Add(bytesOf(b), uint8(1))
		f.Add(bytesOf(&elfobj.Stub{Header: header, SOName: "a", Symbols: []elfobj.StubSymbol{
			{Symbol: elfobj.Symbol{Name: "f", Section: 1, Info: 0x10}, Version: elfobj.SymbolVersion{Name: "V"}},
		}}), uint8(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, index uint8) {
		file, err := elfobj.Parse(span.FromBytes("fuzz", data))
		if err != nil || int(index) >= len(file.Sections) {
			return
		}
		if stub, err := file.Stub(); err == nil {
			_, _ = stub.WriteTo(io.Discard)
		}
		edit := file.Edit()
		edit.Remove(&file.Sections[index])
		if list, err := edit.Spans(); err == nil {
			if _, err := elfobj.Parse(span.FromBytes("edited", bytesOf(list))); err != nil {
				t.Error(err)
			}
		}
	})
}
