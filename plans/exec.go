package plans

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"fatlink/internal/diag"
	"fatlink/internal/respfile"
)

// maxDispatchedLine is the most that goes through a dispatcher as arguments. Its
// limits, and those of the node, give no error that could be acted on.
const maxDispatchedLine = 64 << 10

// ExitError is the failure of a tool that did start.
type ExitError struct {
	Action string
	Tool   string
	Status int            // as a shell gives it: 128+n after signal n
	Signal syscall.Signal // 0 if the tool exited by itself
	Via    string         // the dispatcher, if there was one
}

func (e *ExitError) Error() string {
	subject := e.Action + ": " + e.Tool
	if e.Via != "" {
		subject += ", run through " + e.Via + ","
	}
	switch e.Signal {
	case 0:
		return fmt.Sprintf("%s failed with exit status %d", subject, e.Status)
	case syscall.SIGKILL:
		return subject + " was killed (signal 9), as happens when memory runs out"
	case syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGTRAP:
		return fmt.Sprintf("%s crashed (signal %d, %s)", subject, int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("%s was ended by signal %d (%s)", subject, int(e.Signal), e.Signal)
}

// ExitStatus is the status of the first tool that failed, in graph order.
func ExitStatus(err error) (int, bool) {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Status, true
	}
	return 0, false
}

// result is what one run of a tool gave.
type result struct {
	Output
	took time.Duration
	peak int64 // resident bytes
}

// prefix is the dispatcher's part of a command's line, if it runs elsewhere.
func (r *run) prefix(command *Command) []string {
	if command.Heavy {
		return r.Dispatch
	}
	return nil
}

// execute runs a command where it belongs: on the cluster, behind the memory gate, or at once.
func (j *Job) execute(ctx context.Context, command *Command) (result, error) {
	switch {
	case len(j.run.prefix(command)) > 0:
		return j.dispatch(ctx, command)
	case command.Heavy:
		return j.executeHeavy(ctx, command)
	}
	return j.executeShared(ctx, command, nil)
}

// executeShared runs a command with its share of the cores. Inside a parallel
// build, that is as many as the jobserver can spare right now.
func (j *Job) executeShared(ctx context.Context, command *Command, started func(pid int)) (result, error) {
	threads := max(1, j.run.cores/max(1, int(j.run.width.Load())))
	if command.ThreadsArg != "" && threads > 1 {
		if server := j.run.tokens(); server != nil {
			borrowed := server.take(threads - 1)
			defer server.give(borrowed)
			threads = 1 + len(borrowed)
		}
	}
	return j.spawn(ctx, withThreads(command, threads), started)
}

// withThreads tells the tool how many threads to use, unless the user already has.
func withThreads(command *Command, threads int) *Command {
	option, _, _ := strings.Cut(command.ThreadsArg, "%d")
	if option == "" || slices.ContainsFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, option) }) {
		return command
	}
	threaded := *command
	threaded.Args = append(slices.Clip(command.Args), fmt.Sprintf(command.ThreadsArg, threads))
	return &threaded
}

// dispatch runs a command through the prefix. Memory and cores are then the cluster's business.
func (j *Job) dispatch(ctx context.Context, command *Command) (result, error) {
	done, err := j.spawn(ctx, command, nil)
	if err != nil || command.Files == nil || len(command.Files.Outputs) == 0 {
		return done, err
	}
	for _, output := range command.Files.Outputs {
		if _, err := os.Stat(output); err == nil {
			return done, nil
		}
	}
	return done, diag.Errorf("", "%s: %s reported success, but no output appeared in %s",
		j.action.Name, j.run.Dispatch[0], filepath.Dir(command.Files.Outputs[0])).
		WithFix("check that every node shares that folder, and that the dispatch command waits for its job")
}

// spawn runs a command, through a response file if its line is too long.
func (j *Job) spawn(ctx context.Context, command *Command, started func(pid int)) (result, error) {
	j.announce(command, "")
	if len(j.run.prefix(command)) == 0 || len(strings.Join(command.Args, " ")) <= maxDispatchedLine {
		if done, err := j.spawnWith(ctx, command, command.Args, started); !errors.Is(err, syscall.E2BIG) {
			return done, err
		}
	}
	file, err := os.CreateTemp(j.run.TempDir, "args-*.rsp")
	if err != nil {
		return result{}, diag.File(j.run.TempDir, "create a response file", err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(respfile.Format(command.Args))
	if err := errors.Join(err, file.Close()); err != nil {
		return result{}, diag.File(file.Name(), "write", err)
	}
	return j.spawnWith(ctx, command, []string{"@" + file.Name()}, started)
}

func (j *Job) spawnWith(ctx context.Context, command *Command, args []string, started func(pid int)) (result, error) {
	prefix := j.run.prefix(command)
	line := slices.Concat(prefix, []string{command.Path}, args)
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = j.run.stdinFor(command), &stdout, &stderr
	cmd.Env = os.Environ()
	if j.run.TempDir != "" && len(prefix) == 0 { // so that what a dying tool leaves goes with our own files
		cmd.Env = append(cmd.Env, "TMPDIR="+j.run.TempDir)
	}
	cmd.Env = append(cmd.Env, command.Env...)

	began := time.Now()
	group, err := startGroup(ctx, cmd, len(prefix) > 0)
	if err != nil {
		return result{}, j.cannotStart(line[0], err)
	}
	if started != nil {
		started(cmd.Process.Pid)
	}
	if err = group.wait(ctx); err == nil {
		err = j.checkOutputs(command)
	} else if state := cmd.ProcessState; state != nil && (!state.Exited() || state.ExitCode() > 128) {
		removeDrafts(command, began)
	}
	if err != nil && ctx.Err() != nil {
		return result{}, ctx.Err() // whatever it printed on its way out is noise
	}
	done := result{Output{stdout.Bytes(), stderr.Bytes()}, time.Since(began), peakMemory(cmd.ProcessState)}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = j.exitError(command, exit)
	}
	return done, err
}

func (j *Job) exitError(command *Command, exit *exec.ExitError) *ExitError {
	failure := &ExitError{Action: j.action.Name, Tool: filepath.Base(command.Path), Status: exit.ExitCode()}
	if prefix := j.run.prefix(command); len(prefix) > 0 {
		failure.Via = prefix[0]
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		failure.Signal = status.Signal()
		failure.Status = 128 + int(failure.Signal)
	}
	return failure
}

func (j *Job) cannotStart(tool string, err error) error {
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		err = lookup.Err
	}
	failure := diag.File(tool, "run it for "+j.action.Name, err)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return failure.WithFix("install %s, or correct its path", filepath.Base(tool))
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return failure.WithFix("check that it is an executable program for this machine")
	}
	return failure
}

// stdinFor withholds standard input from cached and dispatched commands, and a
// terminal from all: reading one would stop a tool outside the foreground group.
func (r *run) stdinFor(command *Command) io.Reader {
	if r.Stdin == nil || command.Heavy || command.Files != nil {
		return nil
	}
	if file, ok := r.Stdin.(*os.File); ok {
		if term.IsTerminal(int(file.Fd())) {
			return nil
		}
		return file
	}
	text, _ := r.stdin() // as for a tool that reads for itself, the input ends at an error
	return bytes.NewReader(text)
}
