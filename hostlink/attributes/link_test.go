//go:build linux

package attributes

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/internal/ar"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// object makes an input that defines fN, or _start if it is the first.
func (v *vector) object(index int) span.List {
	const ret = "\xc0\x03\x5f\xd6"
	in := v.Inputs[index]
	b := elfobj.NewBuilder(v.header())
	body := elfobj.NewSection{Name: ".text", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR, Align: 4, Contents: span.Of([]byte(ret))}
	if in.Code != nil && !*in.Code {
		body.Name, body.Flags = ".data", elf.SHF_ALLOC|elf.SHF_WRITE
	}
	global := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE)
	name := fmt.Sprint("f", index)
	if index == 0 {
		name = "_start"
		for i, other := range v.Inputs {
			if other.Kind == "archive-pulled" {
				b.AddSymbol(elfobj.Symbol{Name: fmt.Sprint("f", i), Info: global})
			}
		}
	}
	b.AddSymbol(elfobj.Symbol{Name: name, Info: global, Section: b.AddSection(body)})
	b.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS})
	marks := in.marks(v.header().Order)
	if marks.Section != "" && in.Kind != "shared" {
		b.AddSection(attributeSection([]byte(marks.Section)))
	}
	if marks.Note != (Note{}) {
		b.AddSection(marks.Note.section(v.header()))
	}
	return must(b.Spans())
}

func bytesOf(contents io.WriterTo) []byte {
	var buffer bytes.Buffer
	must(contents.WriteTo(&buffer))
	return buffer.Bytes()
}

func parseFile(path string) *elfobj.File {
	return must(elfobj.Parse(span.FromBytes(path, must(os.ReadFile(path)))))
}

// writeInputs returns the vector's part of a link line.
func (v *vector) writeInputs(t *testing.T, dir string) []string {
	args := []string{"-m", map[string]string{"little": "aarch64linux", "big": "aarch64linuxb"}[v.Endian]}
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for i, in := range v.Inputs {
		object := fmt.Sprintf("in%d.o", i)
		write(object, bytesOf(v.object(i)))
		name, _, _ := strings.Cut(v.name(i), "(")
		switch in.Kind {
		case "archive-pulled", "archive-unpulled":
			var archive bytes.Buffer
			if err := ar.Write(&archive, []ar.NewMember{{Name: object, Data: v.object(i), Symbols: []string{fmt.Sprint("f", i)}}}); err != nil {
				t.Fatal(err)
			}
			write(name, archive.Bytes())
		case "shared":
			testenv.Run(t, dir, "ld.lld-22", "-shared", object, "-o", name)
			if section := in.marks(v.header().Order).Section; section != "" {
				editor := parseFile(filepath.Join(dir, name)).Edit()
				editor.Add(attributeSection([]byte(section)))
				write(name, bytesOf(editor))
			}
		}
		args = append(args, name)
	}
	return append(args, strings.Fields(strings.Join(v.Options, " "))...)
}

// TestVectorsThroughLinkers links each vector as every kind of output that it can be.
func TestVectorsThroughLinkers(t *testing.T) {
	standIn := filepath.Join(t.TempDir(), "ld.fatlink")
	if err := os.Symlink(testenv.Fatlink(t), standIn); err != nil {
		t.Fatal(err)
	}
	environment := testenv.Environ(t)
	for _, v := range loadVectors(t) {
		t.Run(v.ID, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			args := v.writeInputs(t, dir)
			kinds := []string{map[string]string{"exec": "-no-pie", "shared": "-shared", "relocatable": "-r"}[v.Output]}
			if v.Expect.OK && kinds[0] != "-r" && !slices.ContainsFunc(v.Inputs, func(in vectorInput) bool { return in.Kind == "shared" }) {
				kinds = append(kinds, "-r")
			}
			for _, linker := range []string{"aarch64-linux-gnu-ld.bfd", "ld.lld-19", "ld.lld-22", "ld.mold", "mold-2"} {
				if v.Endian == "big" && linker == "ld.mold" {
					continue // mold 1 has no big-endian AArch64
				}
				for _, kind := range kinds {
					t.Run(linker+kind, func(t *testing.T) {
						link := exec.Command(standIn, append(slices.Clone(args), kind, "-o", "out")...)
						link.Dir, link.Env = dir, append(slices.Clone(environment), "FATLINK_LD="+testenv.Tool(t, linker))
						v.check(t, link, filepath.Join(dir, "out"))
					})
				}
			}
		})
	}
}

func (v *vector) check(t *testing.T, link *exec.Cmd, output string) {
	_ = os.Remove(output) // the previous linker's, if there is one
	printed, err := link.CombinedOutput()
	var messages []string
	ours := regexp.MustCompile(`(warning|error): (\S+): .* \[([a-z-]+)\]$`)
	for line := range strings.Lines(string(printed)) {
		if parts := ours.FindStringSubmatch(strings.TrimSpace(line)); parts != nil {
			messages = append(messages, parts[1]+" "+parts[3]+" "+parts[2])
		} else if !strings.HasPrefix(line, "  fix: ") {
			messages = append(messages, line)
		}
	}
	slices.Sort(messages)
	if diff := cmp.Diff(v.diagnostics(), messages); diff != "" || (err == nil) != v.Expect.OK {
		t.Fatalf("status: %v; messages (-want +got):\n%s", err, diff)
	}
	if !v.Expect.OK {
		if _, err := os.Stat(output); err == nil {
			t.Error("the failed link left its output")
		}
		return
	}
	file := parseFile(output)
	note, others, err := readNote(file)
	if err != nil || len(others) > 0 {
		t.Fatalf("other properties: %v, %v", others, err)
	}
	if diff := cmp.Diff(v.Expect.marks(file.Order), Marks{Section: must(readSection(file)), Note: note}); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if file.Type == elf.ET_REL {
		return
	}
	// A loader reads the note through its program header.
	var loaded []byte
	for _, s := range must(file.Segments()) {
		if s.Type == elf.PT_GNU_PROPERTY {
			loaded = append(loaded, must(file.Data.Read("the note", s.Offset, s.FileSize))...)
		}
	}
	if want := bytesOf(note.section(file.Header).Contents); !bytes.Equal(loaded, want) {
		t.Errorf("PT_GNU_PROPERTY holds %x, want %x", loaded, want)
	}
}
