package kernelobj

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// That the pieces link to LLVM's own code is tested in package backend.

const (
	first = `__attribute__((device_kernel)) void first(int *p) { *p = 1; }
`
	second = `int count = 2, *cursor = &count;
__attribute__((device_kernel)) void second(int *p) { *p = *cursor; }
`
)

func compile(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "k.c"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	return []byte(testenv.Run(t, dir, testenv.Toolchain(t, 22).CC, append([]string{
		"--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2", "-fvisibility=protected",
		"-ffunction-sections", "-fdata-sections", "-c", "k.c", "-o", "-",
	}, flags...)...))
}

func cutOut(object []byte, to io.Writer, names ...string) error {
	o, err := parse(span.FromBytes("k.o", object))
	if err != nil {
		return err
	}
	piece, err := o.CutOut(names)
	if err == nil {
		_, err = piece.WriteTo(to)
	}
	return err
}

func TestPieceDoesNotDependOnItsNeighbours(t *testing.T) {
	var pieces [3]bytes.Buffer
	for i, source := range []string{second, first + second, second + first} {
		if err := cutOut(compile(t, source), &pieces[i], "second", "count", "cursor"); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(pieces[i].Bytes(), pieces[0].Bytes()) || bytes.Contains(pieces[i].Bytes(), []byte("first")) {
			t.Errorf("the piece has traces of the rest of:\n%s", source)
		}
	}
}

func TestWhatWouldBeLostIsRefused(t *testing.T) {
	for _, test := range []struct {
		want, names string
		object      []byte
	}{
		{"second refers to code or data beside it", "second", compile(t, second)},
		{"the object does not export third", "third", compile(t, first)},
		{"the object has a section .debug_", "first", compile(t, first, "-g")},
		{"count does not fill its section", "count", compile(t, `__attribute__((section(".data.both"))) int count = 1, other = 2;`)},
	} {
		err := cutOut(test.object, io.Discard, test.names)
		if !errors.Is(err, ErrInseparable) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func FuzzCutOut(f *testing.F) {
	f.Add(compile(f, first+second))
	f.Fuzz(func(t *testing.T, object []byte) {
		var piece bytes.Buffer
		if cutOut(object, &piece, "second", "count", "cursor") != nil {
			return
		}
		if err := cutOut(piece.Bytes(), io.Discard, "second", "count", "cursor"); err != nil {
			t.Errorf("a piece cannot be read back: %v", err)
		}
	})
}
