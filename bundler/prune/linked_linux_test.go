package prune_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/bundler"
	"fatlink/bundler/prune"
	"fatlink/internal/testenv"
)

const kernelSource = `
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void NAME(int *out) { *out = __LINE__ + sizeof "NAME"; }`

// mainSource unwinds, since the tables for that lie behind the fat binaries.
const mainSource = `
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
int main(int argc, char **argv) {
  void *frames[8];
  if (argc > 1 && !dlopen(argv[1], RTLD_LAZY)) return puts(dlerror()), 1;
  return backtrace(frames, 8) < 3;
}`

// site is a folder in which programs for one host are linked, pruned and run
// against the recording runtime.
type site struct {
	*testing.T
	dir      string
	triple   string
	keep     string
	emulator []string
}

func newSite(t *testing.T, triple string, emulator ...string) site {
	s := site{t, t.TempDir(), triple, "gfx90a", emulator}
	s.write("main.c", []byte(mainSource))
	s.clang("-fPIC", "-funwind-tables", "-c", "main.c", must(filepath.Abs("../../testdata/recorder/recorder.c")))
	s.clang("-rdynamic", "main.o", "recorder.o", "-o", "loader")
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name string, data []byte) { must(0, os.WriteFile(s.path(name), data, 0o777)) }

func (s site) run(tool string, args ...string) string {
	s.Helper()
	return testenv.Run(s.T, s.dir, tool, args...)
}

func (s site) clang(args ...string) {
	s.Helper()
	s.run("clang-22", append([]string{"--target=" + s.triple}, args...)...)
}

// compile makes a.o and b.o, each with a fat binary for two targets.
func (s site) compile(flags ...string) {
	for _, name := range []string{"a", "b"} {
		s.write(name+".cu", []byte(strings.ReplaceAll(kernelSource, "NAME", name)))
		s.clang(append(flags, "-O1", "-w", "-fPIC", "-nogpulib", "-nogpuinc", "-c", name+".cu")...)
	}
}

// record runs a program, or loads a library.
func (s site) record(name string) string {
	s.Helper()
	command := []string{s.path(name)}
	if strings.HasSuffix(name, ".so") {
		command = []string{s.path("loader"), s.path(name)}
	}
	command = append(slices.Clone(s.emulator), command...)
	return s.run(command[0], command[1:]...)
}

// prune returns the bytes saved.
func (s site) prune(input, output string) int64 {
	s.Helper()
	data := must(bundler.Open(input))
	defer data.Close()
	result, err := prune.File(s.Context(), data, prune.Options{Keep: []prune.Device{device(s, s.keep)}})
	if err != nil {
		s.Fatal(err)
	}
	pruned := written(result.Write)
	s.write(output, pruned)
	return data.Size() - int64(len(pruned))
}

// checkRecord wants the record of before, less the images for other targets.
func (s site) checkRecord(before, after string) {
	s.Helper()
	if !strings.Contains(before, s.keep) || !strings.Contains(before, " kernel ") {
		s.Fatalf("nothing was registered:\n%s", before)
	}
	want := slices.DeleteFunc(slices.Collect(strings.Lines(before)), func(line string) bool {
		return strings.HasPrefix(line, "  image") && !strings.Contains(line, s.keep)
	})
	if diff := cmp.Diff(strings.Join(want, ""), after); diff != "" {
		s.Errorf("record (-want +got):\n%s", diff)
	}
}

func (s site) checkLink(output string, args ...string) {
	s.Run(output, func(t *testing.T) {
		s := s
		s.T = t
		if !strings.HasSuffix(output, ".so") {
			args = append(args, "-rdynamic", "main.o", "recorder.o")
		}
		s.clang(append(args, "-o", output)...)
		before, pruned := s.record(output), "pruned-"+output
		if saved := s.prune(s.path(output), pruned); saved <= 0 {
			t.Errorf("saved %d bytes", saved)
		}
		s.checkRecord(before, s.record(pruned))
		for _, strip := range []string{"strip", "llvm-strip-22"} {
			if s.emulator == nil {
				s.run("sh", "-c", strip+" -o stripped-"+output+" "+pruned+" 2>warnings && ! grep . warnings >&2")
				s.checkRecord(before, s.record("stripped-"+output))
			}
		}
	})
}

