// Package testenv finds what tests and benchmarks run: the compilers, linkers
// and runtimes that scripts/setup installs, and fatlink itself.
//
// A test that lacks a tool is skipped, with the tool's name. When the variable
// CI is set it fails instead, so that a skip cannot hide there.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Dev returns the folder in which scripts/setup unpacks things.
func Dev() string {
	if dir := os.Getenv("FATLINK_DEV"); dir != "" {
		return dir
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "fatlink-dev")
}

// Item is a tool, library or folder that is not on PATH.
type Item struct {
	Name     string // what Find and Tool call it
	Variable string // what script tests call it
	pattern  string // relative to Dev, unless absolute
}

// Items lists everything that Find knows besides the programs on PATH.
func Items() []Item {
	return []Item{
		{"cuda", "CUDA", "cuda"}, // for --cuda-path: bin, include, lib64, nvvm
		{"rocm", "ROCM_BITCODE", "rocm/lib/amdgcn/bitcode"},
		{"openmp-14", "OPENMP14", "openmp-14/usr/lib/llvm-14/lib"},
		{"openmp-19", "OPENMP19", "openmp-19/usr/lib/llvm-19/lib"},
		{"openmp-22", "OPENMP22", "/usr/lib/llvm-22/lib"},
		{"clang-23", "CLANG23", "clang-23/bin/clang-23"},
		{"mold-2", "MOLD2", "mold-2/bin/ld.mold"},
		{"binutils-2.46", "BINUTILS246", "binutils-2.46/x86_64-conda-linux-gnu/bin"}, // ld, readelf and the rest
		{"rocrand", "ROCRAND", "/usr/lib/x86_64-linux-gnu/librocrand.so.1.*"},
		{"rocsparse", "ROCSPARSE", "rocsparse/usr/lib/x86_64-linux-gnu/librocsparse.so.0.*"},
	}
}

// Find returns the path of one of the Items, or of a program on PATH.
func Find(name string) (string, error) {
	for _, item := range Items() {
		if item.Name == name {
			return item.find()
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", missing(name)
	}
	return path, nil
}

func (item Item) find() (string, error) {
	pattern := item.pattern
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(Dev(), pattern)
	}
	matches, _ := filepath.Glob(pattern)
	if len(matches) == 0 {
		return "", missing(item.Name)
	}
	return matches[0], nil
}

func missing(name string) error {
	return fmt.Errorf("%s is not installed; see scripts/setup", name)
}

// Tool is Find for tests.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := Find(name)
	require(t, err)
	return path
}

// require ends a test for which something is missing.
func require(t testing.TB, missing error) {
	t.Helper()
	switch {
	case missing == nil:
	case os.Getenv("CI") != "":
		t.Fatal(missing)
	default:
		t.Skip(missing)
	}
}

// Run runs a tool in dir and returns its standard output. A failure ends the
// test. The tool is a name for Tool, or a path.
func Run(t testing.TB, dir, tool string, args ...string) string {
	t.Helper()
	if filepath.Base(tool) == tool {
		tool = Tool(t, tool)
	}
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	out, err := Output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return out
}
