package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"fatlink/internal/testenv"
)

// bench is what a benchmark works with. Its first error sticks, and makes every
// later method do nothing, so that a benchmark reads as a list of steps.
type bench struct {
	fatlink string // the binary
	hook    string // its hook folder
	dir     string // the current workload's folder, in which commands run

	name     string
	env      []string
	budget   time.Duration
	outcomes []outcome
	err      error
}

// command is a program and its arguments.
type command []string

// with returns a copy of c that has more arguments.
func (c command) with(args ...string) command { return slices.Concat(c, args) }

func newBench(scratch string, budget time.Duration) (*bench, error) {
	b := &bench{dir: scratch, hook: filepath.Join(scratch, "hook"), budget: budget}
	b.env = append(testenv.CleanEnviron(), "FATLINK_CACHE=off", "TMPDIR="+scratch, "XDG_CACHE_HOME="+filepath.Join(scratch, "cache"))
	b.fatlink, b.err = testenv.Build()
	b.run(b.fatlink, "hook", b.hook)
	return b, b.err
}

// check records err, and reports whether all is still well.
func (b *bench) check(err error) bool {
	if b.err == nil {
		b.err = err
	}
	return b.err == nil
}

// tool returns the path of a program or a testenv.Item.
func (b *bench) tool(name string) string {
	path, err := testenv.Find(name)
	b.check(err)
	return path
}

// workload makes the folder called name the current one, and calls generate to
// fill it unless an earlier run has. Rename a workload when its contents change.
func (b *bench) workload(name string, generate func()) {
	b.dir = filepath.Join(testenv.Dev(), "bench", name)
	if _, err := os.Stat(b.path(".complete")); err == nil || b.err != nil {
		return
	}
	fmt.Fprintf(os.Stderr, "bench: generating %s\n", b.dir)
	if b.check(os.RemoveAll(b.dir)) && b.check(os.MkdirAll(b.dir, 0o777)) {
		generate()
		b.write(".complete", "")
	}
}

// path returns the full name of a file in the workload.
func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) write(name, content string) {
	if b.err == nil {
		b.check(os.WriteFile(b.path(name), []byte(content), 0o666))
	}
}

func (b *bench) read(name string) string {
	content, err := os.ReadFile(b.path(name))
	b.check(err)
	return string(content)
}

func (b *bench) command(c command, env ...string) *exec.Cmd {
	cmd := exec.Command(c[0], c[1:]...)
	cmd.Dir = b.dir
	cmd.Env = slices.Concat(b.env, env)
	return cmd
}

// run runs a command, untimed, and returns its standard output.
func (b *bench) run(args ...string) string {
	if b.err != nil {
		return ""
	}
	out, err := testenv.Output(b.command(args))
	b.check(err)
	return out
}

// runAll runs commands on all processors.
func (b *bench) runAll(commands []command) {
	if b.err != nil {
		return
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, c := range commands {
		group.Go(func() error {
			_, err := testenv.Output(b.command(c))
			return err
		})
	}
	b.check(group.Wait())
}

// lastJob returns the last command that a clang command would run. For an
// offload link that is clang-linker-wrapper, and for a plain one the linker.
func (b *bench) lastJob(clang command) command {
	job := command{"false"}
	if b.err != nil {
		return job
	}
	out, err := b.command(clang.with("-###")).CombinedOutput()
	if err != nil {
		b.check(fmt.Errorf("%q: %w\n%s", clang, err, out))
		return job
	}
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	job = nil
	for rest := strings.TrimSpace(lines[len(lines)-1]); rest != ""; rest = strings.TrimSpace(rest) {
		quoted, err := strconv.QuotedPrefix(rest)
		if !b.check(err) {
			return command{"false"}
		}
		arg, _ := strconv.Unquote(quoted)
		job, rest = append(job, arg), rest[len(quoted):]
	}
	return job
}

// prints returns a check that a program runs and prints want.
func (b *bench) prints(program, want string) func() error {
	return func() error {
		out, err := testenv.Output(b.command(command{b.path(program)}))
		if got := strings.TrimSpace(out); err == nil && got != want {
			return fmt.Errorf("%s printed %q, want %q", program, got, want)
		}
		return err
	}
}
