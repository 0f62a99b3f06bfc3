package driver

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"fatlink/plans"
)

// cleanUpTime is how long an interrupted run may take to stop its children and
// remove its files. It bounds a run that is stuck reading a pipe or terminal.
const cleanUpTime = 8 * time.Second

// interrupted is the cause of a context that a signal cancelled.
type interrupted syscall.Signal

func (s interrupted) Error() string { return syscall.Signal(s).String() }

// raise dies of the signal: that, not an exit status, is how a shell or make
// knows to stop too.
func (s interrupted) raise() {
	signal.Reset(syscall.Signal(s))
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(syscall.Signal(s)) == nil {
		time.Sleep(time.Second) // delivery is to any thread, so it may not be immediate
	}
}

// watchSignals returns a context that SIGINT, SIGTERM, SIGHUP and SIGQUIT cancel.
func watchSignals() (context.Context, func()) {
	// With a listener, a closed output fails the write instead of skipping the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	ctx, cancel := context.WithCancelCause(plans.WithJobControl(context.Background()))
	go func() {
		select {
		case s := <-signals:
			number, _ := s.(syscall.Signal)
			cancel(interrupted(number))
			time.AfterFunc(cleanUpTime, interrupted(number).raise)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
