//go:build linux

package bounds

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

type target struct {
	triple, gnuLd string
	emulator      []string
}

// TestPaddedProgramsRun links one program in every way, and measures it with
// debug/elf and the formula alone.
func TestPaddedProgramsRun(t *testing.T) {
	dir := t.TempDir()
	standIn := filepath.Join(dir, "ld.fatlink")
	if err := os.Symlink(testenv.Fatlink(t), standIn); err != nil {
		t.Fatal(err)
	}
	environment := testenv.Environ(t)
	for _, target := range []target{
		{"x86_64-linux-gnu", "ld.bfd", nil},
		{"aarch64-linux-gnu", "aarch64-linux-gnu-ld.bfd", []string{testenv.Tool(t, "qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"}},
	} {
		object := filepath.Join(dir, target.triple+".o")
		testenv.Run(t, "", "clang-22", "--target="+target.triple, "-O1", "-fPIE", "-fdata-sections", "-c", "testdata/tables.c", "-o", object)
		linkers := []string{testenv.Tool(t, target.gnuLd), testenv.Tool(t, "ld.lld-19"), testenv.Tool(t, "ld.lld-22")}
		if target.emulator == nil {
			linkers = append(linkers, testenv.Tool(t, "binutils-2.46")+"/ld")
		}
		for _, linker := range linkers {
			for _, flags := range []string{"-pie", "-pie -Wl,-z,now -s", "-no-pie", "-static", "-static-pie"} {
				if strings.HasSuffix(linker, "-19") && flags != "-pie" && flags != "-static" {
					continue
				}
				t.Run(fmt.Sprint(target.triple, "/", filepath.Base(linker), flags), func(t *testing.T) {
					t.Parallel()
					program := filepath.Join(t.TempDir(), "app")
					link := exec.Command(testenv.Tool(t, "clang-22"), append(strings.Fields(flags), "--target="+target.triple, "--ld-path="+standIn,
						object, "-Wl,--gc-sections,--fatal-warnings,--capability-bounds=morello", "-o", program)...)
					link.Env = append([]string{"FATLINK_LD=" + linker}, environment...)
					if printed, err := link.CombinedOutput(); err != nil || len(printed) > 0 {
						t.Fatalf("%v\n%s", err, printed)
					}
					checkPrecise(t, program, "table", ".init_array", ".fini_array", ".bss")
					command := append(append([]string{}, target.emulator...), program)
					if got, want := testenv.Run(t, "", command[0], command[1:]...), "1201 1201 4097 0 x 1\ndestructed\n"; got != want {
						t.Errorf("printed %q, want %q", got, want)
					}
				})
			}
		}
	}
}

func checkPrecise(t *testing.T, path string, spanned ...string) {
	t.Helper()
	file := must(elf.Open(path))
	defer file.Close()
	check := func(name string, first *elf.Section, end uint64) {
		padded, align, _ := must(ParseFormat("morello")).Representable(end - first.Addr)
		if align == 1 || padded != end-first.Addr || first.Addr%align != 0 || first.Addralign < align && first.Type != elf.SHT_NOTE {
			t.Errorf("%s is %#x to %#x, aligned to %d; it needs %d bytes aligned to %d", name, first.Addr, end, first.Addralign, padded, align)
		}
	}
	for _, name := range spanned {
		s := file.Section(name)
		check(name, s, s.Addr+s.Size)
	}
	var first *elf.Section
	var end uint64
	for _, s := range file.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Size > 0 && (s.Flags&elf.SHF_WRITE == 0 || strings.HasPrefix(s.Name, ".got")) {
			if end = max(end, s.Addr+s.Size); first == nil {
				first = s
			}
		}
		if s.Type == elf.SHT_NOTE && s.Addralign > 8 {
			t.Errorf("%s has alignment %d, at which no reader can parse it", s.Name, s.Addralign)
		}
	}
	check("the PCC range", first, end)
	if report := must(Audit(must(elfobj.Parse(span.FromBytes(path, must(os.ReadFile(path))))), "")); !allAre(report.Ranges, Range.Precise) {
		t.Errorf("the audit finds %+v", report.Ranges)
	}
}

func FuzzAudit(f *testing.F) {
	f.Add(must(os.ReadFile(testenv.Tool(f, "true"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := elfobj.Parse(span.FromBytes("input", data))
		if err != nil {
			return
		}
		report, err := Audit(file, "")
		for _, r := range report.Ranges {
			if err == nil && r.Precise() != (r.Lacks() == "") {
				t.Errorf("%s is precise: %v, and lacks %q", r.Name(), r.Precise(), r.Lacks())
			}
		}
	})
}
