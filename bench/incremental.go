package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

func init() {
	register("incremental/host-edit", hostEdit)
	register("incremental/kernel-edit", kernelEdit)
	register("incremental/cold", coldLink)
	register("incremental/shared-library", func(b *bench) { countParts(b, "shared-library", "one shared device library") })
	register("incremental/library-edit", libraryEdit)
	register("incremental/rocm", func(b *bench) { countParts(b, "rocm", "the ROCm device libraries") })
}

const (
	nameThin = nameLLVM + " rebuilt for ThinLTO, with a cache"
	thinLTO  = "-foffload-lto=thin"
)

// relinks are the contestants for a link that follows an edit. Before each run,
// edit is called with the folder of that contestant's library and its compiler flags.
func relinks(b *bench, edit func(dir string, flags ...string)) []contestant {
	b.workload("hip-24-members-edited", func() {
		b.write("runtime.c", hipRuntime)
		b.run(b.tool("clang-22"), "-c", "runtime.c")
		b.check(os.Mkdir(b.path("full"), 0o777))
		b.check(os.Mkdir(b.path("thin"), 0o777))
		var compiles []command
		for n := range hipMembers {
			compiles = append(compiles,
				b.compileHIPMember(n, n+3, "full/"+hipMemberFile(n)),
				b.compileHIPMember(n, n+3, "thin/"+hipMemberFile(n)).with(thinLTO))
		}
		b.runAll(compiles)
	})
	b.check(os.RemoveAll(b.path("caches")))
	compileHIPMain(b, 0)
	for _, dir := range []string{"full", "thin"} {
		archive := command{b.tool("llvm-ar-22"), "rcs", dir + "/libhip.a"}
		for n := range hipMembers {
			archive = archive.with(dir + "/" + hipMemberFile(n))
		}
		b.run(archive...)
	}
	full, thin := hipLink{b, hipMembers, []string{"full/libhip.a"}}, hipLink{b, hipMembers, []string{"thin/libhip.a"}}

	ours := full.contestant(nameFatlink, "fatlink.out", "-B", b.hook)
	ours.env = []string{"FATLINK_CACHE=" + b.path("caches/fatlink")}
	ours.prepare = func() { edit("full") }
	best := thin.contestant(nameThin, "thin.out", thinLTO, "-Xoffload-linker", "--thinlto-cache-dir="+b.path("caches/lld"))
	best.prepare = func() { edit("thin", thinLTO) }
	return []contestant{ours, full.contestant(nameLLVM, "llvm.out"), best}
}

// compileHIPMain makes a program that uses every member, with host code that depends on version.
func compileHIPMain(b *bench, version int) {
	main := fmt.Sprintf("int printf(const char *, ...);\nextern int registered;\nint version = %d;\nint main(void) {\n", version)
	for n := range hipMembers {
		main += fmt.Sprintf("  void *kernel_%[1]d(int);\n  kernel_%[1]d(0);\n", n)
	}
	source := fmt.Sprintf("main%d.c", hipMembers)
	b.write(source, main+"  printf(\"%d\\n\", registered);\n}\n")
	b.run(b.tool("clang-22"), "-c", source)
}

func hostEdit(b *bench) {
	version := 0
	b.compare("HIP, two architectures, 24 members; a host-only edit",
		relinks(b, func(string, ...string) {
			version++
			compileHIPMain(b, version)
		}),
		fasterThan(nameLLVM, 100), fasterThan(nameThin, 2))
}

func kernelEdit(b *bench) {
	const edited = hipMembers / 2
	factor := 1000 // never one that a cache has seen
	b.compare("HIP, two architectures, 24 members; one member's kernels edited",
		relinks(b, func(dir string, flags ...string) {
			factor++
			member := dir + "/" + hipMemberFile(edited)
			b.run(b.compileHIPMember(edited, factor, member).with(flags...)...)
			b.run(b.tool("llvm-ar-22"), "rs", dir+"/libhip.a", member)
		}),
		fasterThan(nameLLVM, 15), fasterThan(nameThin, 1.5))
}

func coldLink(b *bench) {
	b.compare("HIP, two architectures, 24 members; an empty cache",
		relinks(b, func(string, ...string) { b.check(os.RemoveAll(b.path("caches"))) }),
		fasterThan(nameLLVM, 1), noLargerProcessThan(nameLLVM))
}

func noLargerProcessThan(rival string) target {
	return func(rs results) verdict {
		limit := rs.of(rival).peak
		return verdict{"no process larger than the largest of " + rival, formatBytes(rs[0].peak) + " against " + formatBytes(limit), rs[0].peak <= limit}
	}
}

