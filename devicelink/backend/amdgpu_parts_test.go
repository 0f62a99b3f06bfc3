package backend_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/devicelink/gputest"
	"fatlink/internal/facts"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// TestPartsEqualWholeProgram links each case of testdata/parts in parts, and
// compares the image with that of whole-program LTO. In a case's first lines,
// "expect:" gives text of the explanation (after "!", text that it lacks), and
// "flags:" more options for the compiler, and "link:" the link's level if not -O2.
func TestPartsEqualWholeProgram(t *testing.T) {
	cases, err := filepath.Glob("testdata/parts/*.txtar")
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	store := facts.Store{Dir: t.TempDir()}
	for _, path := range cases {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		versions := []int{22}
		if slices.Contains([]string{"library_structures", "library_with_kernels", "library_indexes", "separable", "unoptimised", "unoptimised_link"}, name) {
			versions = append(versions, 19)
		}
		for _, version := range versions {
			t.Run(fmt.Sprintf("%s/%d", name, version), func(t *testing.T) {
				t.Parallel()
				archive, err := txtar.ParseFile(path)
				if err != nil {
					t.Fatal(err)
				}
				testPartsCase(t, archive, testenv.Toolchain(t, version).CC, store)
			})
		}
	}
}

func testPartsCase(t *testing.T, archive *txtar.Archive, clang string, store facts.Store) {
	dir := t.TempDir()
	modules := compilePartsCase(t, archive, clang, dir)
	level := append(directives(archive, "link"), "-O2")[0]
	image, explanation := linkInParts(t, clang, level, store, 1, modules)
	t.Logf("the explanation:\n%s", explanation)
	for _, expect := range directives(archive, "expect") {
		if text, absent := strings.CutPrefix(expect, "!"); strings.Contains(explanation, text) == absent {
			t.Errorf("want %q in the explanation", expect)
		}
	}
	if strings.Contains(explanation, "after all") {
		t.Error("lld rejected the parts")
	}
	if strings.Contains(explanation, "shared a run") {
		alone, _ := linkInParts(t, clang, level, store, len(modules), modules)
		testenv.Run(t, dir, "cmp", image, alone)
	}

	whole := filepath.Join(dir, "whole")
	testenv.Run(t, dir, clang, append([]string{"--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-flto", "-nogpulib", level, "-o", whole}, modules...)...)
	want, got := gputest.ReadBare(t, whole), gputest.ReadBare(t, image)
	// The whole link numbers local functions whose names clash, and parts may keep an unused copy.
	for name := range want.Functions {
		if stem, _, numbered := strings.Cut(name, "."); numbered {
			delete(want.Functions, name)
			delete(want.Functions, stem)
		}
	}
	maps.DeleteFunc(got.Functions, func(name, _ string) bool { return want.Functions[name] == "" && !strings.HasPrefix(name, "fatlink.") })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the code differs (-whole +parts):\n%s", diff)
	}
	if diff := cmp.Diff(dynamicSymbols(t, whole), dynamicSymbols(t, image)); diff != "" {
		t.Errorf("dynamic symbols differ (-whole +parts):\n%s", diff)
	}
}

func directives(archive *txtar.Archive, name string) []string {
	var values []string
	for line := range strings.Lines(string(archive.Comment)) {
		if value, ok := strings.CutPrefix(line, name+": "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// compilePartsCase returns the paths of the case's modules.
func compilePartsCase(t *testing.T, archive *txtar.Archive, clang, dir string) []string {
	prelude, err := filepath.Abs("testdata/parts/prelude.h")
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"-O2", "-fgpu-rdc", "--offload-arch=gfx90a", "--offload-device-only", "-nogpuinc", "-include", prelude, "-c"}
	if flags := directives(archive, "flags"); slices.Contains(flags, "ROCM") {
		args = append(args, "--rocm-device-lib-path="+testenv.Tool(t, "rocm"))
	} else {
		args = append(append(args, "-nogpulib"), flags...)
	}
	var modules []string
	for _, file := range archive.Files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o666); err != nil {
			t.Fatal(err)
		}
		stem, language, _ := strings.Cut(file.Name, ".")
		module, args := filepath.Join(dir, stem+".o"), args
		if language == "c" { // for what HIP does not allow
			args = []string{"--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2", "-flto", "-fvisibility=protected", "-c"}
		}
		testenv.Run(t, dir, clang, slices.Concat(args, []string{file.Name, "-o", module})...)
		modules = append(modules, module)
	}
	return modules
}

func linkInParts(t *testing.T, clang, level string, store facts.Store, jobs int, modules []string) (image, explanation string) {
	dir := t.TempDir()
	target := bundler.NewTarget("amdgcn-amd-amdhsa", "gfx90a")
	job := &backend.Job{Kind: bundler.HIP, Target: target, Dir: dir, Options: &backend.Options{
		Clang:        func() (*toolchain.Clang, error) { return toolchain.Open(t.Context(), clang, store) },
		CompilerArgs: []backend.Arg{{Value: level}},
	}}
	for _, path := range modules {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		contents := span.FromBytes(strings.TrimSuffix(filepath.Base(path), ".o"), data)
		job.Inputs = append(job.Inputs, backend.Input{Path: path, Image: bundler.Image{Target: target, Format: bundler.Bitcode, Data: contents}})
	}
	linked, err := backend.Plan(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	runner := plans.Runner{Jobs: jobs, Explain: true, Stderr: &stderr, TempDir: dir}
	if _, err := runner.Run(t.Context(), linked.Actions...); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return linked.Path, stderr.String()
}

func dynamicSymbols(t *testing.T, path string) []string {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, s := range symbols {
		lines = append(lines, fmt.Sprint(s.Name, s.Info, s.Other, s.Size, s.Section == elf.SHN_UNDEF))
	}
	slices.Sort(lines)
	return lines
}
