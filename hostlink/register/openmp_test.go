//go:build linux

package register_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"fatlink/bundler"
	"fatlink/hostlink/register"
	"fatlink/internal/testenv"
)

const kernelSource = `
#pragma omp declare target
int NAME_factor = 2;
#pragma omp end declare target
int NAME(int x) {
  int r = 0;
  NAME_factor = 0; // on the host alone
#pragma omp target map(from : r)
  r = x * NAME_factor;
  return r;
}`

const mainSource = `
#include <stdio.h>
int a(int), b(int);
int main(void) { printf("%d\n", a(b(5))); }`

// openMP builds and runs OpenMP programs for the CPU device.
type openMP struct {
	folder
	testenv.LLVM
	version int
}

func newOpenMP(t *testing.T, version int) openMP {
	m := openMP{newFolder(t, x86()), testenv.Toolchain(t, version), version}
	m.write("main.c", mainSource)
	m.run("gcc", "-c", "main.c")
	return m
}

// kernel makes NAME.o, and NAME-reg.o, which registers its linked device code.
func (m openMP) kernel(name, suffix string) {
	m.write(name+".c", strings.ReplaceAll(kernelSource, "NAME", name))
	m.run(m.CC, append(m.OffloadFlags(), "-fPIC", "-c", name+".c")...)
	image := must(bundler.Images(m.open(name + ".o")))[0]
	m.create("device.o", func(w io.Writer) error {
		_, err := image.Data.WriteTo(w)
		return err
	})
	m.run("ld", "-shared", "-Bsymbolic", "device.o", "-o", name+"-device.so")
	image.Data = m.open(name + "-device.so")
	m.register(name+"-reg.o", register.Object{
		Header: m.elf(name + ".o").Header, Kind: bundler.OpenMP, Layout: layoutOf(m.version), Images: []bundler.Image{image}, Suffix: suffix,
	})
}

func (m openMP) linkAndRun(linker string, args ...string) {
	m.Helper()
	m.run(linker, slices.Concat(args, []string{"main.o", "-o", "app", "-Wl,--allow-shlib-undefined,--no-as-needed", "-L" + m.Runtime, "-lomp", "-lomptarget"})...)
	if got := m.execute("app", "LD_LIBRARY_PATH="+m.Runtime); got != "20\n" {
		m.Errorf("%s %v: the program printed %q", linker, args, got)
	}
}

func TestRunsOnEachRuntime(t *testing.T) {
	for _, version := range []int{14, 19, 22} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			m := newOpenMP(t, version)
			m.kernel("a", "")
			m.write("keep.ld", register.KeepEntriesScript())
			inputs := []string{"a-reg.o", "a.o", "-Wl,--defsym=b=a", "-Wl,--gc-sections"}
			for _, linker := range []string{"bfd", "gold", "mold"} {
				m.linkAndRun("gcc", append(inputs, "-fuse-ld="+linker)...)
			}
			m.linkAndRun(m.CC, append(inputs, "-fuse-ld=lld", "keep.ld")...)

			if listing := m.run("llvm-objdump-22", "--offloading", "app"); !strings.Contains(listing, testenv.CPUDevice) {
				t.Errorf("llvm-objdump shows no image:\n%s", listing)
			}
			if comment := m.run("readelf", "-p", ".comment", "app"); !strings.Contains(comment, "linked by fatlink") {
				t.Errorf("no word of fatlink in:\n%s", comment)
			}
		})
	}
}

func TestImagesWithoutEntries(t *testing.T) {
	m := newOpenMP(t, 22)
	m.kernel("a", "")
	m.write("plain.c", "int a(int x) { return 2 * x; } int b(int x) { return 2 * x; }")
	m.write("keep.ld", register.KeepEntriesScript())
	m.linkAndRun("gcc", "a-reg.o", "plain.c", "-Wl,--gc-sections")
	m.linkAndRun(m.CC, "a-reg.o", "plain.c", "-Wl,--gc-sections", "-fuse-ld=lld", "keep.ld")
}

func TestPartialLink(t *testing.T) {
	for _, version := range []int{14, 19, 22} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			m := newOpenMP(t, version)
			for name, linker := range map[string]string{"a": "ld", "b": "ld.lld-22"} {
				m.kernel(name, name)
				m.run(linker, "-r", name+"-reg.o", name+".o", "-o", name+"-r.o")
				m.create(name+"-done.o", func(w io.Writer) error { return register.FinishPartialLink(w, m.elf(name+"-r.o"), name) })
				if images := must(bundler.Images(m.open(name + "-done.o"))); len(images) > 0 {
					t.Errorf("%d images still await a link", len(images))
				}
			}
			m.linkAndRun("gcc", "a-done.o", "b-done.o", "-Wl,--gc-sections")
			m.linkAndRun(m.CC, "a-done.o", "b-done.o", "-Wl,--gc-sections", "-fuse-ld=lld")
			if version > 14 { // beside offload code that LLVM links
				m.linkAndRun(m.CC, append(m.OffloadFlags(), "a-done.o", "b.o")...)
			}
		})
	}
}
