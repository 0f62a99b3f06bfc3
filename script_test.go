//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"fatlink/internal/testenv"
)

var (
	update   = flag.Bool("update", false, "rewrite the files that scripts compare with cmp")
	withLLVM = flag.Bool("llvm", false, "leave $HOOK empty, to see what LLVM's own tools make of a script")
)

// commands are what scripts may use beside testscript's own. Each file that
// defines some adds them in its init function.
var commands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"need":  need,
	"llvm":  selectLLVM,
	"exits": exits,
}

// TestScript runs testdata/script/AREA/NAME.txtar as the subtest AREA/NAME.
// The README in testdata/script describes what a script can use.
func TestScript(t *testing.T) {
	s := newSuite(t)
	areas, err := os.ReadDir("testdata/script")
	if err != nil {
		t.Fatal(err)
	}
	for _, area := range areas {
		if area.IsDir() {
			t.Run(area.Name(), func(t *testing.T) { s.runArea(t, filepath.Join("testdata/script", area.Name())) })
		}
	}
}

// suite is what all the scripts of one run share.
type suite struct {
	variables []string
	objects   *objectCache
}

func newSuite(t *testing.T) *suite {
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	hook, path := t.TempDir(), os.Getenv("PATH")
	if !*withLLVM {
		fatlink := testenv.Fatlink(t)
		testenv.Run(t, root, fatlink, "hook", hook)
		path = filepath.Dir(fatlink) + ":" + path
	}
	variables := []string{
		"PATH=" + path,
		"HOOK=" + hook,
		"TESTDATA=" + filepath.Join(root, "testdata"),
		"XDG_CACHE_HOME=" + t.TempDir(),
		"OMP_TARGET_OFFLOAD=mandatory",
	}
	for _, item := range testenv.Items() {
		if path, err := testenv.Find(item.Name); err == nil {
			variables = append(variables, item.Variable+"="+path)
		}
	}
	return &suite{variables: variables, objects: &objectCache{dir: t.TempDir()}}
}

// runArea runs the scripts in dir: once, or once for each line of the file
// "variants", which has the form NAME VARIABLE=VALUE...
func (s *suite) runArea(t *testing.T, dir string) {
	t.Parallel()
	variants, err := os.ReadFile(filepath.Join(dir, "variants"))
	if errors.Is(err, fs.ErrNotExist) {
		s.runScripts(t, dir, nil)
		return
	} else if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(variants)) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			t.Run(fields[0], func(t *testing.T) { s.runScripts(t, dir, fields[1:]) })
		}
	}
}

func (s *suite) runScripts(t *testing.T, dir string, variant []string) {
	testscript.Run(t, testscript.Params{
		Dir:                dir,
		Cmds:               commands,
		UpdateScripts:      *update,
		RequireUniqueNames: true,
		Setup:              func(env *testscript.Env) error { return s.setUp(env, variant) },
	})
}

// The keys of a script's values.
type (
	testKey    struct{}
	objectsKey struct{}
)

func (s *suite) setUp(env *testscript.Env, variant []string) error {
	t := env.T().(testing.TB)
	env.Values[testKey{}] = t
	env.Values[objectsKey{}] = s.objects
	env.Vars = append(env.Vars, s.variables...)
	env.Vars = append(env.Vars, "LLVM=22", "FATLINK_CACHE="+filepath.Join(env.WorkDir, ".cache"))
	env.Vars = append(env.Vars, variant...)

	temp := env.Getenv("TMPDIR")
	env.Defer(func() {
		if left, _ := filepath.Glob(filepath.Join(temp, "*")); len(left) > 0 {
			t.Errorf("left in TMPDIR: %q", left)
		}
	})
	return setLLVM(t, env.Getenv("LLVM"), env.Setenv)
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

// need NAME... ends a script whose tools are missing, as testenv.Tool does.
func need(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "need NAME...")
	for _, name := range args {
		testenv.Tool(testOf(ts), name)
	}
}

// llvm VERSION selects the toolchain for the rest of the script.
func selectLLVM(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "llvm VERSION")
	ts.Check(setLLVM(testOf(ts), args[0], ts.Setenv))
}

func setLLVM(t testing.TB, version string, setenv func(name, value string)) error {
	number, err := strconv.Atoi(version)
	if err != nil {
		return fmt.Errorf("LLVM version: %w", err)
	}
	llvm := testenv.Toolchain(t, number)
	setenv("LLVM", version)
	setenv("CC", llvm.CC)
	setenv("CXX", llvm.CXX)
	setenv("AR", llvm.AR)
	setenv("OFFLOAD", strings.Join(llvm.OffloadFlags(), " "))
	setenv("LD_LIBRARY_PATH", llvm.Runtime)
	if llvm.RuntimeFlags == nil {
		setenv("LD_LIBRARY_PATH", "") // the installed runtime must be found without help
	}
	return nil
}

// exits STATUS PROGRAM ARGS... is exec, with one exit status expected.
func exits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 1, "exits STATUS PROGRAM ARGS...")
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func usage(ts *testscript.TestScript, ok bool, synopsis string) {
	if !ok {
		ts.Fatalf("usage: %s", synopsis)
	}
}

// run is testscript's exec, for use in commands: with neg, the program must fail.
func run(ts *testscript.TestScript, neg bool, program string, args ...string) {
	err := ts.Exec(program, args...)
	_, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case neg && err == nil:
		ts.Fatalf("%s succeeded, but should have failed", program)
	case err != nil && (!neg || !failed):
		ts.Fatalf("%s %q: %v", program, args, err)
	}
}
