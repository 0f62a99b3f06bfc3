package parts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"fatlink/internal/bitcode"
	"fatlink/internal/facts"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// That the parts make the same program is tested where they are linked, in package backend.

// assemble makes modules named a, b and so on.
func assemble(t *testing.T, texts ...string) []span.Span {
	t.Helper()
	dir := t.TempDir()
	var modules []span.Span
	for i, text := range texts {
		if err := os.WriteFile(filepath.Join(dir, "m.ll"), []byte("target triple = \"amdgcn-amd-amdhsa\"\n"+text), 0o666); err != nil {
			t.Fatal(err)
		}
		modules = append(modules, span.FromBytes(string(rune('a'+i)), []byte(testenv.Run(t, dir, "llvm-as-22", "m.ll", "-o", "-"))))
	}
	return modules
}

func kernel(name, body string) string {
	return fmt.Sprintf("define protected amdgpu_kernel void @%s(ptr %%p) {\n%s\nret void\n}\n", name, body)
}

func TestExplanations(t *testing.T) {
	const (
		callF    = "call void @f()"
		declareF = "declare hidden void @f()\n"
		defineF  = "define hidden void @f() {\nret void\n}\n"
		flag     = "!llvm.module.flags = !{!0}\n!0 = !{i32 %s}\n"
	)
	a, b := kernel("a", callF), kernel("b", callF)
	for _, test := range []struct {
		want    string
		modules []string
	}{
		{"linked whole: a uses f, which no input defines", []string{declareF + a, kernel("b", "")}},
		{"linked whole: a and b both define f", []string{defineF + a, defineF + b}},
		{"linked whole: a and b disagree on the type of f", []string{declareF + a, "define hidden void @f(i32) {\nret void\n}"}},
		{"linked whole: b and a disagree on exporting f", []string{declareF + a, "define void @f() {\nret void\n}"}},
		{"linked whole: a and b differ in their module flags", []string{fmt.Sprintf(flag, `7, !"PIC Level", i32 1`), fmt.Sprintf(flag, `7, !"PIC Level", i32 2`)}},
		{"2 independent parts", []string{kernel("a", "") + fmt.Sprintf(flag, `2, !"Debug Info Version", i32 3`), kernel("b", "")}},
		{"linked whole: b adds to the image's one table of printf formats", []string{"", "!llvm.printf.fmts = !{!0}\n!0 = !{!\"1:0:x\"}"}},
		{"linked whole: a defines c as a common symbol", []string{"@c = common addrspace(1) global i32 0", ""}},
		{"linked whole: a has an instruction of kind 31", []string{kernel("a", "indirectbr ptr %p, [label %next]\nnext:"), ""}},
		{"both use f, which the image exports or must keep", []string{"define void @f() {\nret void\n}\n" + a, "declare void @f()\n" + b}},
		{"b joins a: it needs code that cannot be linked without mark", []string{
			defineF + "@mark = internal addrspace(1) global i8 1\n" +
				`@llvm.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @mark to ptr)], section "llvm.metadata"`,
			declareF + b,
		}},
		{"b joins a: f makes indirect or mutually recursive calls", []string{
			"define hidden void @f() {\ncall void @g()\nret void\n}\ndefine hidden void @g() {\ncall void @f()\nret void\n}\n" + a,
			"define internal void @f() noinline {\nret void\n}\n" + b,
		}},
		{"both call helper, which no stand-in can call, and one does so through b", []string{
			"declare hidden void @f()\n" + a,
			"define internal void @helper() noinline {\nret void\n}\ndefine hidden void @f() {\ncall void @helper()\nret void\n}\n" +
				kernel("b", "call void @helper()"),
		}},
	} {
		plan, _ := Split(t.Context(), assemble(t, test.modules...), Options{LLVM: 22, Level: 2}) // too small for a trial
		if notes := strings.Join(plan.Notes, "\n"); !strings.Contains(notes, test.want) {
			t.Errorf("want %q in:\n%s", test.want, notes)
		}
	}
}

func TestMemoFollowsTheInputsAndTheSetting(t *testing.T) {
	long := strings.Repeat("store volatile i32 0, ptr %p\n", startWork)
	modules, edited := assemble(t, kernel("a", long), kernel("b", long)), assemble(t, kernel("a", long), kernel("c", long))
	store := facts.Store{Dir: t.TempDir()}
	memo := func(modules []span.Span, setting string) *Memo {
		memo, err := NewMemo(store, "link", modules, setting)
		if err != nil {
			t.Fatal(err)
		}
		return memo
	}
	plan, _ := Split(t.Context(), modules, Options{})
	memo(modules, "-O2").Keep(plan)
	if diff := cmp.Diff(plan, memo(modules, "-O2").Recall(), cmpopts.IgnoreUnexported(Batch{})); diff != "" || len(plan.Batches) != 2 {
		t.Errorf("%d batches, want 2\n%s", len(plan.Batches), diff)
	}
	if memo(edited, "-O2").Recall() != nil || memo(modules, "-O3").Recall() != nil {
		t.Error("a plan was recalled for another link")
	}
}

