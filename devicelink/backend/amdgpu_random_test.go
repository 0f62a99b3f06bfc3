package backend_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"fatlink/internal/facts"
	"fatlink/internal/testenv"
)

var (
	firstProgram = flag.Int("first-program", 0, "the seed of the first random program")
	programs     = flag.Int("programs", 8, "how many random programs to link")
	programClang = flag.Int("program-clang", 22, "the version of clang for them")
)

// TestRandomProgramsEqualWholeProgram does for random programs around one device
// library what TestPartsEqualWholeProgram does for the written cases.
func TestRandomProgramsEqualWholeProgram(t *testing.T) {
	store := facts.Store{Dir: t.TempDir()}
	for seed := *firstProgram; seed < *firstProgram+*programs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			program := randomProgram(seed)
			if *programClang < 20 { // whose own link crashes on an unused function
				program = strings.Replace(program, "link: -O0", "link: -O2", 1)
			}
			t.Logf("the program:\n%s", program)
			testPartsCase(t, txtar.Parse([]byte(program)), testenv.Toolchain(t, *programClang).CC, store)
		})
	}
}

// A writer makes up a program. Its choices cover what LTO carries from callers to
// a callee: constants, ranges, kinds of memory, dead calls and the count of calls.
type writer struct {
	*rand.Rand
	plainness int      // how many times likelier the first alternative is than another
	lengths   []int    // of runs of arithmetic
	keywords  []string // before a function
}

const randomPrelude = `#define STEPS10 TIMES4(x = x * x + 3; x = x * x - 5;) x = x * x + 1; x = x * x + 2;
#define STEPS100 TIMES4(STEPS10 STEPS10) STEPS10 STEPS10
__device__ int four();
__device__ bool never();
__device__ int low(int);
__device__ float twice(float);
__device__ void reset(int *);
struct pair { float x; int n; };
`

const randomHelpers = `__device__ int four() { return 4; }
__device__ bool never() { return false; }
__device__ int low(int n) { return n & 15; }
__device__ float twice(float x) { return x * 2; }
__device__ void reset(int *n) { *n = 0; }
`

