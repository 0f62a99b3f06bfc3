//go:build linux

package plans

import (
	"context"
	"math"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"fatlink/internal/facts"
)

func TestAvailableMemory(t *testing.T) {
	const meminfo = "MemTotal: 900 kB\nMemAvailable:   100 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"unknown": {nil, math.MaxInt64},
		"machine": {map[string]string{"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"}, 100 << 10},
		"limit on a parent, version 2": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "5000\n", "sys/fs/cgroup/job/memory.current": "4000\n",
			"sys/fs/cgroup/job/memory.stat": "anon 1\ninactive_file 300\nactive_file 200\n",
		}, 1500},
		"container, version 1": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
			"sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100\n",
		}, 2100},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		equal(t, name, availableMemoryIn(root), c.want)
	}
}

func TestMemoryGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newMemoryGate(func() int64 { return 100 })
		needing := func(bytes int64) *claim { return &claim{need: func() int64 { return bytes }} }
		admitted := func(c *claim) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if gate.enter(ctx, c) != nil {
				gate.leave(c)
				return false
			}
			return true
		}
		huge := needing(500)
		equal(t, "the first, however large", admitted(huge), true)
		equal(t, "beside a large one", admitted(needing(1)), false)
		gate.leave(huge)

		a, b := needing(60), needing(40)
		equal(t, "two that fit", admitted(a) && admitted(b), true)
		equal(t, "a third", admitted(needing(1)), false)
		gate.leave(b)

		loner := make(chan bool)
		go func() { loner <- admitted(&claim{alone: true}) }()
		synctest.Wait()
		time.AfterFunc(time.Second, func() { gate.leave(a) })
		equal(t, "ahead of a loner, or beside it", admitted(needing(1)), false)
		equal(t, "the loner", <-loner, true)
	})
}

func TestLoneCommandAsksNothingAboutMemory(t *testing.T) {
	ask := func() int64 { t.Error("asked"); return 0 }
	check(t, newMemoryGate(ask).enter(t.Context(), &claim{need: ask}))
}

// exclusive is killed, as if for memory, when another like it is running.
func exclusive(name string) *Action {
	return heavy(shell(name, "mkdir busy 2>/dev/null || { echo dying >&2; kill -KILL $$; }; sleep 0.3; rmdir busy"))
}

func TestKilledCommandRunsAgainAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, Runner{Jobs: 3, Explain: true}, exclusive("a"), exclusive("b"), exclusive("c"))
	mentions(t, r.stderr, "ran again alone")

	r = tryRun(t.Context(), Runner{}, heavy(shell("hopeless", "echo >>tries; kill -KILL $$")))
	mentions(t, r.err, "killed")
	equal(t, "tries of one that was alone anyway", read("tries"), "\n")
}

func TestLastPeakGovernsAdmission(t *testing.T) {
	t.Chdir(t.TempDir())
	runner := Runner{Jobs: 2, Explain: true, Subject: "app", Facts: facts.Store{Dir: "facts"}}
	for _, name := range []string{"a", "b"} {
		runner.Facts.Put(peakFact, []string{"app", name, "sh"}, []byte("1000000000000000"))
	}
	equal(t, "notes", mustRun(t, runner, exclusive("a"), exclusive("b")).stderr, "")
	if peak := (&run{Runner: &runner}).expectedPeak([]string{"app", "a", "sh"}, nil); peak < 100<<10 || peak > 1<<30 {
		t.Errorf("recorded a peak of %d bytes for a shell", peak)
	}
}
