package plans

import (
	"context"
	"os"
	"os/exec"
	"sync"
)

// jobControl suspends and resumes the tools with this process. A terminal's
// Ctrl-Z reaches only the foreground group, and each tool has a group of its own.
type jobControl struct {
	watch sync.Once

	mu      sync.Mutex // held while suspended, so that no tool starts unseen
	leaders map[*os.Process]bool
}

type jobControlKey struct{}

// WithJobControl has the tools of every run under the context stop when this
// process gets SIGTSTP, and continue when it does. A process calls it once.
func WithJobControl(ctx context.Context) context.Context {
	return context.WithValue(ctx, jobControlKey{}, &jobControl{leaders: map[*os.Process]bool{}})
}

// follow starts a group's leader, and keeps the group in step until release is called.
func follow(ctx context.Context, cmd *exec.Cmd) (release func(), err error) {
	control, ok := ctx.Value(jobControlKey{}).(*jobControl)
	if !ok {
		return func() {}, cmd.Start()
	}
	control.mu.Lock()
	defer control.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	leader := cmd.Process
	control.leaders[leader] = true
	control.watch.Do(func() { go control.relaySuspensions() })
	return func() {
		control.mu.Lock()
		defer control.mu.Unlock()
		delete(control.leaders, leader)
	}, nil
}
