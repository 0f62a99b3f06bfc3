//go:build linux

package register_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"fatlink/bundler"
	"fatlink/hostlink/register"
	"fatlink/internal/elfobj"
	"fatlink/internal/testenv"
)

// host is a machine that programs are linked for and run on.
type host struct {
	triple, gcc string
	emulator    []string
}

func x86() host { return host{triple: "x86_64-pc-linux-gnu", gcc: "gcc"} }

func aarch64() host {
	return host{triple: "aarch64-linux-gnu", gcc: "aarch64-linux-gnu-gcc", emulator: []string{"qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"}}
}

// folder is where one test builds.
type folder struct {
	*testing.T
	host
	dir string
}

func newFolder(t *testing.T, h host) folder {
	t.Parallel()
	return folder{t, h, t.TempDir()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) run(tool string, args ...string) string {
	f.Helper()
	return testenv.Run(f.T, f.dir, tool, args...)
}

func (f folder) write(name, text string) {
	f.create(name, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func (f folder) create(name string, fill func(io.Writer) error) {
	f.Helper()
	file := must(os.Create(f.path(name)))
	defer file.Close()
	if err := fill(file); err != nil {
		f.Fatal(err)
	}
}

func (f folder) open(name string) bundler.Data {
	data := must(bundler.Open(f.path(name)))
	f.Cleanup(data.Close)
	return data
}

func (f folder) elf(name string) *elfobj.File { return must(elfobj.Parse(f.open(name))) }

func (f folder) register(name string, o register.Object) {
	f.Helper()
	f.create(name, func(w io.Writer) error { return register.Write(w, o) })
}

// execute runs a program that the test has linked.
func (f folder) execute(program string, env ...string) string {
	f.Helper()
	cmd := exec.Command(f.path(program))
	if f.emulator != nil {
		cmd = exec.Command(testenv.Tool(f.T, f.emulator[0]), append(f.emulator[1:], f.path(program))...)
	}
	cmd.Env = append(testenv.CleanEnviron(), env...)
	out, err := testenv.Output(cmd)
	if err != nil {
		f.Fatal(err)
	}
	return out
}

// buildRecorder makes recorder.o, a runtime that prints what is registered.
func (f folder) buildRecorder() {
	f.run(f.gcc, "-c", "-fPIC", must(filepath.Abs("../../testdata/recorder/recorder.c")))
}

func layoutOf(llvm int) register.Layout {
	if llvm <= 19 {
		return register.Layout32
	}
	return register.Layout56
}

func fatbinOf(data bundler.Data) []bundler.Image { return []bundler.Image{{Data: data}} }