func randomProgram(seed int) string {
	w := writer{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	w.plainness = []int{1, 4, 16, 64}[w.IntN(4)]
	w.lengths, w.keywords = []int{0, 0, 10, 30, 100, 200, 300, 400, 600}, []string{"", "__noinline__ "}
	if allInlined := w.IntN(4) == 0; allInlined {
		w.lengths, w.keywords = w.lengths[:4], w.keywords[:1]
	}
	header, library := randomPrelude, randomHelpers
	var inLibrary, inHeader []int // the functions that each can call
	for f, functions := 0, 1+w.IntN(4); f < functions; f++ {
		signature := fmt.Sprintf("%s f%d(float x, int n, float *p, const pair &r)", w.any("float", "float", "int"), f)
		define := func(callees []int) string {
			return fmt.Sprintf("__device__ %s%s { %s }\n", w.any(w.keywords...), signature, w.body(callees))
		}
		switch kind := w.IntN(8); {
		case kind < 2:
			header, inHeader = header+"inline "+define(inHeader), append(inHeader, f)
		case kind < 4 && f < functions-1:
			library += "static " + define(inLibrary)
		default:
			header, library, inHeader = header+"__device__ "+signature+";\n", library+define(inLibrary), append(inHeader, f)
		}
		inLibrary = append(inLibrary, f)
	}
	program := "flags: " + w.mostly("-O2", "-O3", "-O1", "-O0", "-Os", "-ffast-math") + "\n"
	program += "link: " + w.mostly(w.any("-O2", "-O3"), "-O1", "-O0") + "\n"
	for _, name := range []string{"a", "b", "c", "d"}[:2+w.IntN(3)] {
		program += "-- " + name + ".hip --\n" + header + w.kernel(name, inHeader)
	}
	if w.IntN(5) == 0 {
		library += w.kernel("lib", inLibrary)
	}
	return program + "-- lib.hip --\n" + header + library
}

func (w writer) kernel(name string, callees []int) string {
	var calls string
	for range 1 + w.IntN(3) {
		calls += w.call(callees, "t", "t + (i & 1)", "s", "s + i")
	}
	bounds := w.mostly("", "__attribute__((amdgpu_flat_work_group_size(1, 256)))")
	// The padding outweighs the library, so that the kernel gets a batch of its own.
	return fmt.Sprintf("KERNEL_WITH(%s, %s, TIMES4(TIMES320(__builtin_amdgcn_s_sleep(2);))\n  float x = p[i]; float t[8] = {x, 1, 2, 3};\n"+
		"  __shared__ float s[64]; s[i] = x; pair r = {x, n};\n  %sp[i] = x)\n", bounds, name, calls)
}

func (w writer) any(choices ...string) string { return choices[w.IntN(len(choices))] }

// mostly favours the first choice, so that many programs are plain enough to be split.
func (w writer) mostly(choices ...string) string {
	return choices[max(0, w.IntN(len(choices)+w.plainness*len(choices)/4)-w.plainness*len(choices)/4)]
}

// steps returns arithmetic of a length on either side of the inliner's thresholds.
func (w writer) steps() string {
	n := w.lengths[w.IntN(len(w.lengths))]
	return strings.Repeat("STEPS100 ", n/100) + strings.Repeat("STEPS10 ", n%100/10)
}

func (w writer) body(callees []int) string {
	body := "int i = n >> 2; " + w.steps()
	for range w.IntN(4) {
		body += w.any(
			"if (n) { p[1] = x; "+w.steps()+"}", "if (n > 100) { "+w.steps()+"}", "if (!p) return 0;",
			"x += p[n & 3];", "x += p[n];", "x += *p;", "p[n + 1] = x;", "x += n / 3;", "x += (unsigned)n + 1 > 7;",
			"for (int k = 0; k < n; k++) x = x * x + k;", "if (x > 1) p[2] = 1;", "x += __builtin_amdgcn_workgroup_size_x();",
			"x += r.x;", "x += r.n / 3;", "if (n > 2) x *= r.x;",
			"if (n == 0) { STEPS100 } else if (n == 1) { p[3] = x; STEPS100 } else if (n == 7) { p[4] = x; STEPS100 }",
		) + " "
	}
	for len(callees) > 0 && w.IntN(2) == 0 {
		body += w.call(callees)
	}
	return body + "return " + w.mostly("x", "1", "n", "n & 3") + ";"
}

// call returns a statement that calls one of the functions. The caller may have further pointers to offer.
func (w writer) call(callees []int, pointers ...string) string {
	float := w.mostly("x", "p[i]", "2.0f", "3.0f", "twice(x)", "twice(1)", "n", "four()")
	integer := w.mostly(w.any("n", "n", "i", "i + n * 64", "i + 64 * __builtin_amdgcn_workgroup_id_x()", "(int)p[3]"),
		"0", "1", "7", "300", "n & 7", "n + 1", "n * 2", "n / 5", "four()", "low(n)", "n > 2", "j", "m", "n > 0 ? n : 0", "n ? 3 : 5", "(int)x")
	pointer := w.mostly(append([]string{w.any("p", "p + i"), "p + 1", "*(float **)p", "n > 5 ? p : nullptr", "n ? p : p + 4"}, pointers...)...)
	reference := w.mostly(w.any("r", "*(pair *)p"), "pair{x, i}", "pair{1, 2}", "pair{x, 3}")
	statement := w.mostly("x += ", "x = ", "p[5] = ", "") + fmt.Sprintf("f%d(%s, %s, %s, %s);",
		callees[w.IntN(len(callees))], float, integer, pointer, reference)
	guard := w.mostly(w.any("", "if (i < n)"), "if (n > 3)", "if (n == 2)", "if (n < 0)", "if (i < 32)", "if (p)", "if (x == 2)",
		"if (never())", "if (four() == 4)", "if (low(n) > 20)", "if (m)", "if (__builtin_expect(n == 9, 0))",
		"for (j = 0; j < n; j++)", "for (j = 0; j < 2; j++)", "for (j = 0; j < four(); j++)", "__builtin_assume(n > 0);")
	if guard == "if (m)" || integer == "m" {
		guard = "int m = n; reset(&m); " + guard
	}
	return "{ int j = i; " + guard + " " + statement + " }\n  "
}
