package main

import (
	"fmt"
	"os"
	"strings"
)

// Each of these runs at a usual size and at ten times it.
func init() {
	register("scale/members", scaleLibrary("members", 1000, func(n int) library {
		return library{archives: 1, members: n, used: n / 20}
	}))
	register("scale/symbols", scaleLibrary("symbols", 20_000, func(n int) library {
		const members = 100
		return library{archives: 1, members: members, used: members / 2, source: sourceWithSymbols(n / members)}
	}))
	register("scale/archives", scaleLibrary("archives", 50, func(n int) library {
		return library{archives: n, members: 4 * n, used: n}
	}))
	register("scale/targets", scaleTargets)
	register("scale/image", scaleImage)
	registerHuge("scale/3GiB-of-images", hugeImage)
	registerHuge("scale/4GiB-bundle", hugeBundle)
}

// tenfold makes a comparison at two sizes. The targets are for the larger one.
func tenfold(b *bench, unit string, usual int, contestants func(n int) []contestant, targets ...target) {
	small := b.compare(fmt.Sprintf("%d %s", usual, unit), contestants(usual))[0]
	targets = append(targets,
		growsLinearly("own CPU time", func(r result) float64 { return ratio(r.ownCPU, small.ownCPU) }),
		growsLinearly("own memory", func(r result) float64 { return ratio(r.ownMemory, small.ownMemory) }))
	b.compare(fmt.Sprintf("%d %s", 10*usual, unit), contestants(10*usual), targets...)
}

func growsLinearly(what string, growth func(result) float64) target {
	return func(rs results) verdict {
		got := growth(rs[0])
		return verdict{what + " grows at most 10x", formatRatio(got), got <= 10}
	}
}

func scaleLibrary(unit string, usual int, sized func(n int) library) func(*bench) {
	return func(b *bench) {
		tenfold(b, unit, usual, func(n int) []contestant {
			lib := sized(n)
			l := libraryLink(b, fmt.Sprintf("scale-%s-%d", unit, n), lib)
			return []contestant{l.fatlink(), l.llvm(), l.floor(lib.byHand())}
		})
	}
}

// sourceWithSymbols is a member with n more functions on both host and device.
func sourceWithSymbols(n int) string {
	var source strings.Builder
	source.WriteString(memberSource + "#pragma omp declare target\n")
	for i := range n {
		fmt.Fprintf(&source, "int helper_%s_%d(int x) { return x + %[2]d; }\n", serial, i)
	}
	return source.String() + "#pragma omp end declare target\n"
}

// tableLibrary has one table on the device in each member, and none on the host.
func tableLibrary(members, mebibytes int, flags ...string) library {
	const source = `int work_%s(int x) {
  int result = -1;
#pragma omp target map(from : result)
  {
    static const char table[%d << 20] = {1, 2, 3};
    result = table[x];
  }
  return result;
}
`
	return library{
		archives: 1, members: members, used: members,
		source: fmt.Sprintf(source, serial, mebibytes),
		flags:  append(flags, "-fopenmp-offload-mandatory"),
	}
}

func scaleImage(b *bench) {
	tenfold(b, "MiB in one image", 10, func(n int) []contestant {
		lib := tableLibrary(1, n)
		l := libraryLink(b, fmt.Sprintf("scale-image-%d", n), lib)
		l.inputs = lib.byHand()
		return []contestant{l.fatlink(), l.llvm(), l.floor(l.inputs)}
	}, fasterThan(nameLLVM, 2), ownMemoryUnder(50e6))
}

// hugeImage has no rival: LLVM's registration object overflows its relocations.
func hugeImage(b *bench) {
	l := libraryLink(b, "scale-3GiB", tableLibrary(24, 128, "-mcmodel=medium"))
	b.compare("24 members with 128 MiB of device data each", []contestant{l.fatlink()}, ownMemoryUnder(50e6))
}

const hipKernel = `struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void scale(float *cells, float factor) { cells[__builtin_amdgcn_workitem_id_x()] *= factor; }
`

func scaleTargets(b *bench) {
	processors := strings.Fields(`gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950
		gfx1010 gfx1012 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102 gfx1200 gfx1201`)
	tenfold(b, "GPU targets", len(processors)/10, func(n int) []contestant {
		hip := command{b.tool("clang++-22"), "-O2", "-fPIC", "-fgpu-rdc", "--offload-new-driver", "-nogpulib",
			"--offload-arch=" + strings.Join(processors[:n], ",")}
		b.workload(fmt.Sprintf("scale-targets-%d", n), func() {
			b.write("kernel.hip", hipKernel)
			b.run(hip.with("-nogpuinc", "-c", "kernel.hip")...)
		})
		link := hip.with("--offload-link", "-no-hip-rt", useLLD, "-shared", "kernel.o")
		return []contestant{
			{name: nameFatlink, command: b.lastJob(link.with("-B", b.hook, "-o", "fatlink.so")), output: "fatlink.so",
				env: []string{"FATLINK_CLANG=" + hip[0]}},
			{name: nameLLVM, command: b.lastJob(link.with("-o", "llvm.so")), output: "llvm.so"},
		}
	})
}

func hugeBundle(b *bench) {
	b.workload("scale-4GiB", func() {
		b.write("host", "")
		b.write("small", "This entry starts beyond 4 GiB.")
		b.write("large", "Zeros follow.")
		b.check(os.Truncate(b.path("large"), 4<<30+1<<20))
	})
	bundler := command{b.hook + "/clang-offload-bundler", "-type=bc",
		"-targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx90a,hip-amdgcn-amd-amdhsa--gfx942"}
	b.compare("bundle and unbundle 4 GiB", []contestant{{
		name:    nameFatlink,
		command: bundler.with("-input=host", "-input=large", "-input=small", "-output=bundle"),
		then:    []command{bundler.with("-unbundle", "-input=bundle", "-output=host.out", "-output=large.out", "-output=small.out")},
		output:  "bundle",
		verify: func() error {
			b.run("cmp", "large", "large.out")
			b.run("cmp", "small", "small.out")
			return b.err
		},
	}}, ownMemoryUnder(50e6))
	b.run("rm", "-f", "bundle", "large.out")
}
