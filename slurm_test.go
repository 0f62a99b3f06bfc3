//go:build linux

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fatlink/internal/testenv"
)

// The example's device code is generated on the cluster. The program runs, and
// has the same bytes as one that was linked here.
func TestSlurmLinksTheExample(t *testing.T) {
	if os.Getenv("FATLINK_TEST_SLURM") == "" {
		t.Skip("needs the cluster that scripts/slurm starts: run task test:slurm")
	}
	llvm, dir := testenv.Toolchain(t, 22), t.TempDir()
	run := func(settings []string, line ...string) string {
		t.Helper()
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir, cmd.Env = dir, append(testenv.Environ(t), settings...)
		output, err := testenv.Output(cmd)
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	example, err := filepath.Abs("testdata/example")
	if err != nil {
		t.Fatal(err)
	}
	clang := slices.Concat([]string{llvm.CC, "-foffload-lto"}, llvm.OffloadFlags())
	for _, name := range []string{"main.c", "axpy.c", "dot.c"} {
		run(nil, slices.Concat(clang, []string{"-c", filepath.Join(example, name)})...)
	}
	link := slices.Concat([]string{testenv.Fatlink(t)}, clang, []string{"-fuse-ld=lld", "main.o", "axpy.o", "dot.o", "-o"})
	run([]string{"FATLINK_CACHE=off"}, append(link, "local")...)
	run([]string{"FATLINK_JOBS=64", "FATLINK_DISPATCH=srun -n1 --job-name=example"}, append(link, "remote")...)

	if jobs := run(nil, "squeue", "--noheader", "--states=all", "--name=example"); jobs == "" {
		t.Error("the cluster ran no job")
	}
	if output := run(nil, "./remote"); !strings.Contains(output, "dot = 501500, computed on the device") {
		t.Errorf("the program printed %q", output)
	}
	local, _ := os.ReadFile(filepath.Join(dir, "local"))
	remote, _ := os.ReadFile(filepath.Join(dir, "remote"))
	if !bytes.Equal(local, remote) {
		t.Error("the two programs differ")
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "fatlink-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
