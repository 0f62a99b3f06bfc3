//go:build linux

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"fatlink/internal/testenv"
)

// project is a HIP library of three members that call a fourth, and a fifth that nothing uses.
type project struct {
	t        *testing.T
	dir      string
	clang    string
	env      []string
	flags    []string
	versions map[string]int
}

// A kernel is long enough to be a batch by itself.
const projectKernel = `#define TIMES4(s) s s s s
#define TIMES320(s) TIMES4(TIMES4(TIMES4(s s s s s)))
__device__ float shared(float, float);
__global__ void kernel_%[1]s(float *p) { TIMES320(__builtin_amdgcn_s_sleep(1);) p[%[2]d] = shared(p[1], %[3]d); }
extern "C" void *use_%[1]s() { return (void *)kernel_%[1]s; }
`

func newProject(t *testing.T) *project {
	p := &project{t: t, dir: t.TempDir(), clang: testenv.Tool(t, "clang-22"), versions: map[string]int{}}
	p.env = append(testenv.Environ(t), "COMPILER_PATH="+filepath.Join(p.dir, "tools"))
	testenv.Run(t, p.dir, testenv.Fatlink(t), "hook", "hook")
	for _, file := range []string{"a", "b", "c", "shared", "unused", "main", "lld"} {
		p.edit(file)
	}
	return p
}

// edit gives a file contents that it has not had before, and rebuilds it.
func (p *project) edit(file string) {
	p.versions[file]++
	version := p.versions[file]
	switch file {
	case "lld":
		script := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\" --build-id=0x%08x\n", testenv.Tool(p.t, "ld.lld-22"), version)
		p.write("tools/ld.lld", script)
	case "main":
		p.write("main.c", fmt.Sprintf("void use_a(void), use_b(void), use_c(void);\nint run(void) { use_a(), use_b(), use_c(); return %d; }\n", version))
		testenv.Run(p.t, p.dir, p.clang, "-fPIC", "-c", "main.c")
	case "shared":
		p.compile(file, fmt.Sprintf("__device__ __attribute__((noinline)) float shared(float x, float y) { return x * y + %d; }\n", version))
	default:
		p.compile(file, fmt.Sprintf(projectKernel, file, version, file[0]))
	}
}

func (p *project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		p.t.Fatal(err)
	}
	// A shell writes it: a descriptor of ours could leak into another test's child, and keep a script from running.
	testenv.Run(p.t, p.dir, "sh", "-c", `printf %s "$1" >"$2" && chmod +x "$2"`, "sh", text, name)
}

func (p *project) hip(args ...string) []string {
	return append([]string{"-O2", "--offload-arch=gfx90a", "-fgpu-rdc", "--offload-new-driver", "-nogpulib"}, args...)
}

func (p *project) compile(member, source string) {
	prelude, err := filepath.Abs("testdata/gpu/prelude.h")
	if err != nil {
		p.t.Fatal(err)
	}
	p.write(member+".hip", source)
	testenv.Run(p.t, p.dir, p.clang, p.hip("-nogpuinc", "-include", prelude, "-fPIC", "-c", member+".hip")...)
	testenv.Run(p.t, p.dir, "llvm-ar-22", "rcs", "libk.a", member+".o")
}

// link returns the output's bytes, and the explanation.
func (p *project) link(output string, env ...string) ([]byte, string, error) {
	args := p.hip("-B", "hook", "--hip-link", "-no-hip-rt", "-shared")
	cmd := exec.Command(p.clang, slices.Concat(args, p.flags, []string{"main.o", "libk.a", "-o", output})...)
	cmd.Dir, cmd.Env = p.dir, slices.Concat(p.env, env, []string{"FATLINK_EXPLAIN=1"})
	explanation, err := cmd.CombinedOutput()
	if err != nil {
		return nil, "", fmt.Errorf("%w\n%s", err, explanation)
	}
	contents, err := os.ReadFile(filepath.Join(p.dir, output))
	return contents, string(explanation), err
}

func (p *project) mustLink(env ...string) ([]byte, string) {
	p.t.Helper()
	contents, explanation, err := p.link("out.so", env...)
	if err != nil {
		p.t.Fatal(err)
	}
	return contents, explanation
}

func (p *project) toggle(flags ...string) {
	if i := slices.Index(p.flags, flags[len(flags)-1]); i >= 0 {
		p.flags = slices.Delete(p.flags, i+1-len(flags), i+1)
	} else {
		p.flags = append(p.flags, flags...)
	}
}

func TestCachedLinksEqualUncached(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	steps := []struct {
		name     string
		change   func()
		noEffect bool
		reused   int // the least number of parts that the cache must serve
	}{
		{name: "kernel a", change: func() { p.edit("a") }, reused: 2},
		{name: "kernel c", change: func() { p.edit("c") }, reused: 2},
		{name: "shared function", change: func() { p.edit("shared") }},
		{name: "unused member", change: func() { p.edit("unused") }, noEffect: true, reused: 3},
		{name: "host code", change: func() { p.edit("main") }, reused: 3},
		{name: "device linker", change: func() { p.edit("lld") }},
		{name: "device linker's option", change: func() { p.toggle("-Xoffload-linker", "--strip-all") }},
		{name: "code generator's option", change: func() { p.toggle("-Xoffload-linker", "--lto-CGO0") }},
	}
	random := rand.New(rand.NewPCG(7, 7))
	before, _ := p.mustLink()
	for _, i := range slices.Concat(random.Perm(len(steps)), random.Perm(len(steps))[:3]) {
		step := steps[i]
		step.change()
		cached, explanation := p.mustLink(fmt.Sprint("FATLINK_JOBS=", 1+random.IntN(4)))
		uncached, _ := p.mustLink("FATLINK_CACHE=off", fmt.Sprint("FATLINK_JOBS=", 1+random.IntN(4)))
		if !bytes.Equal(cached, uncached) {
			t.Fatalf("after a change to the %s, the cached link differs:\n%s", step.name, explanation)
		}
		if same := bytes.Equal(cached, before); same != step.noEffect {
			t.Errorf("after a change to the %s, the output is the same: %v\n%s", step.name, same, explanation)
		}
		reused := 0
		for _, member := range []string{"a", "b", "c"} {
			reused += strings.Count(explanation, "part libk.a("+member+".o): cached")
		}
		if reused < step.reused {
			t.Errorf("after a change to the %s, %d parts were reused, want %d:\n%s", step.name, reused, step.reused, explanation)
		}
		before = cached
	}
}

func TestSixteenLinksShareOneCache(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	want, _ := p.mustLink("FATLINK_CACHE=off")
	var group errgroup.Group
	for i := range 16 {
		group.Go(func() error {
			got, explanation, err := p.link(fmt.Sprintf("out-%d.so", i))
			if err == nil && !bytes.Equal(got, want) {
				return fmt.Errorf("link %d differs from an uncached one:\n%s", i, explanation)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if got, explanation := p.mustLink(); !bytes.Equal(got, want) || !strings.Contains(explanation, "device link gfx90a: cached") {
		t.Errorf("the cache that they left does not serve the link:\n%s", explanation)
	}
}
