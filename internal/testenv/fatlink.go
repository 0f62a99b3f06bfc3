package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Root returns the top folder of the checkout.
func Root() (string, error) {
	gomod, err := Output(exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(strings.TrimSpace(gomod)), err
}

// Build builds the checkout's static fatlink binary, once for each process, and
// returns its path. With FATLINK_TEST_RACE set, it has the race detector.
func Build() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if os.Getenv("FATLINK_TEST_RACE") != "" {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	// The place depends on the checkout alone, so the tests of all packages share
	// one binary, and go leaves it untouched while it is up to date.
	dir := filepath.Join(Dev(), "build", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root+race))))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	binary := filepath.Join(dir, "fatlink")
	cmd := exec.Command("go", "build", race, "-buildvcs=false", "-o", binary, ".")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), cgo)
	_, err = Output(cmd)
	return binary, err
})

// Fatlink is Build for tests.
func Fatlink(t testing.TB) string {
	t.Helper()
	binary, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Environ returns an environment for running fatlink and the programs that it
// links. It has a cache of its own, and none of the developer's settings.
func Environ(t testing.TB) []string {
	return append(CleanEnviron(), "FATLINK_CACHE="+t.TempDir(), "XDG_CACHE_HOME="+t.TempDir())
}

// CleanEnviron returns this process's environment without what would change a
// link, and with offloading made mandatory.
func CleanEnviron() []string {
	env := []string{"OMP_TARGET_OFFLOAD=mandatory"}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "FATLINK_") && name != "MAKEFLAGS" && name != "OMP_TARGET_OFFLOAD" {
			env = append(env, entry)
		}
	}
	return env
}
