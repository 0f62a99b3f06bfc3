//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"fatlink/devicelink/gputest"
	"fatlink/internal/testenv"
)

// These commands build GPU programs, and look at their code in place of running it.
func init() {
	maps.Copy(commands, map[string]func(*testscript.TestScript, bool, []string){
		"gpu":           selectGPU,
		"gpu-code":      gpuCode,
		"gpu-image":     gpuImage,
		"same-gpu-code": sameGPUCode,
		"as-by-hand":    asByHand,
		"as-llvm":       asLLVM,
	})
}

// deviceRuntime is as much of OpenMP's device runtime as a plain target region
// calls. The real one would take most of each link's time.
const deviceRuntime = `int __kmpc_target_init(void *kernel, void *launch) { return -1; }
void __kmpc_target_deinit(void) {}
int __kmpc_get_hardware_thread_id_in_block(void) { return 0; }
`

// gpu openmp|hip|cuda ARCH[,ARCH...] sets $OFFLOAD and $LDFLAGS for those GPUs.
// HIP and CUDA need no headers or runtime, and link shared libraries.
func selectGPU(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "gpu openmp|hip|cuda ARCH[,ARCH...]")
	flags := []string{"-O2", "--offload-arch=" + args[1], "-nogpulib", "-nogpuinc", "-Wno-unused-command-line-argument"}
	if strings.Contains(args[1], "sm_") {
		need(ts, false, []string{"cuda"})
		flags = append(flags, "--cuda-path="+ts.Getenv("CUDA"), "-Wno-unknown-cuda-version")
	}
	linkFlags := []string{"-fuse-ld=lld"}
	if args[0] == "openmp" {
		flags = slices.Concat(flags, []string{"-fopenmp"}, runtimeFlags(ts))
		linkFlags = append(linkFlags, deviceRuntimeFlags(ts, args[1])...)
	} else {
		flags = append(flags, "--offload-new-driver", "-fgpu-rdc", "-fPIC", "-include", ts.Getenv("TESTDATA")+"/gpu/prelude.h")
		linkFlags = append(linkFlags, map[string]string{"hip": "--hip-link", "cuda": "--offload-link"}[args[0]], "-shared", "-no-hip-rt")
	}
	ts.Setenv("OFFLOAD", strings.Join(flags, " "))
	ts.Setenv("LDFLAGS", strings.Join(linkFlags, " "))
}

func runtimeFlags(ts *testscript.TestScript) []string {
	version, err := strconv.Atoi(ts.Getenv("LLVM"))
	ts.Check(err)
	return testenv.Toolchain(testOf(ts), version).RuntimeFlags
}

// deviceRuntimeFlags builds deviceRuntime for each vendor in archs, and names it
// to that vendor's linker. Clang 19 takes its own from the host's line.
func deviceRuntimeFlags(ts *testscript.TestScript, archs string) (flags []string) {
	if ts.Getenv("LLVM") == "19" {
		return []string{"-lomptarget.devicertl"}
	}
	for _, vendor := range [][]string{
		{"gfx", "amdgcn-amd-amdhsa"},
		{"sm_", "nvptx64-nvidia-cuda", "-march=sm_70", "--cuda-feature=+ptx80"},
	} {
		if triple := vendor[1]; strings.Contains(archs, vendor[0]) {
			name := "runtime/" + triple
			compile(ts, name, deviceRuntime, append(vendor[2:], "--target="+triple, "-O2", "-nogpulib", "-flto", "-fvisibility=hidden"))
			flags = append(flags, "-Xoffload-linker-"+triple, ts.MkAbs(name+".o"))
		}
	}
	return flags
}

// gpu-code FILE prints a line for each image, as "hip gfx90a", and after that
// for each of its functions and variables, as "hip gfx90a: NAME".
func gpuCode(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "gpu-code FILE")
	images := gputest.Read(testOf(ts), ts.MkAbs(args[0]))
	out := ts.Stdout()
	for _, key := range slices.Sorted(maps.Keys(images)) {
		fmt.Fprintln(out, key)
		for _, table := range []map[string]string{images[key].Functions, images[key].Variables} {
			for _, name := range slices.Sorted(maps.Keys(table)) {
				fmt.Fprintf(out, "%s: %s\n", key, name)
			}
		}
	}
}

// gpu-image FILE KEY OUTPUT copies one of the images that gpu-code lists.
func gpuImage(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "gpu-image FILE KEY OUTPUT")
	path, ok := gputest.Extract(testOf(ts), ts.MkAbs(args[0]))[args[1]]
	if !ok {
		ts.Fatalf("%s has no image for %s", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(ts.ReadFile(path)), 0o666))
}

// same-gpu-code FILE REFERENCE checks that both have the same images, with the
// same instructions, descriptors, metadata and variables.
func sameGPUCode(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 2, "[!] same-gpu-code FILE REFERENCE")
	got, want := gputest.Read(testOf(ts), ts.MkAbs(args[0])), gputest.Read(testOf(ts), ts.MkAbs(args[1]))
	for key, image := range want {
		if len(image.Functions) == 0 {
			ts.Fatalf("%s has no code for %s", args[1], key)
		}
	}
	switch diff := cmp.Diff(want, got); {
	case len(want) == 0:
		ts.Fatalf("%s has no images", args[1])
	case neg && diff == "":
		ts.Fatalf("%s and %s have the same code", args[0], args[1])
	case !neg && diff != "":
		ts.Fatalf("the code differs (-%s +%s):\n%s", args[1], args[0], diff)
	}
}

// as-by-hand FILE ARGS... has LLVM alone link ARGS, and compares FILE's code with that.
func asByHand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) > 1, "[!] as-by-hand FILE ARGS...")
	// With --offload-link, LLVM looks for nvlink only on the path.
	path := "PATH=" + ts.Getenv("CUDA") + "/bin:" + ts.Getenv("PATH")
	run(ts, false, "env", slices.Concat([]string{path}, words(ts, "CC", "OFFLOAD", "CFLAGS", "LDFLAGS"), args[1:], []string{"-o", "by-hand"})...)
	sameGPUCode(ts, neg, []string{args[0], "by-hand"})
}

// as-llvm ARGS... links ARGS into app with fatlink, and expects the code that LLVM alone makes of them.
func asLLVM(ts *testscript.TestScript, neg bool, args []string) {
	linker("CC")(ts, false, append(slices.Clip(args), "-o", "app"))
	asByHand(ts, neg, append([]string{"app"}, args...))
}
