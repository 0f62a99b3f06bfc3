package elfobj_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

func cLibrary(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile(strings.TrimSpace(testenv.Run(t, "", "gcc", "-print-file-name=libc.so.6")))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readDynamicSymbols(data []byte) ([]elfobj.Symbol, []elfobj.SymbolVersion, error) {
	file, err := elfobj.Parse(span.FromBytes("library", data))
	if err != nil {
		return nil, nil, err
	}
	symbols, err := file.Symbols(elf.SHT_DYNSYM)
	if err != nil {
		return nil, nil, err
	}
	versions, err := file.SymbolVersions()
	return symbols, versions, err
}

func readWithDebugELF(data []byte) ([]elf.Symbol, error) {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return file.DynamicSymbols()
}

func TestSymbolsAgreeWithDebugELF(t *testing.T) {
	data := cLibrary(t)
	got, versions, err := readDynamicSymbols(data)
	want, wantErr := readWithDebugELF(data)
	if err != nil || wantErr != nil || len(got) != len(want)+1 {
		t.Fatalf("%d symbols (%v), want %d (%v) and the null one", len(got), err, len(want), wantErr)
	}
	for i, w := range want {
		g, v := got[i+1], versions[i+1]
		if g.Name != w.Name || g.Value != w.Value || g.Size != w.Size || g.Info != w.Info ||
			g.Section+uint32(g.Special) != uint32(w.Section) || v.Name != w.Version || v.Hidden != w.VersionIndex.IsHidden() {
			t.Fatalf("got %+v %+v, want %+v", g, v, w)
		}
	}
}

func TestLookupFindsEveryDefaultDefinition(t *testing.T) {
	data := cLibrary(t)
	file, err := elfobj.Parse(span.FromBytes("library", data))
	symbols, wantErr := readWithDebugELF(data)
	if err != nil || wantErr != nil {
		t.Fatal(err, wantErr)
	}
	want := map[string]bool{"no such name": false}
	for _, s := range symbols {
		want[s.Name] = want[s.Name] || s.Section != elf.SHN_UNDEF && !s.VersionIndex.IsHidden()
	}
	for range 2 { // with the hash table, and then without
		tables, err := file.Interface()
		if err != nil {
			t.Fatal(err)
		}
		for name, defined := range want {
			if _, found := tables.Lookup(name); found != defined {
				t.Errorf("Lookup(%q) = %v", name, found)
			}
		}
		file.Section(".gnu.hash").Type = elf.SHT_NULL
	}
}

// BenchmarkSymbols is why this package exists.
func BenchmarkSymbols(b *testing.B) {
	data := cLibrary(b)
	b.Run("elfobj", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := readDynamicSymbols(data); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("elfobj-lookups", func(b *testing.B) { // what a link does
		for b.Loop() {
			file, err := elfobj.Parse(span.FromBytes("library", data))
			if err != nil {
				b.Fatal(err)
			}
			tables, err := file.Interface()
			if err != nil {
				b.Fatal(err)
			}
			for range 100 {
				tables.Lookup("printf")
			}
		}
	})
	b.Run("debug-elf", func(b *testing.B) {
		for b.Loop() {
			if _, err := readWithDebugELF(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, header := range []elfobj.Header{{Class: elf.ELFCLASS64, Order: binary.LittleEndian}, {Class: elf.ELFCLASS32, Order: binary.BigEndian}} {
		stub := elfobj.Stub{Header: header, SOName: "libx.so", Symbols: []elfobj.StubSymbol{
			{Symbol: elfobj.Symbol{Name: "f", Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Section: 1}, Version: elfobj.SymbolVersion{Name: "V1"}},
		}}
		builder := elfobj.NewBuilder(header)
		builder.AddSymbol(stub.Symbols[0].Symbol)
		builder.AddSection(elfobj.NewSection{Name: ".text", Type: elf.SHT_PROGBITS, Contents: span.Of([]byte{0})})
		var library, object bytes.Buffer
		if _, err := stub.WriteTo(&library); err != nil {
			f.Fatal(err)
		}
		if _, err := builder.WriteTo(&object); err != nil {
			f.Fatal(err)
		}
		f.Add(library.Bytes())
		f.Add(object.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := elfobj.Parse(span.FromBytes("input", data))
		if err != nil {
			return
		}
		_, _ = file.Segments()
		_, _ = file.Dynamic()
		_, _ = file.SymbolVersions()
		if tables, err := file.Interface(); err == nil {
			tables.Lookup("f")
			_, _ = tables.References(true)
		}
		for _, table := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			symbols, _ := file.GlobalSymbols(table)
			for _, s := range symbols {
				if int(s.Section) >= len(file.Sections) {
					t.Errorf("%q is in section %d of %d", s.Name, s.Section, len(file.Sections))
				}
			}
		}
	})
}
