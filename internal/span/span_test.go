package span

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func openTemp(t *testing.T, text string) (Span, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, path
}

func TestSlicesOutliveTheDescriptor(t *testing.T) {
	whole, _ := openTemp(t, "0123456789")
	part, err := whole.Slice("part", 2, 5)
	if err != nil {
		t.Fatal(err)
	}
	whole.Close()
	var copied bytes.Buffer
	_, copyErr := part.WriteTo(&copied)
	if read, err := part.Read("inner", 1, 3); err != nil || copyErr != nil || string(read) != "345" || copied.String() != "23456" {
		t.Errorf("read %q (%v), copied %q (%v)", read, err, &copied, copyErr)
	}
}

func TestBoundsCannotWrap(t *testing.T) {
	s := FromBytes("lib.a(m.o)", make([]byte, 10))
	for _, bounds := range [][2]uint64{{11, 0}, {5, 6}, {math.MaxUint64, 2}, {2, math.MaxUint64}} {
		if _, err := s.Slice("a table", bounds[0], bounds[1]); err == nil || !strings.HasPrefix(err.Error(), "lib.a(m.o): damaged at offset") {
			t.Errorf("Slice%v: %v", bounds, err)
		}
	}
}

func TestFileThatShrinks(t *testing.T) {
	s, path := openTemp(t, "0123456789")
	if err := os.Truncate(path, 4); err != nil {
		t.Fatal(err)
	}
	_, readErr := s.Bytes()
	_, copyErr := s.WriteTo(&bytes.Buffer{})
	for _, err := range []error{readErr, copyErr, s.Unchanged()} {
		if err == nil || !strings.Contains(err.Error(), "changed while it was being read") {
			t.Errorf("got %v", err)
		}
	}
}