// deviceLibrary has a function that is inlined, one that is not, and a table.
const deviceLibrary = hipPrelude + `
static __device__ const float weights[] = {0.5f, 0.25f, 0.125f, 0.0625f};
__device__ float blend(float x, float y) { return x * 0.75f + y * 0.25f; }
__device__ __attribute__((noinline)) float polish(float x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * weights[i & 3] + 1 / x;
  return x;
}
`

// libraryCalls are the declarations, and the expression in x, that each kind of member adds to its kernels.
func libraryCalls(kind string) (declarations, expression string) {
	if kind == "rocm" {
		return `extern "C" __device__ float __ocml_sin_f32(float), __ocml_pow_f32(float, float);`, "__ocml_pow_f32(__ocml_sin_f32(x), x)"
	}
	return "__device__ float blend(float, float), polish(float, int);", "polish(blend(x, 2), n)"
}

// compileCallingMember is compileHIPMember for a member whose kernels call a kind of library.
func (b *bench) compileCallingMember(kind string, n, factor int) command {
	declarations, expression := libraryCalls(kind)
	compile := b.compileHIPMember(n, factor, hipMemberFile(n))
	source := strings.TrimSuffix(hipMemberFile(n), ".o") + ".hip"
	call := "namespace member" + fmt.Sprint(n) + " {"
	text := strings.Replace(b.read(source), call, declarations+"\n"+call, 1)
	b.write(source, strings.Replace(text, "T sums[Tile][Tile] = {};", "float x = a[thread];\n  T sums[Tile][Tile] = {{T("+expression+")}};", 1))
	if kind == "rocm" {
		compile = compile.without("-nogpulib").with("--rocm-device-lib-path=" + b.tool("rocm"))
	}
	return compile
}

// newCallingLink generates, as the named workload, members that all call a kind of library.
func newCallingLink(b *bench, name, kind string) hipLink {
	b.workload("hip-24-members-"+name, func() {
		b.write("runtime.c", hipRuntime)
		b.write("library.hip", deviceLibrary)
		compiles := []command{{b.tool("clang-22"), "-c", "runtime.c"}, b.hip("-nogpuinc", "-c", "library.hip")}
		archive := command{b.tool("llvm-ar-22"), "rcs", "libhip.a"}
		for n := range hipMembers {
			compiles, archive = append(compiles, b.compileCallingMember(kind, n, n+3)), archive.with(hipMemberFile(n))
		}
		b.runAll(compiles)
		b.run(archive...)
		compileHIPMain(b, 0)
	})
	l := hipLink{b, hipMembers, []string{"libhip.a"}}
	if kind != "rocm" {
		l.inputs = append(l.inputs, "library.o")
	}
	return l
}

// libraryEdit is kernelEdit for members that share functions, whose parts must be rehearsed again.
func libraryEdit(b *bench) {
	const edited, kind = hipMembers / 2, "shared-library"
	l := newCallingLink(b, kind+"-edited", kind)
	b.check(os.RemoveAll(b.path("cache")))
	factor := 1000
	ours := l.contestant(nameFatlink, "fatlink.out", "-B", b.hook)
	ours.env = []string{"FATLINK_CACHE=" + b.path("cache")}
	ours.prepare = func() {
		factor++
		b.run(b.compileCallingMember(kind, edited, factor)...)
		b.run(b.tool("llvm-ar-22"), "rs", "libhip.a", hipMemberFile(edited))
	}
	b.compare("HIP, two architectures, 24 members that all call one shared device library; one member's kernels edited",
		[]contestant{ours, l.contestant(nameLLVM, "llvm.out")})
}

// countParts times a cold link of members that all call a library, and prints how it was split.
func countParts(b *bench, kind, title string) {
	all := newCallingLink(b, kind, kind).contestants()
	ours := all[0]
	b.compare("HIP, two architectures, 24 members that all call "+title+"; no cache",
		all, fasterThan(nameLLVM, 1), fasterThanBest(1))
	if b.err != nil {
		return
	}
	explanation, err := b.command(ours.command, "FATLINK_EXPLAIN=1").CombinedOutput()
	b.check(err)
	for line := range strings.Lines(string(explanation)) {
		if strings.Contains(line, "independent part") || strings.Contains(line, " joins ") || strings.Contains(line, "linked whole") {
			fmt.Print("- ", strings.TrimPrefix(line, "fatlink: "))
		}
	}
}

// without returns a copy of c that lacks an argument.
func (c command) without(arg string) command {
	return slices.DeleteFunc(slices.Clone(c), func(other string) bool { return other == arg })
}
