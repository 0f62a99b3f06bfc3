package bitcode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

const everyKindOfSymbol = `#pragma comment(lib, "m")
int common;
__attribute__((weak)) int weak = 1;
__attribute__((section("entries"), visibility("hidden"))) int placed = 2;
__attribute__((used)) static int local;
int needed(void);
__attribute__((weak)) int optional(void);
int function(void) { return needed() + optional(); }
int alias(void) __attribute__((alias("function")));
`

func compile(t testing.TB, clang, source string, flags ...string) span.Span {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.c"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, dir, clang, append(flags, "-c", "a.c", "-o", "out.o")...)
	data, err := os.ReadFile(filepath.Join(dir, "out.o"))
	if err != nil {
		t.Fatal(err)
	}
	return span.FromBytes("out.o", data)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSymbolsInEveryVersion(t *testing.T) {
	want := []Symbol{
		{Name: "alias", Function: true},
		{Name: "common", Common: true},
		{Name: "function", Function: true},
		{Name: "needed", Undefined: true, Function: true},
		{Name: "optional", Undefined: true, Weak: true, Function: true},
		{Name: "placed", Section: "entries", Visibility: Hidden},
		{Name: "weak", Weak: true},
	}
	for _, version := range []int{14, 19, 22, 23} {
		for _, lto := range []string{"full", "thin"} {
			t.Run(fmt.Sprint(version, lto), func(t *testing.T) {
				data := compile(t, fmt.Sprint("clang-", version), everyKindOfSymbol, "-fcommon", "-g", "-flto="+lto)
				file := must(Parse(data))
				stored, derived := must(file.storedSymbolTable()), must(file.derivedSymbolTable())
				if diff := cmp.Diff(stored, derived, cmp.AllowUnexported(SymbolTable{})); diff != "" {
					t.Fatalf("the tables differ (-stored +derived):\n%s", diff)
				}
				slices.SortFunc(stored.Symbols, func(a, b Symbol) int { return strings.Compare(a.Name, b.Name) })
				if diff := cmp.Diff(want, stored.Symbols); diff != "" {
					t.Error(diff)
				}
				if !slices.Equal(stored.DependentLibraries, []string{"m"}) || !strings.Contains(must(Triple(data)), "-linux") {
					t.Errorf("libraries %q, triple %q", stored.DependentLibraries, stored.Triple)
				}
				if got, thin := must(Version(data)), must(IsThinLTO(data)); got != version || thin != (lto == "thin") {
					t.Errorf("version %d, ThinLTO %v", got, thin)
				}
			})
		}
	}
}

func wrapped(stream []byte) []byte {
	file := []byte(wrapperMagic)
	for _, word := range []int{0, wrapperSize, len(stream), 7} {
		file = binary.LittleEndian.AppendUint32(file, uint32(word))
	}
	file = append(file, stream...)
	return append(file, make([]byte, -len(file)&(wrapperAlign-1))...)
}

func TestLengthOfGluedFiles(t *testing.T) {
	raw := must(compile(t, "clang-22", everyKindOfSymbol, "-flto").Bytes())
	for _, first := range [][]byte{raw, wrapped(raw)} {
		for _, next := range [][]byte{nil, raw, wrapped(raw), []byte("\x7fELF and so on"), []byte("// PTX text\n")} {
			if got := must(Length(span.FromBytes("glued", slices.Concat(first, next)))); got != int64(len(first)) {
				t.Errorf("before %.4q: length %d, want %d", next, got, len(first))
			}
		}
	}
	for size := range raw {
		if _, err := Length(span.FromBytes("cut.o", raw[:size])); err == nil || !strings.HasPrefix(err.Error(), "cut.o: ") {
			t.Fatalf("the first %d bytes: %v", size, err)
		}
	}
}

func TestEmbeddedObjects(t *testing.T) {
	payloads, flags := [][]byte{[]byte("\x10\xff\x10\xad\x00odd"), bytes.Repeat([]byte{0, 1, 0xfe}, 1000)}, []string{"-flto"}
	for _, payload := range payloads {
		path := filepath.Join(t.TempDir(), "payload")
		if err := os.WriteFile(path, payload, 0o666); err != nil {
			t.Fatal(err)
		}
		flags = append(flags, "-Xclang", "-fembed-offload-object="+path)
	}
	const lookAlike = `const char decoy[] = {0x10, 0xff, 0x10, 0xad, 0, 1};`
	for _, clang := range []string{"clang-19", "clang-22", "clang-23"} {
		t.Run(clang, func(t *testing.T) {
			var got [][]byte
			for _, object := range must(EmbeddedObjects(compile(t, clang, lookAlike, flags...))) {
				got = append(got, must(object.Bytes()))
			}
			if diff := cmp.Diff(payloads, got); diff != "" {
				t.Error(diff)
			}
			if none := must(EmbeddedObjects(compile(t, clang, lookAlike, "-flto"))); len(none) > 0 {
				t.Errorf("found %d objects where there are none", len(none))
			}
		})
	}
}

func definitions(t *testing.T, data span.Span) (*Module, map[string]*Definition) {
	t.Helper()
	module := must(must(Parse(data)).Modules(Code))[0]
	if module.NotUnderstood != "" {
		t.Fatal(module.NotUnderstood)
	}
	byName := map[string]*Definition{}
	for _, g := range module.Globals {
		byName[g.Name] = g.Definition
	}
	return module, byName
}

func TestDefinitions(t *testing.T) {
	const source = `int table[8], called(int, int *), taken(int);
void *pointers[] = {&table[3]};
int subject(int n, int (*hook)(int)) {
  int slot = n;
  for (int i = 0; i < n; i++) slot += hook == taken ? hook(i) : table[i & 7];
  called(-5, &slot);
  return slot * FACTOR;
}
`
	for _, version := range []string{"14", "19", "22", "23"} {
		t.Run(version, func(t *testing.T) {
			read := func(prefix string, flags ...string) (*Module, map[string]*Definition) {
				return definitions(t, compile(t, "clang-"+version, prefix+source, append(flags, "-O1", "-flto")...))
			}
			module, found := read("", "-DFACTOR=3")
			uses := map[string]bool{}
			for _, use := range slices.Concat(found["subject"].Uses, found["pointers"].Uses) {
				if name := module.Globals[use.Global].Name; !strings.HasPrefix(name, "llvm.") {
					uses[name] = use.TakesAddress
				}
			}
			if diff := cmp.Diff(map[string]bool{"table": true, "taken": true, "called": false}, uses); diff != "" {
				t.Error(diff)
			}
			subject := found["subject"]
			call := subject.Calls[slices.IndexFunc(subject.Calls, func(c Call) bool { return module.Globals[c.Callee].Name == "called" })]
			if !call.IgnoresResult || call.Arguments[0].Integer != -5 || call.Arguments[1].Space != StackSpace {
				t.Errorf("the call is %+v", call)
			}
			if _, moved := read("double other(double x) { return x * 3 - 5; }\nint three = 3;\n", "-DFACTOR=3"); moved["subject"].Digest != subject.Digest {
				t.Error("the digest depends on the rest of the module")
			}
			if _, edited := read("", "-DFACTOR=5"); edited["subject"].Digest == subject.Digest {
				t.Error("the digest ignores a constant")
			}
		})
	}
}

// The ROCm device libraries use nearly every instruction that device code can.
func TestROCmLibrariesAreUnderstood(t *testing.T) {
	for _, name := range []string{"ocml.bc", "ockl.bc", "opencl.bc"} {
		data := must(span.Open(filepath.Join(testenv.Tool(t, "rocm"), name)))
		if _, found := definitions(t, data); len(found) < 100 {
			t.Errorf("%s has only %d globals", name, len(found))
		}
		data.Close()
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.bc")) {
		seed := must(os.ReadFile(path))
		f.Add(seed)
		f.Add(wrapped(seed))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		data := span.FromBytes("fuzz", contents)
		file, err := Parse(data)
		if err != nil {
			return
		}
		if file.length > data.Size() {
			t.Errorf("length %d of %d bytes", file.length, data.Size())
		}
		_, _ = file.Version()
		_, _ = file.SymbolTable()
		_, _ = file.derivedSymbolTable()
		_, _ = EmbeddedObjects(data)
		_, _ = AsFullLTO(data)
		if arrays, _ := file.PlacedIn(func(string) bool { return true }); len(arrays) > 0 {
			arrays[0].Bytes = arrays[0].Bytes[1:]
			_, _ = file.Replace(arrays)
		}
		modules, _ := file.Modules(Code)
		for _, module := range modules {
			for i := range module.Globals {
				module.Signature(&module.Globals[i])
			}
		}
	})
}
