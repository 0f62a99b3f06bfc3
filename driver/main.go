// Package driver is fatlink's command lines, and the one function that turns a
// link into a plan.
//
// The binary is many programs, told apart by the name it is called by: LLVM's
// offload tools, a stand-in for ld, and fatlink itself. Every way into a link
// builds the same request.
package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"fatlink/driver/cli"
	"fatlink/plans"
)

// Exit statuses. A failed linker's or compiler's own passes through.
const (
	statusFailure = 1
	statusUsage   = 2
	statusSignal  = 128 // plus the signal's number
)

// A program is what the binary does under one of its names.
type program func(ctx context.Context, env *cli.Env, args []string) error

// Main runs the program that args[0] names, and returns its exit status.
func Main(args []string) int {
	if len(args) == 0 {
		args = []string{"fatlink"}
	}
	env := &cli.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
	ctx, stop := watchSignals()
	defer stop()

	err := run(ctx, env, args)
	if signal, ok := errors.AsType[interrupted](context.Cause(ctx)); ok {
		if syscall.Signal(signal) != syscall.SIGQUIT { // of which Go dies with a dump of its stacks
			signal.raise()
		}
		return statusSignal + int(signal)
	}
	return report(env, err)
}

func run(ctx context.Context, env *cli.Env, args []string) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v\n%s", fault, debug.Stack())
		}
	}()
	if err := env.Load(); err != nil {
		return err
	}
	return programNamed(filepath.Base(args[0]))(ctx, env, args[1:])
}

// report prints err, if there is anything to say, and returns the exit status.
func report(env *cli.Env, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[cli.Status](err); ok {
		return int(status)
	}
	if errors.Is(err, syscall.EPIPE) {
		return statusSignal + int(syscall.SIGPIPE) // the reader has seen all it wants
	}
	env.Report(err)
	if _, ok := errors.AsType[*cli.UsageError](err); ok {
		return statusUsage
	}
	if status, ok := plans.ExitStatus(err); ok {
		return status
	}
	return statusFailure
}
