//go:build linux

package plans

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/internal/testenv"
)

// cluster dispatches under a job name of the test's own.
func cluster(t *testing.T) Runner {
	if os.Getenv("FATLINK_TEST_SLURM") == "" {
		t.Skip("needs the cluster that scripts/slurm starts: run task test:slurm")
	}
	return Runner{Jobs: 6, Dispatch: []string{"srun", "-n1", "--job-name=" + t.Name()}, TempDir: t.TempDir()}
}

func queued(t *testing.T) []string {
	return strings.Fields(testenv.Run(t, ".", "squeue", "--noheader", "--format=%i", "--name="+t.Name()))
}

func TestSlurmRunsJobsSideBySideAndTheCacheKeepsThem(t *testing.T) {
	runner := cluster(t)
	runner.Cache = OpenCache(t.TempDir(), 0)
	t.Chdir(runner.TempDir)
	// Each job waits for all six, which is more than two cores would run.
	const script = `touch "job $SLURM_JOB_ID"; while [ $(ls job* | wc -l) -lt 6 ]; do sleep 0.1; done; echo "$1" >"$2"`
	for range 2 {
		var actions []*Action
		for i := range 6 {
			output := filepath.Join(runner.TempDir, fmt.Sprint("image ", i))
			_ = os.Remove(output)
			action := heavy(shell("link", script, fmt.Sprint("it's ", i), output))
			action.Command.Files = &Files{Outputs: []string{output}}
			actions = append(actions, action)
		}
		mustRun(t, runner, actions...)
		equal(t, "output", read("image 4"), "it's 4\n")
	}
	jobs, _ := filepath.Glob("job *")
	equal(t, "jobs over both runs", len(jobs), 6)
}

func TestSlurmPassesOnAFailure(t *testing.T) {
	r := tryRun(t.Context(), cluster(t), heavy(shell("link", "echo undefined symbol >&2; exit 3")))
	mentions(t, r.stderr, "undefined symbol")
	status, _ := ExitStatus(r.err)
	equal(t, "status", status, 3)
}

// startLongJob returns once a job has written half of its output.
func startLongJob(ctx context.Context, t *testing.T, runner Runner) (pid string, finished chan ran) {
	output := filepath.Join(runner.TempDir, "image")
	action := heavy(shell("link", `echo $$ >"$1"; exec sleep 600`, output))
	action.Command.Files = &Files{Outputs: []string{output}}
	finished = make(chan ran, 1)
	go func() { finished <- tryRun(ctx, runner, action) }()
	return awaitPID(t, output), finished
}

func TestSlurmCancelledJobFailsAndIsNotCached(t *testing.T) {
	runner := cluster(t)
	runner.Cache = OpenCache(t.TempDir(), 0)
	_, finished := startLongJob(t.Context(), t, runner)
	testenv.Run(t, ".", "scancel", queued(t)...)
	r := <-finished
	mentions(t, r.err, "link: sh, run through srun, failed with exit status 143")
	mentions(t, r.stderr, "CANCELLED")
	equal(t, "entries", runner.Cache.Stats().Entries, 0)
}

func TestSlurmJobEndsWithAnInterruptedRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pid, finished := startLongJob(ctx, t, cluster(t))
	cancel()
	equal(t, "error", (<-finished).err, context.Canceled)
	awaitDeath(t, pid)
	eventually(t, "the queue is empty", func() bool { return len(queued(t)) == 0 })
}

func TestSlurmJobEndsWithAKilledRun(t *testing.T) {
	pidFile := filepath.Join(cluster(t).TempDir, "pid")
	runner := process("dispatched", "--job-name="+t.Name(), "echo $$ >"+Quote([]string{pidFile})+"; exec sleep 600")
	check(t, runner.Start())
	pid := awaitPID(t, pidFile)
	_, _ = runner.Process.Kill(), runner.Wait()
	awaitDeath(t, pid)
	eventually(t, "the queue is empty", func() bool { return len(queued(t)) == 0 })
}
