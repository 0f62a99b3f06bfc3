package hostlink

import (
	"context"
	"os"

	"fatlink/plans"
)

// aside is a linker that runs beside the link's graph, which may adopt its result.
type aside struct {
	stop context.CancelFunc
	done chan struct{}

	ran    bool
	output plans.Output
	err    error
}

// runAside starts a command. It takes over stdin, which may be nil.
func (l *Link) runAside(ctx context.Context, command *plans.Command, stdin *os.File) *aside {
	tempDir, _ := l.Dir.Path() // the link proper will meet such a fault again, and report it
	runner := plans.Runner{TempDir: tempDir}
	if stdin != nil {
		runner.Stdin = stdin
	}
	ctx, stop := context.WithCancel(ctx)
	s := &aside{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer stdin.Close()
		_, _ = runner.Run(ctx, &plans.Action{Name: "host link", Run: func(ctx context.Context, job *plans.Job) error {
			s.output, s.err = job.Capture(ctx, command)
			s.ran = true
			return nil
		}})
	}()
	return s
}

// await gives an attempt the result, and reports whether there is one.
func (s *aside) await(a *attempt) bool {
	<-s.done
	s.stop()
	a.output, a.err = s.output, s.err
	return s.ran
}

func (s *aside) cancel() {
	s.stop()
	<-s.done
}
