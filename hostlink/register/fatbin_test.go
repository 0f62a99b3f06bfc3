//go:build linux

package register_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/bundler"
	"fatlink/hostlink/register"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// compileEverything makes k.o, and returns the flags with which clang links it.
func (f folder) compileEverything(clang string, kind bundler.Kind, more ...string) (linkFlags []string) {
	flags := append([]string{"--target=" + f.triple, "-O1", "-fgpu-rdc", "-nogpulib", "-w"}, more...)
	if kind == bundler.CUDA {
		flags = append(flags, "--offload-arch=sm_80", "--cuda-path="+testenv.Tool(f.T, "cuda"))
		linkFlags = []string{"--offload-link"}
	} else {
		flags = append(flags, "--offload-arch=gfx90a")
		linkFlags = []string{"--hip-link", "-no-hip-rt"}
	}
	f.run(clang, slices.Concat(flags, []string{"-nogpuinc", "-fPIC", "-c", "-o", "k.o", "-x", string(kind), must(filepath.Abs("testdata/everything.cu"))})...)
	return append(flags, linkFlags...)
}

func (f folder) section(file, name string) bundler.Data {
	parsed := f.elf(file)
	return must(parsed.Contents(parsed.Section(name)))
}

func TestRecordEqualsLLVMs(t *testing.T) {
	if cuda, err := testenv.Find("cuda"); err == nil { // LLVM looks for nvlink only there
		t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(cuda, "bin"))
	}
	for _, h := range []host{x86(), aarch64()} {
		for _, llvm := range []int{19, 22} {
			for kind, section := range map[bundler.Kind]string{bundler.CUDA: ".nv_fatbin", bundler.HIP: ".hip_fatbin"} {
				t.Run(fmt.Sprint(h.triple, "/", llvm, "/", kind), func(t *testing.T) {
					f, clang := folder{t, h, t.TempDir()}, fmt.Sprint("clang-", llvm)
					f.buildRecorder()
					f.run(clang, append(f.compileEverything(clang, kind, "--offload-new-driver"), "-rdynamic", "k.o", "recorder.o", "-o", "llvm")...)
					want := f.execute("llvm")
					if kind == bundler.HIP && llvm == 19 { // which forgets managed variables
						want = strings.Replace(want, "hip unregister", "hip managed 0 shared shared.managed shared size=12 align=64\nhip unregister", 1)
					}
					f.register("reg.o", register.Object{
						Header: f.elf("k.o").Header, Kind: kind, Layout: layoutOf(llvm),
						Images: fatbinOf(f.section("llvm", section)), HostObjects: []span.Span{f.open("k.o")},
					})
					f.run(h.gcc, "-rdynamic", "reg.o", "k.o", "recorder.o", "-o", "ours")
					got := f.execute("ours")
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("record (-LLVM +fatlink):\n%s", diff)
					}
					calls := []string{"kernel 0", "counter counter counter extern=0 size=8 constant=0", "size=20 constant=1", "unregister 0"}
					if kind == bundler.HIP {
						calls = append(calls, "managed 0 shared shared.managed", "canvas type=2", "picture type=3 normalized=1")
					}
					for _, call := range calls {
						if !strings.Contains(got, call) {
							t.Errorf("no %q in:\n%s", call, got)
						}
					}
				})
			}
		}
	}
}