// rehearse answers each trial with a summary in which kernel a differs whenever the
// culprit has a stand-in. It returns the plan's notes and the trials' purposes.
func rehearse(t *testing.T, modules []span.Span, culprit string) (notes string, purposes []string) {
	plan, trial := Split(t.Context(), modules, Options{LLVM: 22, Level: 2})
	for trial != nil {
		summary := Summary{quote("a"): {Digest: 1}}
		if strings.Contains(trial.Callers, "@"+quote(culprit)) {
			summary[quote("a")] = summarised{Digest: 2}
		}
		purposes = append(purposes, trial.Purpose)
		plan, trial = trial.Next(summary)
	}
	return strings.Join(plan.Notes, "\n"), purposes
}

func TestOnlyTheUsersOfAFailedStandInAreJoined(t *testing.T) {
	long := strings.Repeat("store volatile i32 0, ptr %p\n", 2*startWork)
	const declare, both = "declare hidden void @common()\ndeclare hidden void @rare()\n", "call void @common()\ncall void @rare()"
	modules := assemble(t,
		declare+kernel("a", long+both), declare+kernel("b", long+both), declare+kernel("c", long+"call void @common()"),
		"define hidden void @common() noinline {\nret void\n}\ndefine hidden void @rare() {\nret void\n}\n")
	for _, test := range []struct {
		culprit string
		notes   string
		trials  int
	}{
		{"none", "3 independent parts in 3 batches", 3},
		{"rare", "2 independent parts in 2 batches\nb joins a: both call rare, and LLVM fits their code to all of its calls", 4},
		{"common", "linked whole: 1 independent part in 1 batch", 4},
	} {
		if notes, purposes := rehearse(t, modules, test.culprit); !strings.HasPrefix(notes, test.notes) || len(purposes) != test.trials {
			t.Errorf("with %s at fault, the trials %q gave:\n%s", test.culprit, purposes, notes)
		}
	}
}

// batchesOf batches parts that are one kernel each, of the given sizes.
func batchesOf(sizes []int) []string {
	var parts []*part
	for i, size := range sizes {
		m := &module{index: i}
		g := &global{module: m, Global: &bitcode.Global{Name: fmt.Sprint("kernel", i), Kernel: true, Definition: &bitcode.Definition{Instructions: size}}}
		g.size = size
		parts = append(parts, &part{own: []*module{m}, reached: []*global{g}})
	}
	var batches []string
	for _, b := range batch(parts, nil) {
		batches = append(batches, fmt.Sprint(b.Own))
	}
	return batches
}

func TestAnEditMovesOneBoundaryAtMost(t *testing.T) {
	size := rapid.IntRange(1, 2*startWork)
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(size, 1, 200).Draw(t, "sizes")
		before := batchesOf(sizes)
		sizes[rapid.IntRange(0, len(sizes)-1).Draw(t, "edited")] = size.Draw(t, "size")
		changed := slices.DeleteFunc(batchesOf(sizes), func(b string) bool { return slices.Contains(before, b) })
		if len(changed) > 2 {
			t.Fatalf("new batches: %v", changed)
		}
	})
}

func TestTinyPartsShareProcesses(t *testing.T) {
	if n := len(batchesOf(slices.Repeat([]int{10}, 1000))); n < 20 || n > 80 {
		t.Errorf("1000 tiny parts make %d batches", n)
	}
}

func FuzzSplit(f *testing.F) {
	seed, err := os.ReadFile("../../internal/bitcode/testdata/device.bc")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed, seed)
	f.Add(seed, []byte{})
	f.Fuzz(func(t *testing.T, a, b []byte) {
		for _, modules := range [][]span.Span{{span.FromBytes("a", a)}, {span.FromBytes("a", a), span.FromBytes("b", b)}} {
			plan, trial := Split(t.Context(), modules, Options{LLVM: 22, Level: 2})
			for summary, _ := Summarise(modules[0]); trial != nil; {
				plan, trial = trial.Next(summary)
			}
			if len(plan.Notes) == 0 || len(plan.Batches) == 1 {
				t.Errorf("%+v", plan)
			}
		}
	})
}
