package main

import (
	"os"
	"time"
)

func init() {
	register("link/three-objects", threeObjectsWithLLD)
	register("link/300-members", threeHundredMembers)
	register("link/gnu-ld", threeObjectsWithGNULd)
	register("link/10000-members", tenThousandMembers)
	register("link/device-only-symbol", deviceOnlySymbol)
}

const useLLD = "-fuse-ld=lld"

// threeObjects is main.o and two objects with a kernel each.
func threeObjects(b *bench, flags ...string) link {
	lib := library{archives: 1, members: 2, used: 2}
	b.workload("three-objects", func() { lib.generate(b) })
	return link{b, flags, lib.byHand(), lib.answer()}
}

func threeObjectsWithLLD(b *bench) {
	l := threeObjects(b, useLLD)
	b.compare("three objects, lld; the wrapper's command",
		[]contestant{l.fatlink(), l.llvm(), l.floor(l.inputs)},
		overFloor(5*time.Millisecond))
}

func threeObjectsWithGNULd(b *bench) {
	l := threeObjects(b)
	// With this flag GNU ld does not open libLLVM.so, on which libomptarget.so
	// depends. The price is its check of the user's own shared libraries.
	const unchecked = "-Wl,--allow-shlib-undefined"
	floor := link{b, []string{unchecked}, l.inputs, l.answer}.floor(l.inputs)
	launcher := l.whole("fatlink as a launcher", "launcher.out")
	launcher.command = command{b.fatlink}.with(launcher.command...)
	b.compare("three objects, GNU ld; the whole clang command",
		[]contestant{
			l.whole(nameFatlink, "fatlink.out", "-B", b.hook),
			launcher,
			l.whole(nameLLVM, "llvm.out"),
			l.whole(nameLLVM+" with --allow-shlib-undefined", "unchecked.out", unchecked),
			floor,
		},
		fasterThan(nameLLVM, 4))
}

func threeHundredMembers(b *bench) {
	lib := library{archives: 1, members: 300, used: 30}
	l := libraryLink(b, "300-members", lib)
	const nameByHand = nameLLVM + " given the 30 by hand"
	byHand := link{b, l.flags, lib.byHand(), l.answer}.wrapper(nameByHand, "by-hand.out")
	b.compare("300 members, 30 used, lld; the wrapper's command",
		[]contestant{l.fatlink(), l.llvm(), byHand, l.floor(lib.byHand())},
		fasterThan(nameLLVM, 4), sizeWithin(nameByHand, 1.01))
}

func bigLibrary() library { return library{archives: 20, members: 10_000, used: 500} }

func tenThousandMembers(b *bench) {
	lib := bigLibrary()
	l := libraryLink(b, "10000-members", lib)
	b.compare("20 archives, 10,000 members, 500 used, lld; the wrapper's command",
		[]contestant{l.fatlink(), l.llvm(), l.floor(lib.byHand())},
		fasterThan(nameLLVM, 8))
}

// The host has no copy of this function, so no archive's index lists it.
const deviceOnlySource = `#pragma omp begin declare target device_type(nohost)
int device_only(int x) { return x + 1; }
#pragma omp end declare target
`

const deviceOnlyCaller = `#include <stdlib.h>
#pragma omp begin declare target device_type(nohost)
int device_only(int);
#pragma omp end declare target
__attribute__((constructor)) static void check(void) {
  int result = 0;
#pragma omp target map(from : result)
  result = device_only(1);
  if (result != 2) abort();
}
`

func deviceOnlySymbol(b *bench) {
	lib := bigLibrary()
	archives := lib.inputs()[1:]
	b.workload("device-only-symbol", func() {
		lib.generate(b)
		b.compileOpenMP("device-only", deviceOnlySource)
		b.compileOpenMP("caller", deviceOnlyCaller, "-fopenmp-offload-mandatory")
		b.run(b.tool("llvm-ar-22"), "qs", archives[len(archives)-1], "device-only.o")
	})
	l := link{b, []string{useLLD}, append([]string{"caller.o"}, lib.inputs()...), lib.answer()}
	floor := l.floor(append(lib.byHand(), "caller.o", "device-only.o"))

	scanning := l.fatlink()
	scanning.prepare = func() { // fatlink forgets its scan of an archive that has changed
		for _, archive := range archives {
			b.check(os.Chtimes(b.path(archive), time.Time{}, time.Now()))
		}
	}
	remembering := l.fatlink()
	remembering.name = "fatlink, with the scan remembered"
	remembering.prepare = func() { b.sample(l.fatlink(), false) }
	b.compare("the 10,000 members, and a device-only symbol that forces a scan of them",
		[]contestant{scanning, remembering, l.llvm(), floor})
}
