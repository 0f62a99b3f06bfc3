//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"fatlink/internal/testenv"
)

// These commands make small OpenMP programs, link them and run them.
func init() {
	maps.Copy(commands, map[string]func(*testscript.TestScript, bool, []string){
		"kernel":  kernel,
		"device":  device,
		"plain":   plain,
		"program": program,
		"cc":      compiler("CC"),
		"cxx":     compiler("CXX"),
		"link":    linker("CC"),
		"linkxx":  linker("CXX"),
		"ar":      archiver,
		"expect":  expect,
	})
}

const deviceSource = `#include <omp.h>
#pragma omp declare target
%s
#pragma omp end declare target
`

const kernelSource = `int %s(int x) {
  int result = -1;
#pragma omp target map(from : result)
  result = omp_is_initial_device() ? -1 : (%s);
  return result;
}
`

const programSource = `int printf(const char *, ...);
%s
int main(void) { printf("%%d\n", %s); }
`

// kernel NAME FUNCTION EXPRESSION [DEVICE_CODE] makes NAME.o, in which
// FUNCTION(x) evaluates EXPRESSION on the device. On the host it gives -1.
func kernel(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 3 || len(args) == 4), "kernel NAME FUNCTION EXPRESSION [DEVICE_CODE]")
	source := fmt.Sprintf(deviceSource, strings.Join(args[3:], "")) + fmt.Sprintf(kernelSource, args[1], args[2])
	compile(ts, args[0], source, words(ts, "OFFLOAD", "CFLAGS"))
}

// device NAME CODE makes NAME.o, with CODE on both the host and the device.
func device(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "device NAME CODE")
	compile(ts, args[0], fmt.Sprintf(deviceSource, args[1]), words(ts, "OFFLOAD", "CFLAGS"))
}

// plain NAME CODE makes NAME.o, with no offloading at all.
func plain(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "plain NAME CODE")
	compile(ts, args[0], args[1]+"\n", append([]string{"-O2"}, words(ts, "CFLAGS")...))
}

// program DECLARATIONS EXPRESSION makes main.o, which prints EXPRESSION.
func program(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "program DECLARATIONS EXPRESSION")
	compile(ts, "main", fmt.Sprintf(programSource, args[0], args[1]), words(ts, "OFFLOAD", "CFLAGS"))
}

// compiler is the command that runs $variable with the offload flags, and without fatlink.
func compiler(variable string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		run(ts, neg, ts.Getenv(variable), append(words(ts, "OFFLOAD", "CFLAGS"), args...)...)
	}
}

// linker is the command that links with $variable and fatlink: through the
// hook, or as $LAUNCHER if that is set.
func linker(variable string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		line := []string{ts.Getenv(variable), "-B", ts.Getenv("HOOK")}
		if launcher := ts.Getenv("LAUNCHER"); launcher != "" {
			line = []string{launcher, ts.Getenv(variable)}
		}
		line = slices.Concat(line, words(ts, "OFFLOAD", "CFLAGS", "LDFLAGS"), args)
		run(ts, neg, line[0], line[1:]...)
	}
}

// ar ARGS... runs $AR.
func archiver(ts *testscript.TestScript, neg bool, args []string) {
	run(ts, neg, ts.Getenv("AR"), args...)
}

// expect OUTPUT [PROGRAM] runs PROGRAM, by default app, which must print OUTPUT.
func expect(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 1 || len(args) == 2), "expect OUTPUT [PROGRAM]")
	name := "app"
	if len(args) == 2 {
		name = args[1]
	}
	run(ts, false, ts.MkAbs(name))
	if got := strings.TrimSpace(ts.ReadFile("stdout")); got != args[0] {
		ts.Fatalf("%s printed %q, want %q", name, got, args[0])
	}
}

// words splits the values of variables at spaces.
func words(ts *testscript.TestScript, variables ...string) []string {
	var all []string
	for _, name := range variables {
		all = append(all, strings.Fields(ts.Getenv(name))...)
	}
	return all
}

// compile writes source to name.c, and its object to name.o.
func compile(ts *testscript.TestScript, name, source string, flags []string) {
	object, err := ts.Value(objectsKey{}).(*objectCache).compile(ts.Getenv("CC"), filepath.Base(name), source, flags)
	ts.Check(err)
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(name)), 0o777))
	ts.Check(os.WriteFile(ts.MkAbs(name+".c"), []byte(source), 0o666))
	ts.Check(os.WriteFile(ts.MkAbs(name+".o"), object, 0o666))
}

// objectCache compiles each distinct source once for all scripts, since an
// offload compile costs more than the link under test.
//
// The sources stay in dir until the run ends. clang names a kernel after its
// source file's inode, so a reused inode could give two kernels one name.
type objectCache struct {
	dir     string
	objects sync.Map // from a compile's description to its func() ([]byte, error)
}

func (c *objectCache) compile(cc, name, source string, flags []string) ([]byte, error) {
	object, _ := c.objects.LoadOrStore(fmt.Sprintf("%q %q %q %q", cc, name, source, flags), sync.OnceValues(func() ([]byte, error) {
		dir, err := os.MkdirTemp(c.dir, "")
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name+".c"), []byte(source), 0o666); err != nil {
			return nil, err
		}
		cmd := exec.Command(cc, slices.Concat(flags, []string{"-c", "./" + name + ".c", "-o", "out.o"})...)
		cmd.Dir = dir
		if _, err := testenv.Output(cmd); err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.Join(dir, "out.o"))
	}))
	return object.(func() ([]byte, error))()
}