func TestManagedVariablesThatClang19Hides(t *testing.T) {
	f := newFolder(t, x86())
	f.buildRecorder()
	for flag, want := range map[string]string{"-DSTORAGE=static": "k.o: the static managed variable", "-flto": "k.o: the managed variable v "} {
		f.write("k.hip", "#ifdef STORAGE\nSTORAGE\n#endif\n__attribute__((managed)) int v; int get() { return v; }")
		f.run("clang-19", "--offload-arch=gfx90a", "--offload-new-driver", "-fgpu-rdc", "-nogpuinc", "-nogpulib", flag, "-c", "k.hip")
		err := register.Write(io.Discard, register.Object{
			Header: f.elf("recorder.o").Header, Kind: bundler.HIP, Layout: register.Layout32,
			Images: fatbinOf(span.Span{}), HostObjects: []span.Span{f.open("k.o")},
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, got %v", flag, err)
		}
	}
}

func TestDefaultHIPDriver(t *testing.T) {
	for _, llvm := range []int{14, 19, 22} {
		t.Run(fmt.Sprint(llvm), func(t *testing.T) {
			f := newFolder(t, x86())
			f.buildRecorder()
			f.compileEverything(fmt.Sprint("clang-", llvm), bundler.HIP)
			o := register.Object{Header: f.elf("k.o").Header, Kind: bundler.HIP, Images: fatbinOf(span.FromBytes("", []byte("CCOB")))}
			for _, symbol := range must(f.elf("k.o").Symbols(elf.SHT_SYMTAB)) {
				if symbol.Undefined() && register.IsFatbinSymbol(symbol.Name) {
					o.Defines = append(o.Defines, symbol.Name)
				}
			}
			layouts := []register.Layout{register.NoEntries, register.Layout56}
			if llvm == 14 { // whose objects define the handle themselves
				layouts = layouts[:1]
			}
			for _, o.Layout = range layouts {
				f.register("reg.o", o)
				f.run("gcc", "-rdynamic", "reg.o", "k.o", "recorder.o", "-o", "app")
				got := f.execute("app", "RECORD_ALIGNMENT=1")
				for _, call := range []string{"hip fatbin", "page offset 0\n  starts with CCOB", "kernel 0 first", "hip unregister"} {
					if strings.Count(got, call) != 1 {
						t.Errorf("layout %d: want %q once in:\n%s", o.Layout, call, got)
					}
				}
			}
		})
	}
}

// entries56 has entries that clang would not put in one object: both of HIP's
// numbers, another kind's, and the extern flag.
const entries56 = `
struct entry { long zero; short version, kind; int flags; void *addr; const char *name; long size, data; void *aux; };
int a, b, c;
__attribute__((section("llvm_offload_entries"), used, aligned(8))) static struct entry entries[] = {
  {0, 1, 3, 8, &a, "a", 1L << 40}, {0, 1, 1, 0, &b, "b", 4}, {0, 1, 2, 0, &b, "b", 4}, {0, 1, 4, 3 | 8, &c, "c", 4, 2}};
int main(void) { return 0; }`

func TestKindsAndFlags(t *testing.T) {
	for _, h := range []host{x86(), aarch64()} {
		t.Run(h.triple, func(t *testing.T) {
			f := newFolder(t, h)
			f.buildRecorder()
			f.write("main.c", entries56)
			// The sections of large images are tried here with a small one.
			f.register("reg.o", register.Object{
				Header: f.elf("recorder.o").Header, Kind: bundler.HIP, Layout: register.Layout56,
				Images: fatbinOf(span.FromBytes("", []byte("CCOB"))), OtherImageBytes: 3 << 30,
			})
			f.run(h.gcc, "-rdynamic", "reg.o", "main.c", "recorder.o", "-o", "app")
			want := `hip fatbin 0: magic 48495046 version 1 (nil)
  starts with CCOB
hip variable 0 a a a extern=1 size=1099511627776 constant=0 0
hip texture 0 c c c type=2 normalized=0 extern=1
hip unregister 0
`
			if diff := cmp.Diff(want, f.execute("app")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// bareProgram needs no C library, whose start files would cost it its marks. It
// calls the object's functions indirectly.
const bareProgram = `
extern void (*__init_array_start[])(void);
static void (*volatile at_end)(void);
static int calls;
int atexit(void (*f)(void)) { at_end = f; return 0; }
void __tgt_register_lib(void *d) { calls++; }
void __tgt_unregister_lib(void *d) { calls++; }
void _start(void) {
  __init_array_start[0]();
  at_end();
#ifdef __aarch64__
  register long status __asm__("x0") = calls - 2;
  __asm__ volatile("mov x8, 93; svc 0" :: "r"(status) : "x8");
#else
  __asm__ volatile("syscall" :: "a"(60), "D"(calls - 2));
#endif
}`

func TestProtectionIsKept(t *testing.T) {
	for _, c := range []struct {
		host
		compile, link string
		want          uint32
	}{
		{x86(), "-fcf-protection=full", "-Wl,-z,cet-report=error", elfobj.FeatureIBT | elfobj.FeatureSHSTK},
		{aarch64(), "-mbranch-protection=standard", "-Wl,-z,bti-report=error", elfobj.FeatureBTI | elfobj.FeaturePAC | elfobj.FeatureGCS},
	} {
		t.Run(c.triple, func(t *testing.T) {
			f := newFolder(t, c.host)
			f.write("main.c", bareProgram)
			f.run("clang-22", "--target="+c.triple, c.compile, "-O1", "-c", "main.c")
			f.register("reg.o", register.Object{Header: f.elf("main.o").Header, Kind: bundler.OpenMP, Layout: register.Layout56})
			f.run("clang-22", "--target="+c.triple, "-fuse-ld=lld", c.link, "-static", "-nostdlib", "reg.o", "main.o", "-o", "app")
			f.execute("app") // qemu enforces BTI and checks signed returns
			if got := must(f.elf("app").Properties()); len(got) != 1 || binary.LittleEndian.Uint32(got[0].Data) != c.want {
				t.Errorf("properties %v, want the features %#x", got, c.want)
			}
			if code := f.run("llvm-objdump-22", "-d", "reg.o"); strings.Count(code, "endbr64")+strings.Count(code, "bti\tc") != 2 {
				t.Errorf("want a landing pad in each function:\n%s", code)
			}
		})
	}
}

const unwindingRuntime = `
#include <execinfo.h>
#include <stdio.h>
void __tgt_register_lib(void *d) { void *frames[16]; puts(backtrace(frames, 16) > 3 ? "unwound" : "stuck"); }
void __tgt_unregister_lib(void *d) { __tgt_register_lib(d); }
int main(void) { return 0; }`

func TestUnwinding(t *testing.T) {
	for _, h := range []host{x86(), aarch64()} {
		t.Run(h.triple, func(t *testing.T) {
			f := newFolder(t, h)
			f.write("main.c", unwindingRuntime)
			f.run(h.gcc, "-c", "main.c")
			f.register("reg.o", register.Object{Header: f.elf("main.o").Header, Kind: bundler.OpenMP, Layout: register.Layout32})
			f.run(h.gcc, "-Wl,--fatal-warnings", "reg.o", "main.o", "-o", "app")
			if got := f.execute("app"); got != "unwound\nunwound\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestReferencesCoverTheObject(t *testing.T) {
	header := elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_X86_64}
	for _, kind := range []bundler.Kind{bundler.OpenMP, bundler.CUDA, bundler.HIP} {
		var out bytes.Buffer
		if err := register.Write(&out, register.Object{Header: header, Kind: kind, Layout: register.Layout56, Images: fatbinOf(span.Span{})}); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range must(must(elfobj.Parse(span.FromBytes("", out.Bytes()))).GlobalSymbols(elf.SHT_SYMTAB)) {
			if s.Visibility() != elf.STV_HIDDEN {
				got = append(got, s.Name)
			}
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(register.References(kind))), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s: %s", kind, diff)
		}
	}
	header.Machine = elf.EM_PPC64
	err := register.Write(io.Discard, register.Object{Header: header, Kind: bundler.OpenMP, Layout: register.Layout56})
	if err == nil || !strings.Contains(err.Error(), "PPC64") {
		t.Errorf("another host gave %v", err)
	}
}

// TestHugeImages writes over 2 GiB for each link, so it runs only on request.
func TestHugeImages(t *testing.T) {
	if os.Getenv("FATLINK_TEST_LARGE") == "" {
		t.Skip("set FATLINK_TEST_LARGE=1 to link 2.2 GiB of images")
	}
	for _, h := range []host{x86(), aarch64()} {
		t.Run(h.triple, func(t *testing.T) {
			f := folder{t, h, t.TempDir()}
			f.buildRecorder()
			f.write("main.c", entries56)
			f.write("image", "CCOB")
			if err := os.Truncate(f.path("image"), 2200<<20); err != nil {
				t.Fatal(err)
			}
			f.register("reg.o", register.Object{Header: f.elf("recorder.o").Header, Kind: bundler.HIP, Layout: register.Layout56, Images: fatbinOf(f.open("image"))})
			for _, linker := range []string{"bfd", "lld"} {
				f.run("clang-22", "--target="+h.triple, "-fuse-ld="+linker, "-Wl,--build-id=none", "-rdynamic", "reg.o", "main.c", "recorder.o", "-o", "app")
				if got := f.execute("app"); !strings.Contains(got, "starts with CCOB\nhip variable 0 a") {
					t.Errorf("%s: %s", linker, got)
				}
			}
		})
	}
}
