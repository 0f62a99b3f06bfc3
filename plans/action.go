// Package plans runs a graph of actions in parallel, and prints, traces and
// caches that same graph. It knows nothing of offloading.
//
// An action may add actions while it runs, because a link learns what there is
// to do only as it reads its inputs. Whatever the order in which actions finish,
// results and failures are reported in an order that depends on the graph alone.
package plans

import (
	"context"
	"time"
)

// Action is one step of a graph. It has a Command, a Run function, or both.
type Action struct {
	Name  string    // as users see it: "device link gfx90a"
	After []*Action // must all succeed before this one starts
	Notes []string  // why it is there, for plans and explanations

	// Cost estimates the running time, so that the critical path starts first.
	Cost time.Duration
	// Discovers marks an action that a dry run executes all the same, because
	// the rest of the graph is known only through it. It writes temporary files only.
	Discovers bool

	// Command is what the action runs, and what a dry run prints.
	Command *Command
	// Run, if set, is called instead. It starts Command and any others through the Job.
	Run func(ctx context.Context, job *Job) error
	// Pool, if set, may do Command's work together with that of other actions.
	Pool *Pool
}

// Command is one run of a tool.
type Command struct {
	Path string
	Args []string
	Env  []string // NAME=value, beyond the runner's own

	// Output is the file that the tool writes, where neither Files nor -o says so.
	Output string
	// Rename maps temporary paths to the names that users know, in whatever the tool prints.
	Rename map[string]string
	// ThreadsArg is a format with one %d, such as "--threads=%d", through which the
	// runner tells the tool its share of the cores. It must not affect the result.
	ThreadsArg string
	// Heavy marks code generation: it is admitted by memory, and may be sent to a cluster.
	Heavy bool
	// Files, if set, lets the cache serve the command.
	Files *Files
	// Finish, if set, reworks the outputs once the tool has succeeded. The cache keeps what it leaves.
	Finish func() error
}

// Files lists all that a command's result depends on, beyond its tool and arguments.
type Files struct {
	// Inputs are files whose contents matter and whose paths do not. In the key,
	// each path within the arguments is replaced by the file's digest.
	Inputs []string
	// Reads are files whose paths reach the output too, or that the tool finds by itself.
	Reads []string
	// Tools are the further programs and libraries that the command runs.
	Tools []string
	// Env names the environment variables that can change the result.
	Env []string
	// Finishing says what the command's Finish does. Other work needs other words.
	Finishing string
	// Outputs are the files that the command writes.
	Outputs []string
	// Incomplete, if set, is asked before a result is kept. An error says that the
	// tool reads more than is listed here, which may be costly to find out.
	Incomplete func() error
}
