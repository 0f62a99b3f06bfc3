package plans

import (
	"context"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"fatlink/internal/facts"
)

// Runner executes graphs. Its zero value runs one action for each core, with no
// cache, and discards what the tools print.
type Runner struct {
	// Jobs bounds the actions that run at once; 0 means one for each core. A
	// jobserver named by MAKEFLAGS, or a lack of memory, may hold it lower.
	Jobs int

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	DryRun  bool // execute only the actions that discover others, and print every command
	Quiet   bool // keep a dry run from printing
	Verbose bool // print each command as it starts
	Explain bool // print each action's notes as it ends
	Colours bool // colour the tools' errors and warnings

	// Cache serves the commands that list their Files. It may be nil.
	Cache *Cache
	// Facts remembers digests, tools' libraries and each command's need for memory.
	Facts facts.Store
	// Subject names what the graph builds, such as the output's absolute path.
	// An action is compared with the one of the same name in the subject's last run.
	Subject string

	// Dispatch is a command prefix, such as srun -n1, that runs Heavy commands elsewhere.
	Dispatch []string
	// TempDir is a folder of this run's own. Tools get it as TMPDIR, and its name is left out of cache keys.
	TempDir string
}

// run is what the jobs of one call to Run share.
type run struct {
	*Runner
	cores   int
	console *console
	cache   *cacheRun // nil without a cache
	memory  *memoryGate
	tokens  func() *jobserver         // nil outside a parallel build
	joined  atomic.Pointer[jobserver] // what tokens gave, if it was ever asked
	stdin   func() ([]byte, error)
	width   atomic.Int32 // how many actions that want many cores are running, or about to
	futile  sync.Map     // the pools of which a shared run has served nobody
}

// Run executes the actions, all that they come after, and all that they add.
//
// A failure skips whatever depends on it. Other actions get a few seconds more,
// so that faults which come together are reported together, and are then
// stopped. The error holds every failure in graph order. The graph is returned
// in any case, and no process outlives the call.
func (r *Runner) Run(ctx context.Context, actions ...*Action) (*Graph, error) {
	shared := &run{
		Runner:  r,
		cores:   runtime.GOMAXPROCS(0), // honours affinity and a cgroup's quota
		console: newConsole(r.Stdout, r.Stderr, r.Colours),
		cache:   newCacheRun(r),
		memory:  newMemoryGate(availableMemory),
		stdin:   sync.OnceValues(func() ([]byte, error) { return io.ReadAll(r.Stdin) }),
	}
	shared.tokens = sync.OnceValue(shared.joinJobserver)

	graph := newGraph(actions)
	newScheduler(shared, graph).run(ctx)
	shared.close()
	if r.DryRun && !r.Quiet {
		shared.console.print(graph.script())
	}
	return graph, graph.err(ctx)
}

func (r *run) close() {
	if server := r.joined.Load(); server != nil {
		_ = server.pipe.Close()
	}
	if r.cache != nil && !r.DryRun {
		r.cache.close()
	}
}

// subject falls back on the current folder.
func (r *Runner) subject() string {
	if r.Subject != "" {
		return r.Subject
	}
	dir, _ := os.Getwd()
	return dir
}
