package containers

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"fatlink/driver/cli"
	"fatlink/internal/testenv"
)

const (
	hostID = "host-x86_64-unknown-linux-gnu"
	hipID  = "hip-amdgcn-amd-amdhsa--"
)

// lab is a test's current folder, in which fatlink's tools and LLVM's both run.
type lab struct {
	*testing.T
	random    *rand.Rand
	variables map[string]string
	stdin     string
}

func newLab(t *testing.T) *lab {
	t.Chdir(t.TempDir())
	l := &lab{T: t, random: rand.New(rand.NewPCG(1, 2)), variables: map[string]string{"TMPDIR": t.TempDir()}}
	return l
}

type program func(context.Context, *cli.Env, []string) error

func (l *lab) try(tool program, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	env := &cli.Env{Stdin: strings.NewReader(l.stdin), Stdout: &stdout, Stderr: &stderr, Getenv: func(name string) string { return l.variables[name] }}
	err := tool(l.Context(), env, args)
	return stdout.String(), err
}

func (l *lab) ours(tool program, args ...string) string {
	l.Helper()
	stdout, err := l.try(tool, args...)
	if err != nil {
		l.Fatalf("%q: %v", args, err)
	}
	return stdout
}

func (l *lab) refuses(want string, tool program, args ...string) {
	l.Helper()
	if _, err := l.try(tool, args...); err == nil || !strings.Contains(err.Error(), want) {
		l.Errorf("%q: got error %v, want one with %q", args, err, want)
	}
}

func (l *lab) run(tool string, args ...string) string {
	l.Helper()
	return testenv.Run(l, ".", tool, args...)
}

func (l *lab) llvm(args ...string) string {
	l.Helper()
	return l.run("clang-offload-bundler-22", args...)
}

// bothWays calls check with one tool that writes and the other that reads.
func (l *lab) bothWays(check func(write, read func(...string) string)) {
	fatlink := func(args ...string) string { return l.ours(Bundler, args...) }
	check(fatlink, l.llvm)
	check(l.llvm, fatlink)
}

func (l *lab) write(name, contents string) {
	l.Helper()
	if err := os.WriteFile(name, []byte(contents), 0o666); err != nil {
		l.Fatal(err)
	}
}

func (l *lab) read(name string) string {
	l.Helper()
	contents, err := os.ReadFile(name)
	if err != nil {
		l.Fatal(err)
	}
	return string(contents)
}

func (l *lab) equal(what, got, want string) {
	l.Helper()
	if got != want {
		l.Errorf("%s: got %d bytes %.300q, want %d bytes %.300q", what, len(got), got, len(want), want)
	}
}

func (l *lab) holds(name, want string) {
	l.Helper()
	l.equal(name, l.read(name), want)
}

// noise is compressible, and sometimes empty or longer than any buffer.
func (l *lab) noise() string {
	data := make([]byte, pick(l, 0, 1, 7, 300, 5000, 200_000))
	for i := range data {
		data[i] = "\x00\n abc#;/\xff"[l.random.IntN(10)]
	}
	return string(data)
}

func pick[T any](l *lab, choices ...T) T { return choices[l.random.IntN(len(choices))] }

// numbered gives one option for each of n files: -input=in0 -input=in1.
func numbered(prefix string, n int) (args []string) {
	for i := range n {
		args = append(args, fmt.Sprint(prefix, i))
	}
	return args
}

// compile makes an object or bitcode file that defines a function and a variable.
func (l *lab) compile(output, name string, flags ...string) {
	l.Helper()
	l.write("source.c", fmt.Sprintf("int %[1]s_data = 1; int elsewhere(void); int %[1]s(void) { return elsewhere() + %[1]s_data; }", name))
	l.run("clang-22", append(flags, "-c", "source.c", "-o", output)...)
}
