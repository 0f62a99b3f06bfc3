//go:build linux

package plans

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for another process that runs a graph.
func TestMain(m *testing.M) {
	if role := os.Getenv("PLANS_TEST_ROLE"); role != "" {
		if err := play(role, os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	_ = os.Unsetenv("MAKEFLAGS")
	m.Run()
}

func play(role string, args []string) error {
	runner := Runner{Jobs: 8, Stdout: os.Stdout, Stderr: os.Stderr}
	var actions []*Action
	switch role {
	case "scripts":
		for _, script := range args {
			actions = append(actions, shell("script", script))
		}
	case "dispatched": // OPTION SCRIPT
		runner.Dispatch = []string{"srun", "-n1", args[0]}
		actions = append(actions, heavy(shell("script", args[1])))
	case "copies": // CACHE SIZE INPUT OUTPUT [INPUT OUTPUT]...
		size, _ := strconv.ParseInt(args[1], 10, 64)
		runner.Cache = OpenCache(args[0], size)
		for i := 2; i < len(args); i += 2 {
			actions = append(actions, copying(args[i], args[i+1]))
		}
	}
	_, err := runner.Run(context.Background(), actions...)
	return err
}

func process(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), "PLANS_TEST_ROLE="+role, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	return cmd
}

func shell(name, script string, args ...string) *Action {
	return &Action{Name: name, Command: &Command{Path: "/bin/sh", Args: append([]string{"-c", script, "sh"}, args...)}}
}

func heavy(action *Action) *Action {
	action.Command.Heavy = true
	return action
}

func copying(input, output string) *Action {
	return &Action{Name: "copy " + filepath.Base(input), Command: &Command{
		Path: "cp", Args: []string{input, output}, Files: &Files{Inputs: []string{input}, Outputs: []string{output}},
	}}
}

func step(name string, run func(*Job) error, after ...*Action) *Action {
	return &Action{Name: name, After: after, Run: func(_ context.Context, job *Job) error { return run(job) }}
}

// crowd measures how many of its actions run at once.
type crowd struct{ now, most atomic.Int32 }

func (c *crowd) actions(count int) (actions []*Action) {
	for range count {
		actions = append(actions, step("member", func(*Job) error {
			for now := c.now.Add(1); now > c.most.Load(); {
				c.most.CompareAndSwap(c.most.Load(), now)
			}
			time.Sleep(50 * time.Millisecond)
			c.now.Add(-1)
			return nil
		}))
	}
	return actions
}

type ran struct {
	*Graph
	stdout, stderr string
	err            error
}

func tryRun(ctx context.Context, runner Runner, actions ...*Action) ran {
	var stdout, stderr bytes.Buffer
	runner.Stdout, runner.Stderr = &stdout, &stderr
	graph, err := runner.Run(ctx, actions...)
	return ran{graph, stdout.String(), stderr.String(), err}
}

func mustRun(t testing.TB, runner Runner, actions ...*Action) ran {
	t.Helper()
	r := tryRun(t.Context(), runner, actions...)
	if r.err != nil {
		t.Fatalf("%v\n%s", r.err, r.stderr)
	}
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("want %q in:\n%v", want, got)
	}
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o777))
	return path
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// awaitPID waits for a script to write a process ID to the file.
func awaitPID(t testing.TB, file string) string {
	t.Helper()
	eventually(t, "the tool starts", func() bool { return strings.HasSuffix(read(file), "\n") })
	return strings.TrimSpace(read(file))
}

func awaitDeath(t testing.TB, pid string) {
	t.Helper()
	eventually(t, "process "+pid+" ends", func() bool {
		stat := read("/proc/" + pid + "/stat")
		return stat == "" || strings.Contains(stat, ") Z ")
	})
}
