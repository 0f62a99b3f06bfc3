package elfobj_test

import (
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// workbench is a folder in which real tools judge what was written.
type workbench struct {
	*testing.T
	dir string
}

func (w workbench) run(tool string, args ...string) string {
	w.Helper()
	return testenv.Run(w.T, w.dir, tool, args...)
}

func (w workbench) path(name string) string { return filepath.Join(w.dir, name) }

func (w workbench) save(name string, from io.WriterTo) {
	if err := os.WriteFile(w.path(name), bytesOf(from), 0o777); err != nil {
		w.Fatal(err)
	}
}

func (w workbench) parse(name string) *elfobj.File {
	return checked(elfobj.Parse(span.FromBytes(name, checked(os.ReadFile(w.path(name))))))
}

// The doomed section comes first, so every later section and symbol is renumbered.
const withGroups = `
__asm__(".section .doomed,\"a\"; local_doomed: .globl doomed; doomed: .long 1; .quad local_doomed; .text");
extern "C" int printf(const char *, ...);
template <int N> __attribute__((noinline)) int get() { static int calls; return N + calls++; }
int (*volatile taken)() = get<40>;
int main() { printf("%d\n", taken() + get<2>()); }`

func TestEditedObjectLinks(t *testing.T) {
	for name, flags := range map[string][]string{"rela": nil, "crel": {"-Wa,--crel,--allow-experimental-crel"}} {
		t.Run(name, func(t *testing.T) {
			w := workbench{t, t.TempDir()}
			w.save("a.cc", strings.NewReader(withGroups))
			w.run("clang-22", append(flags, "-O1", "-g", "-faddrsig", "-c", "a.cc")...)
			file := w.parse("a.o")
			edit := file.Edit()
			edit.Remove(file.Section(".doomed"))
			w.save("b.o", edit)
			w.run("clang-22", "-fuse-ld=lld", "-Wl,--icf=safe,--fatal-warnings", "b.o", "-o", "app")
			if got := w.run(w.path("app")); got != "42\n" {
				t.Errorf("the program printed %q", got)
			}
			significant := func(object string) string {
				var names []string
				for line := range strings.Lines(w.run("llvm-readobj-22", "--addrsig", object)) {
					if words := strings.Fields(line); len(words) > 1 && words[0] == "Sym:" {
						names = append(names, words[1])
					}
				}
				return strings.Join(names, " ")
			}
			if before, after := significant("a.o"), significant("b.o"); before != after || before == "" {
				t.Errorf("significant addresses were %q, and are %q", before, after)
			}
		})
	}
}

func TestEditLinkedFile(t *testing.T) {
	w := workbench{t, t.TempDir()}
	w.save("a.cc", strings.NewReader(withGroups))
	w.run("clang-22", "-g", "a.cc", "-o", "app")
	file := w.parse("app")
	edit := file.Edit()
	edit.Remove(file.Section(".debug_line"))
	edit.Replace(file.Section(".comment"), span.Of([]byte("edited\x00")))
	w.save("copy", edit)
	inPlace := checked(os.OpenFile(w.path("app"), os.O_WRONLY, 0))
	if err := edit.ApplyInPlace(inPlace); err != nil || inPlace.Close() != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"copy", "app"} {
		if got := w.run("readelf", "-SW", "-p", ".comment", name); !strings.Contains(got, "edited") || strings.Contains(got, ".debug_line ") {
			t.Errorf("%s:\n%s", name, got)
		}
		if got := w.run(w.path(name)); got != "42\n" {
			t.Errorf("%s printed %q", name, got)
		}
	}
	edit.Remove(file.SectionOfType(elf.SHT_DYNSYM))
	if _, err := edit.Spans(); err == nil {
		t.Error("a loaded section was removed")
	}
}

const versionedLibrary = `
int callback(void);
__attribute__((weak)) int optional(void);
int puts(const char *);
_Alignas(128) int value = 30;
extern int alias __attribute__((weak, alias("value")));
int *const frozen = &value;
int old_get(void) { return puts("old"); }
int new_get(void) { return alias + callback() + (optional ? optional() : 0); }
__asm__(".symver old_get, get@V1; .symver new_get, get@@V2");`

const libraryUser = `
int printf(const char *, ...), get(void);
extern int value, *const frozen;
int callback(void) { return 1; }
int optional(void) { return 1; }
int main(void) { value += 10; printf("%d %d\n", get(), *frozen); }`

func TestStubLinksLikeItsLibrary(t *testing.T) {
	w := workbench{t, t.TempDir()}
	w.save("lib.c", strings.NewReader(versionedLibrary))
	w.save("lib.map", strings.NewReader("V1 { global: value; alias; frozen; get; local: *; }; V2 { global: get; } V1;"))
	w.save("main.c", strings.NewReader(libraryUser))
	w.run("gcc", "-shared", "-fPIC", "lib.c", "-Wl,--version-script=lib.map,-soname,lib.so", "-o", "lib.so")
	w.run("gcc", "-c", "main.c")
	w.save("stub.so", checked(w.parse("lib.so").Stub()))
	if dynamic := w.run("readelf", "-d", "stub.so"); strings.Contains(dynamic, "NEEDED") {
		t.Errorf("the stub has dependencies:\n%s", dynamic)
	}
	for _, linker := range []string{"bfd", "gold", "lld"} {
		for _, library := range []string{"lib.so", "stub.so"} {
			w.run("clang-22", "-fuse-ld="+linker, "main.o", library, "-Wl,-rpath,"+w.dir, "-o", library+".app")
		}
		if got := w.run(w.path("stub.so.app")); got != "42 40\n" {
			t.Errorf("%s: the program printed %q", linker, got)
		}
		if linker == "bfd" { // the others find what is read-only by segments, which a stub lacks
			w.run("cmp", "lib.so.app", "stub.so.app")
		}
	}
}
