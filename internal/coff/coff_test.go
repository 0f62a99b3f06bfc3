package coff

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

const added = "an-added-section"

func edit(object []byte, add ...NewSection) ([]byte, error) {
	file, err := Parse(span.FromBytes("object", object))
	if err != nil {
		return nil, err
	}
	parts, err := file.Edit(func(name string) bool { return name == added }, add)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	_, err = parts.WriteTo(&out)
	return out.Bytes(), err
}

func TestAddingAndRemovingRestoresTheObject(t *testing.T) {
	for name, source := range map[string]string{
		"small":            ".bss\n.zero 64\n",
		"many relocations": ".data\n.rept 70000\n.quad f\n.endr\n",
		"bigobj":           ".macro one\n.section .data$\\@,\"dw\"\n.byte 1\n.endm\n.rept 66000\none\n.endr\n",
	} {
		dir := t.TempDir()
		object := filepath.Join(dir, "a.obj")
		if err := os.WriteFile(filepath.Join(dir, "a.s"), []byte(source+".globl f\nf:\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		testenv.Run(t, dir, "llvm-mc-22", "-triple=x86_64-pc-windows-msvc", "-filetype=obj", "a.s", "-o", object)
		original, _ := os.ReadFile(object)
		fat, err := edit(original, NewSection{Name: added, Data: span.FromBytes("", []byte("payload"))})
		if err != nil || os.WriteFile(object, fat, 0o666) != nil {
			t.Fatal(name, err)
		}
		if dump := testenv.Run(t, dir, "llvm-objdump-22", "-s", "-j", added, object); !strings.Contains(dump, "payload") {
			t.Errorf("%s: LLVM reads %s", name, dump)
		}
		if restored, err := edit(fat); err != nil || !bytes.Equal(restored, original) {
			t.Errorf("%s: not restored: %v", name, err)
		}
		file, _ := Parse(span.FromBytes(name, fat))
		if names, err := file.Definitions(); err != nil || !slices.Equal(names, []string{"f"}) {
			t.Errorf("%s: defines %q: %v", name, names, err)
		}
	}
}

func FuzzEdit(f *testing.F) {
	empty := append([]byte{0x64, 0x86}, make([]byte, 18)...)
	section := NewSection{Name: added, Data: span.FromBytes("", []byte("payload"))}
	fat, _ := edit(empty, section)
	f.Add(empty)
	f.Add(fat)
	f.Fuzz(func(t *testing.T, object []byte) {
		if edited, err := edit(object, section); err == nil {
			if _, err := Parse(span.FromBytes("edited", edited)); err != nil {
				t.Error(err)
			}
		}
	})
}
