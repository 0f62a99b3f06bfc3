package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

func init() {
	register("gpu/an-eighth-used", func(b *bench) {
		l := newHIPLink(b, hipMembers/8)
		const nameByHand = nameLLVM + " given the 3 by hand"
		byHand := l
		byHand.inputs = l.byHand()
		b.compare("HIP, two architectures, 24 members, 3 used; the whole clang command",
			append(l.contestants(), byHand.contestant(nameByHand, "by-hand.out")),
			fasterThan(nameLLVM, 6), fasterThanBest(6), sizeWithin(nameByHand, 1))
	})
	register("gpu/all-used", func(b *bench) {
		b.compare("HIP, two architectures, 24 members, all used; the whole clang command",
			newHIPLink(b, hipMembers).contestants(), fasterThanBest(1))
	})
}

const (
	hipMembers       = 24
	kernelsPerMember = 4
)

// hipPrelude is what clang needs of HIP's headers.
const hipPrelude = `#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
`

// hipMember has kernels that multiply tiles in unrolled loops, as a maths
// library's do. Its arguments are the member's number and a constant in its code.
const hipMember = hipPrelude + `
namespace member%[1]d {
template <typename T, int Tile, int Depth> __global__ void multiply(const T *a, const T *b, T *c, int n) {
  __shared__ T left[Tile * Depth * 16], right[Tile * Depth * 16];
  int thread = __builtin_amdgcn_workitem_id_x(), block = __builtin_amdgcn_workgroup_id_x();
  T sums[Tile][Tile] = {};
  for (int step = 0; step < n; step += Depth) {
#pragma unroll
    for (int i = 0; i < Depth; i++) {
      left[thread + i * 16] = a[(block + i) * n + step + thread];
      right[thread + i * 16] = b[(step + i) * n + thread];
    }
    __builtin_amdgcn_s_barrier();
#pragma unroll
    for (int k = 0; k < Depth; k++)
#pragma unroll
      for (int i = 0; i < Tile; i++)
#pragma unroll
        for (int j = 0; j < Tile; j++) sums[i][j] += left[(k * Tile + i) * 16 + thread] * right[(k * Tile + j) * 16];
    __builtin_amdgcn_s_barrier();
  }
#pragma unroll
  for (int i = 0; i < Tile; i++)
#pragma unroll
    for (int j = 0; j < Tile; j++) c[(block * Tile + i) * n + thread * Tile + j] = sums[i][j] * T(%[2]d);
}
}

extern "C" const void *kernel_%[1]d(int i) {
  using namespace member%[1]d;
  const void *kernels[] = {(void *)multiply<float, 4, 8>, (void *)multiply<double, 4, 8>,
                           (void *)multiply<float, 6, 12>, (void *)multiply<int, 4, 8>};
  return kernels[i];
}
`

// hipRuntime stands in for HIP's, and counts the kernels that are registered.
const hipRuntime = `int registered;
void *__hipRegisterFatBinary(void *wrapper) { return wrapper; }
void __hipRegisterFunction(void) { registered++; }
void __hipRegisterVar(void) {}
void __hipRegisterManagedVar(void) {}
void __hipRegisterSurface(void) {}
void __hipRegisterTexture(void) {}
void __hipUnregisterFatBinary(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}
`

// hip is clang 22 with the flags for relocatable HIP code on two architectures.
func (b *bench) hip(args ...string) command {
	return command{b.tool("clang-22"), "-O3", "--offload-arch=gfx90a,gfx942", "-fgpu-rdc", "--offload-new-driver", "-nogpulib"}.with(args...)
}

func hipMemberFile(n int) string { return fmt.Sprintf("member%d.o", n) }

// compileHIPMember returns the command that makes output: member n, with factor in its kernels.
func (b *bench) compileHIPMember(n, factor int, output string) command {
	source := strings.TrimSuffix(output, ".o") + ".hip"
	b.write(source, fmt.Sprintf(hipMember, n, factor))
	return b.hip("-nogpuinc", "-c", source, "-o", output)
}

// hipLink is the link of a program that uses the first members of libhip.a.
type hipLink struct {
	b      *bench
	used   int
	inputs []string
}

// newHIPLink generates the library, and the programs that use an eighth and all of it.
func newHIPLink(b *bench, used int) hipLink {
	b.workload("hip-24-members", func() {
		b.write("runtime.c", hipRuntime)
		compiles := []command{{b.tool("clang-22"), "-c", "runtime.c"}}
		archive := command{b.tool("llvm-ar-22"), "rcs", "libhip.a"}
		main := "int printf(const char *, ...);\nextern int registered;\nint main(void) {\n"
		for n := range hipMembers {
			compiles = append(compiles, b.compileHIPMember(n, n+3, hipMemberFile(n)))
			archive = archive.with(hipMemberFile(n))
			main += fmt.Sprintf("  void *kernel_%[1]d(int);\n  kernel_%[1]d(0);\n", n)
			if used := n + 1; used == hipMembers/8 || used == hipMembers {
				source := fmt.Sprintf("main%d.c", used)
				b.write(source, main+"  printf(\"%d\\n\", registered);\n}\n")
				compiles = append(compiles, command{b.tool("clang-22"), "-c", source})
			}
		}
		b.runAll(compiles)
		b.run(archive...)
	})
	return hipLink{b, used, []string{"libhip.a"}}
}

// byHand names the used members one by one.
func (l hipLink) byHand() []string {
	var files []string
	for n := range l.used {
		files = append(files, hipMemberFile(n))
	}
	return files
}

// contestant runs the whole clang command, with more flags.
func (l hipLink) contestant(name, output string, flags ...string) contestant {
	return contestant{
		name: name,
		command: l.b.hip("--hip-link", "-no-hip-rt", useLLD, fmt.Sprintf("main%d.o", l.used), "runtime.o").
			with(l.inputs...).with(flags...).with("-o", output),
		output: output + ".hipfb", // the images, without the host's code and padding
		verify: func() error {
			l.b.run(l.b.tool("llvm-objcopy-22"), "--dump-section=.hip_fatbin="+output+".hipfb", output, os.DevNull)
			return l.b.prints(output, strconv.Itoa(l.used*kernelsPerMember))()
		},
	}
}

// contestants are fatlink, LLVM with its defaults, and LLVM with the flags that can speed it up.
func (l hipLink) contestants() []contestant {
	all := []contestant{l.contestant(nameFatlink, "fatlink.out", "-B", l.b.hook), l.contestant(nameLLVM, "llvm.out")}
	jobs := "--offload-jobs=" + strconv.Itoa(runtime.NumCPU())
	for _, partitions := range []int{max(1, runtime.NumCPU()/2), 8} {
		flag := "-flto-partitions=" + strconv.Itoa(partitions)
		all = append(all, l.contestant(nameLLVM+" with "+jobs+" "+flag, "tuned.out", jobs, flag))
	}
	return all
}

// fasterThanBest asks for factor times the speed of LLVM with whichever flags suit it best.
func fasterThanBest(factor float64) target {
	return func(rs results) verdict {
		best := rs.of(nameLLVM)
		for _, r := range rs {
			if strings.HasPrefix(r.name, nameLLVM+" with ") && r.wall < best.wall {
				best = r
			}
		}
		return fasterThan(best.name, factor)(rs)
	}
}
