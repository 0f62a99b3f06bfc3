package plans

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// How long a tool has between SIGTERM and SIGKILL. A dispatcher gets longer,
// because it must reach its scheduler to cancel the job.
const (
	toolPatience       = 500 * time.Millisecond
	dispatcherPatience = 5 * time.Second
)

// drainTime bounds the wait for output from processes that a tool leaves behind.
const drainTime = time.Second

// group is a tool together with every process that it starts.
type group struct {
	cmd      *exec.Cmd
	patience time.Duration
	untie    func()
	release  func()
}

// startGroup starts a tool in a process group of its own, tied to our life.
func startGroup(ctx context.Context, cmd *exec.Cmd, isDispatcher bool) (*group, error) {
	patience, onOurDeath := toolPatience, syscall.SIGKILL
	if isDispatcher {
		patience, onOurDeath = dispatcherPatience, syscall.SIGTERM
	}
	cmd.SysProcAttr = groupAttributes(onOurDeath)
	cmd.WaitDelay = drainTime
	release, err := follow(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return &group{cmd, patience, tieGroup(cmd.Process.Pid, onOurDeath), release}, nil
}

// wait returns once the tool has ended. Only a tool that succeeds may leave
// processes behind, as mold does to write a separate debug file.
func (g *group) wait(ctx context.Context) error {
	defer g.untie()
	defer g.release()
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		signalGroup(g.cmd.Process, syscall.SIGTERM)
		select {
		case <-ended:
		case <-time.After(g.patience):
			signalGroup(g.cmd.Process, syscall.SIGKILL)
		}
	})()

	err := g.cmd.Wait()
	if ctx.Err() != nil {
		err = ctx.Err() // a tool may answer SIGTERM with status 0
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	signalGroup(g.cmd.Process, syscall.SIGKILL)
	return err
}
