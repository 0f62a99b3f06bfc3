package ar

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// contents lists each member as name=text.
func contents(data span.Span) ([]string, error) {
	archive, err := Parse(data)
	if err != nil {
		return nil, err
	}
	if _, err := archive.Index(); err != nil {
		return nil, err
	}
	members, err := archive.Members()
	var list []string
	for _, m := range members {
		member, err := archive.Open(m)
		if err != nil {
			return nil, err
		}
		text, err := member.Bytes()
		if err != nil {
			return nil, err
		}
		list = append(list, member.Name()[strings.IndexByte(member.Name(), '('):]+"="+string(text))
	}
	return list, err
}

func TestEveryForm(t *testing.T) {
	dir := t.TempDir()
	const long = "a name too long for a header é.o"
	for name, text := range map[string]string{"a.o": "odd", long: "even"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Run(t, dir, "ar", "rc", "gnu.a", "a.o", long)
	testenv.Run(t, dir, "llvm-ar-22", "rc", "--format=bsd", "bsd.a", "a.o", long)
	testenv.Run(t, dir, "ar", "rcT", "thin.a", "a.o", long)
	testenv.Run(t, dir, "ar", "rcT", "nested.a", "gnu.a")
	for _, name := range []string{"gnu.a", "bsd.a", "thin.a", "nested.a"} {
		data, err := span.Open(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		got, err := contents(data)
		data.Close()
		if want := []string{"(a.o)=odd", "(" + long + ")=even"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func sampleArchive(t testing.TB) []byte {
	t.Helper()
	var archive bytes.Buffer
	err := Write(&archive, []NewMember{
		{Name: "same.o", Data: span.Of([]byte("one")), Symbols: []string{"f", "g"}, Object: true},
		{Name: "a rather long name.o", Data: span.Of([]byte("two")), Object: true},
		{Name: "same.o", Data: span.Of([]byte("three")), Symbols: []string{"h"}, Object: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestIndexTellsEqualNamesApart(t *testing.T) {
	archive, err := Parse(span.FromBytes("lib.a", sampleArchive(t)))
	if err != nil {
		t.Fatal(err)
	}
	members, _ := archive.Members()
	index, _ := archive.Index()
	if want := []IndexEntry{{"f", members[0].Offset}, {"g", members[0].Offset}, {"h", members[2].Offset}}; !slices.Equal(index, want) {
		t.Errorf("got %v, want %v", index, want)
	}
}

func TestTruncated(t *testing.T) {
	whole := sampleArchive(t)
	if _, err := contents(span.FromBytes("lib.a", whole[:len(whole)-3])); err == nil || !strings.Contains(err.Error(), "lib.a: damaged at offset") {
		t.Errorf("got %v", err)
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(sampleArchive(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.HasPrefix(data, []byte(ThinMagic)) {
			t.Skip("its members are other files")
		}
		if members, _ := contents(span.FromBytes("lib.a", data)); len(members) > len(data)/headerSize {
			t.Errorf("%d members in %d bytes", len(members), len(data))
		}
	})
}
