//go:build linux

package plans

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"fatlink/internal/respfile"
)

func TestToolFaults(t *testing.T) {
	dir := t.TempDir()
	tool := func(path string) *Action { return &Action{Name: "link", Command: &Command{Path: path}} }
	for _, c := range []struct {
		action *Action
		status int
		want   string
	}{
		{tool("no-such-linker"), 0, "no-such-linker: cannot run it for link: executable file not found in $PATH\n  fix: install"},
		{tool(filepath.Join(dir, "ld")), 0, "ld: cannot run it for link: no such file or directory\n  fix: install ld"},
		{tool(write(t, filepath.Join(dir, "junk"), "\x00junk")), 0, "exec format error\n  fix: check"},
		{shell("link", "ulimit -c 0; kill -SEGV $$"), 139, "link: sh crashed (signal 11, segmentation fault)"},
		{shell("link", "kill -KILL $$"), 137, "link: sh was killed (signal 9)"},
		{shell("link", "kill -TERM $$"), 143, "link: sh was ended by signal 15 (terminated)"},
	} {
		err := tryRun(t.Context(), Runner{}, c.action).err
		mentions(t, err, c.want)
		status, _ := ExitStatus(err)
		equal(t, c.want, status, c.status)
	}
}

func TestFullStandardOutputFails(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	defer full.Close()
	_, err = (&Runner{Stdout: full}).Run(t.Context(), shell("map", "echo map"))
	mentions(t, err, "standard output: cannot write: no space left on device")
}

// stubborn starts a grandchild, and both ignore SIGTERM.
func stubborn(pidFile string) string {
	return "trap '' TERM; sleep 600 & echo $! >" + Quote([]string{pidFile}) + "; wait"
}

func TestCancellingStopsEveryDescendant(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancelCause(t.Context())
	finished := make(chan ran)
	go func() {
		finished <- tryRun(ctx, Runner{Jobs: 1}, shell("link", stubborn(pidFile)), shell("next", "echo started"))
	}()
	pid := awaitPID(t, pidFile)
	interrupt := errors.New("interrupt")
	cancel(interrupt)
	r := <-finished
	equal(t, "error", r.err, interrupt)
	equal(t, "stdout", r.stdout, "")
	awaitDeath(t, pid)
}

func TestNothingSurvivesOurKilling(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	// The pause lets the runner tie the group, which it can do only once the tool has started.
	runner := process("scripts", "sleep 0.2; "+stubborn(pidFile))
	check(t, runner.Start())
	pid := awaitPID(t, pidFile)
	check(t, runner.Process.Kill())
	_ = runner.Wait()
	awaitDeath(t, pid)
}

func TestOnlySuccessLeavesBackgroundWork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	debugFile, pidFile := filepath.Join(dir, "debug"), filepath.Join(dir, "pid")
	mustRun(t, Runner{}, shell("link", `(sleep 0.1; echo >"$1") >/dev/null 2>&1 &`, debugFile))
	eventually(t, "the background work ends", func() bool { return read(debugFile) != "" })

	mentions(t, tryRun(t.Context(), Runner{}, shell("link", `sleep 600 & echo $! >"$1"; exit 1`, pidFile)).err, "status 1")
	awaitDeath(t, awaitPID(t, pidFile))
}

func TestLongLineGoesThroughAResponseFile(t *testing.T) {
	tool, temp := write(t, filepath.Join(t.TempDir(), "tool"), "#!/bin/sh\ncat \"${1#@}\""), t.TempDir()
	args := []string{`it's "a" \ path`, strings.Repeat("x", 200<<10)}
	r := mustRun(t, Runner{TempDir: temp}, &Action{Command: &Command{Path: tool, Args: args}})
	equal(t, "the same words arrive", slices.Equal(respfile.Split(r.stdout), args), true)
	left, _ := os.ReadDir(temp)
	equal(t, "files left", len(left), 0)
}

func TestStandardInputReachesTheTool(t *testing.T) {
	equal(t, "stdout", mustRun(t, Runner{Stdin: strings.NewReader("script")}, shell("link", "cat")).stdout, "script")
}

func threaded(args ...string) *Action {
	action := shell("link", `echo "$@"; sleep 0.2`, args...)
	action.Command.ThreadsArg = "--threads=%d"
	return action
}

func TestCoresAreShared(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	equal(t, "alone", mustRun(t, Runner{}, threaded()).stdout, "--threads=8\n")
	equal(t, "beside a light action", mustRun(t, Runner{}, threaded(), shell("light", "sleep 0.1")).stdout, "--threads=8\n")
	equal(t, "two", mustRun(t, Runner{}, threaded(), threaded()).stdout, "--threads=4\n--threads=4\n")
	equal(t, "the user's choice", mustRun(t, Runner{}, threaded("--threads=3")).stdout, "--threads=3\n")
}

func TestOnlyHeavyCommandsAreDispatched(t *testing.T) {
	runner := Runner{Dispatch: []string{"env", "PLACE=node"}, Jobs: 1}
	r := mustRun(t, runner, heavy(shell("device", "echo device $PLACE")), shell("host", "echo host $PLACE"))
	equal(t, "stdout", r.stdout, "device node\nhost\n")
	equal(t, "error", fmt.Sprint(tryRun(t.Context(), runner, heavy(shell("device", "exit 5"))).err),
		"device: sh, run through env, failed with exit status 5")
}

func TestDispatchedOutputMustAppear(t *testing.T) {
	action := heavy(copying("in", filepath.Join(t.TempDir(), "out")))
	mentions(t, tryRun(t.Context(), Runner{Dispatch: []string{"true"}}, action).err, "every node shares that folder")
}

func BenchmarkOneTool(b *testing.B) {
	for b.Loop() {
		mustRun(b, Runner{}, &Action{Command: &Command{Path: "/bin/true"}})
	}
}