// checkDamage prunes copies of a linked file with damaged headers. Each must be
// refused, or give a file of about its size.
func (s site) checkDamage(name string) {
	whole, random := must(os.ReadFile(s.path(name))), rand.New(rand.NewPCG(1, 2))
	options := prune.Options{Keep: []prune.Device{device(s, s.keep)}}
	for range 3000 {
		damaged := slices.Clone(whole)
		for range 3 {
			damaged[(len(whole)-2200+random.IntN(2800))%len(whole)] = byte(random.Uint32())
		}
		if result, err := prune.File(s.Context(), bundler.FromBytes(name, damaged), options); err == nil {
			if size := len(written(result.Write)); size > 4*len(whole) {
				s.Errorf("%d bytes became %d", len(whole), size)
			}
		}
	}
}

func TestLinkedFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, "x86_64-pc-linux-gnu")
	s.compile("-xhip", "--offload-arch=gfx906,gfx90a")
	for _, linker := range []string{"bfd", "lld", "gold", "mold"} {
		s.checkLink(linker+".so", "a.o", "b.o", "-fuse-ld="+linker, "-shared")
		s.checkLink(linker, "a.o", "b.o", "-fuse-ld="+linker)
	}
	s.checkLink("one.so", "a.o", "-shared")
	s.checkLink("emit-relocs", "a.o", "b.o", "-Wl,--emit-relocs", "-g")
	s.checkLink("no-pie", "a.o", "b.o", "-no-pie")
	s.checkLink("relr.so", "a.o", "b.o", "-shared", "-Wl,-z,pack-relative-relocs,-z,noseparate-code")

	// Images of a gigabyte or more lie in large sections.
	s.run("objcopy", "--rename-section=.hip_fatbin=.lrodata.hip_fatbin", "a.o", "large-a.o")
	s.run("objcopy", "--rename-section=.hip_fatbin=.lrodata.hip_fatbin", "b.o", "large-b.o")
	s.checkLink("large", "large-a.o", "large-b.o")
	s.checkDamage("bfd.so")

	// A pruned library can be linked against, and a pruned partial link can be linked.
	s.clang("-rdynamic", "main.o", "recorder.o", s.path("pruned-lld.so"), "-o", "user")
	s.checkRecord(s.record("lld.so"), s.record("user"))
	s.run("ld", "-r", "a.o", "b.o", "-o", "both.o")
	s.prune(s.path("both.o"), "pruned.o")
	s.clang("-shared", "pruned.o", "-o", "relinked.so")
	s.checkRecord(s.record("bfd.so"), s.record("relinked.so"))
}

func TestLinkedAArch64(t *testing.T) {
	t.Parallel()
	s := newSite(t, "aarch64-linux-gnu", "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
	s.compile("-xhip", "--offload-arch=gfx906,gfx90a")
	s.checkLink("bfd.so", "a.o", "b.o", "-shared", "-Wl,-z,max-page-size=4096")
	s.checkLink("lld", "a.o", "b.o", "-fuse-ld=lld", "-Wl,-z,max-page-size=4096")
}

func TestLinkedCUDA(t *testing.T) {
	t.Parallel()
	s := newSite(t, "x86_64-pc-linux-gnu")
	s.keep = "sm_80"
	s.compile("--offload-arch=sm_75,sm_80,sm_90", "--cuda-path="+testenv.Tool(t, "cuda"))
	s.checkLink("cuda.so", "a.o", "b.o", "-shared")
}

func TestROCRAND(t *testing.T) {
	t.Parallel()
	library := testenv.Tool(t, "rocrand")
	s := newSite(t, "x86_64-pc-linux-gnu")
	s.keep = "gfx906"
	must(0, os.Symlink(library, s.path("whole.so")))
	if saved := s.prune(library, "pruned.so"); saved < 9e6 {
		t.Errorf("saved %d bytes", saved)
	}
	s.checkRecord(s.record("whole.so"), s.record("pruned.so"))
}
