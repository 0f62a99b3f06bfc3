package plans

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"
)

// Job is a running action's handle on the runner. It is safe for concurrent
// use, until the action's Run returns.
type Job struct {
	run    *run
	action *Action
	pooled *membership // once a pooled action has asked the cache

	mu      sync.Mutex
	shown   Output
	outcome outcome
}

// Output is what a tool printed.
type Output struct {
	Stdout, Stderr []byte
}

// Add extends the graph. The actions start only if this one succeeds, and may
// come after any other.
func (j *Job) Add(actions ...*Action) {
	j.update(func() { j.outcome.added = append(j.outcome.added, actions...) })
}

// HandOver adds an action that finishes this one's work: whatever comes after this one waits for it too.
func (j *Job) HandOver(successor *Action) {
	j.Add(successor)
	j.update(func() { j.outcome.successor = successor })
}

// Exec runs a command, or has the cache serve it, and shows what it printed.
// A tool that fails gives an *ExitError.
func (j *Job) Exec(ctx context.Context, command *Command) error {
	output, err := j.Capture(ctx, command)
	j.Show(output)
	return err
}

// Capture is Exec, but returns what the tool printed and shows nothing.
func (j *Job) Capture(ctx context.Context, command *Command) (Output, error) {
	if err := ctx.Err(); err != nil {
		return Output{}, err
	}
	output, err := j.obtain(ctx, command)
	return output.replace(newPathReplacer(command.Rename)), err
}

// Show adds to what is printed, in one piece, when the action ends.
func (j *Job) Show(output Output) {
	j.update(func() {
		j.shown.Stdout = append(j.shown.Stdout, output.Stdout...)
		j.shown.Stderr = append(j.shown.Stderr, output.Stderr...)
	})
}

// Stderr takes the action's own messages, and keeps them in order with its tools'.
func (j *Job) Stderr() io.Writer { return jobStderr{j} }

type jobStderr struct{ job *Job }

func (w jobStderr) Write(text []byte) (int, error) {
	w.job.Show(Output{Stderr: text})
	return len(text), nil
}

// Notef records why the action did what it did.
func (j *Job) Notef(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	j.update(func() { j.outcome.notes = append(j.outcome.notes, note) })
}

// DryRun reports whether only discovering actions are being executed.
func (j *Job) DryRun() bool { return j.run.DryRun }

func (j *Job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
}

// perform takes the action from its start to the printing of its output.
func (j *Job) perform(ctx context.Context) outcome {
	err := j.call(ctx)
	if j.run.Explain {
		var notes []byte
		for _, note := range slices.Concat(j.action.Notes, j.outcome.notes) {
			notes = fmt.Appendf(notes, "fatlink: %s: %s\n", j.action.Name, note)
		}
		j.shown.Stderr = append(notes, j.shown.Stderr...)
	}
	if showErr := j.run.console.show(j.shown); err == nil {
		err = showErr
	}
	j.outcome.err = err
	return j.outcome
}

func (j *Job) call(ctx context.Context) (err error) {
	// A panic on this goroutine would end the process with its temporary files in place.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: internal error: %v\n%s", j.action.Name, cause, debug.Stack())
		}
	}()
	switch action := j.action; {
	case j.run.DryRun && !action.Discovers:
		if action.Command != nil {
			j.announce(action.Command, "")
			j.foresee(action.Command)
		}
	case action.Run != nil:
		return action.Run(ctx, j)
	case action.Command != nil:
		return j.Exec(ctx, action.Command)
	}
	return nil
}

// announce records a command for the graph's forms, and prints it if asked to.
func (j *Job) announce(command *Command, remark string) {
	line := shellLine(command.Env, j.run.prefix(command), command.Path, command.Args)
	j.update(func() { j.outcome.commands = append(j.outcome.commands, line) })
	if j.run.Verbose && !j.run.DryRun {
		j.run.console.print(line + remark + "\n")
	}
}

// replace rewrites the paths in the output. Binary output, as from -o -, is left alone.
func (o Output) replace(paths pathReplacer) Output {
	if bytes.IndexByte(o.Stdout, 0) < 0 {
		o.Stdout = []byte(paths.replace(string(o.Stdout)))
	}
	o.Stderr = []byte(paths.replace(string(o.Stderr)))
	return o
}
