package driver

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
)

// runTool runs argv with fatlink's own streams, and passes its status on.
func runTool(ctx context.Context, env *cli.Env, path string, argv []string) error {
	cmd := exec.CommandContext(ctx, path)
	cmd.Args = argv
	cmd.Stdin, cmd.Stdout, cmd.Stderr = env.Stdin, env.Stdout, env.Stderr
	// A compiler removes its own temporary files, unless it is killed outright.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second

	err := cmd.Run()
	exit, started := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case !started:
		return diag.File(path, "run", err)
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		if signal := status.Signal(); signal != syscall.SIGINT && signal != syscall.SIGPIPE { // as a shell would
			env.Report(diag.Errorf(path, "died of a signal: %v", signal))
		}
		return cli.Status(statusSignal + int(status.Signal()))
	}
	return cli.Status(exit.ExitCode())
}

// execTool is runTool for a run that has nothing left to do or clean up. Where
// it can, it becomes the tool, and then does not return.
func execTool(ctx context.Context, env *cli.Env, path string, argv []string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if env.MayExec() {
		replaceProcess(path, argv)
	}
	return runTool(ctx, env, path, argv)
}
