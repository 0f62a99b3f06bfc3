// Package toolchain asks an installed clang about itself, and remembers the answers.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/facts"
)

// ErrNotClang is the cause when Open is given some other program.
var ErrNotClang = errors.New("is not clang")

// Clang is one installed clang.
type Clang struct {
	Path    string // with symbolic links resolved
	Major   int
	Version string // such as 22.1.8
	Dir     string // where its own tools are; not Path's folder if Path is a script

	facts facts.Store
}

// Open identifies the clang at path, or of that name on PATH.
func Open(ctx context.Context, path string, store facts.Store) (*Clang, error) {
	found, err := FindCompiler(path)
	if err != nil {
		return nil, err
	}
	resolved, err := realPath(found)
	if err != nil {
		return nil, diag.File(path, "run", err)
	}
	key := []string{resolved, facts.Stamp(resolved)}
	probe := func() ([]byte, error) { return exec.CommandContext(ctx, resolved, "--version").Output() }
	if !isClangName(filepath.Base(resolved)) {
		store = facts.Store{} // a script or wrapper may run another clang each time
	}
	banner, err := store.Remember("clang-version", key, probe)
	if err != nil {
		return nil, diag.File(path, "ask for its version", err)
	}
	clang := &Clang{Path: resolved, Dir: filepath.Dir(resolved), facts: store}
	if clang.Version, clang.Major = ParseVersion(string(banner)); clang.Major == 0 {
		return nil, &diag.Error{Input: path, Cause: ErrNotClang}
	}
	if dir := field(string(banner), "InstalledDir: "); dir != "" {
		clang.Dir = dir
	}
	return clang, nil
}

// ParseVersion finds clang's version in what --version prints, or in an
// object's .comment section. The major number is 0 if there is none.
func ParseVersion(text string) (version string, major int) {
	_, version, _ = strings.Cut(text, "clang version ")
	if end := strings.IndexFunc(version, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }); end >= 0 {
		version = version[:end]
	}
	first, _, _ := strings.Cut(version, ".")
	major, _ = strconv.Atoi(first)
	return version, major
}

// field returns the rest of the line that starts with label.
func field(text, label string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, label); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Program finds one of this clang's companions, such as ld.lld or llvm-ar.
// It is never fatlink itself.
func (c *Clang) Program(name string) (string, error) {
	for _, candidate := range []string{filepath.Join(c.Dir, name), fmt.Sprintf("%s-%d", name, c.Major), name} {
		if path, ok := Find(candidate); ok {
			return path, nil
		}
	}
	return "", diag.Errorf(name, "is neither in %s nor on PATH", c.Dir).
		WithFix("install the %s of LLVM %d", name, c.Major)
}

// The last major versions whose driver, by default, links offload code itself
// and never calls clang-linker-wrapper.
const (
	LastWithOwnOpenMPLink = 14
	LastWithOwnHIPLink    = 22
)
