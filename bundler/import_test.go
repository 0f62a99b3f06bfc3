package bundler_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"fatlink/internal/testenv"
)

// The examples must work in another module, which cannot import internal packages.
func TestAnotherModuleCanImportTheLibrary(t *testing.T) {
	root, dir := must(testenv.Root()), t.TempDir()
	_, requirements, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(root, "go.mod")))), "\n")
	for name, contents := range map[string][]byte{
		"go.mod":          []byte("module outsider\n" + requirements + "require fatlink v0.0.0\nreplace fatlink => " + strconv.Quote(root) + "\n"),
		"go.sum":          must(os.ReadFile(filepath.Join(root, "go.sum"))),
		"example_test.go": must(os.ReadFile("example_test.go")),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), contents, 0o666))
	}
	cmd := exec.Command(testenv.Tool(t, "go"), "test", "-v", "-vet=off", "-run", "^Example$")
	cmd.Dir = dir
	if out, err := testenv.Output(cmd); err != nil || !strings.Contains(out, "--- PASS: Example") {
		t.Errorf("%v\n%s", err, out)
	}
}
