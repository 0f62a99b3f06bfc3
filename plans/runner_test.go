//go:build linux

package plans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestCriticalPathStartsFirst(t *testing.T) {
	var order []string
	costing := func(name string, cost time.Duration, after ...*Action) *Action {
		action := step(name, func(*Job) error { order = append(order, name); return nil }, after...)
		action.Cost = cost
		return action
	}
	mustRun(t, Runner{Jobs: 1}, costing("small", 2), costing("medium", 5), costing("large", 9, costing("gate", 1)))
	equal(t, "order", strings.Join(order, " "), "gate large medium small")
}

func TestJobsBoundsParallelism(t *testing.T) {
	var c crowd
	mustRun(t, Runner{Jobs: 3}, c.actions(7)...)
	equal(t, "most at once", c.most.Load(), 3)
}

// A random graph, part of it added on the way and part of it failing, runs just
// what it should, each action after its needs, and reads the same at any job count.
func TestRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 20).Draw(t, "count")
		var mu sync.Mutex
		var done map[int]bool
		var roots []*Action
		actions, added, runs := make([]*Action, count), make([][]*Action, count), make([]bool, count)
		fails := rapid.SliceOfN(rapid.IntRange(0, 9), count, count).Draw(t, "fails")
		adders := make([]int, count)
		var wantErrors []string
		for i := range count {
			var needs []int
			var after []*Action
			adders[i] = rapid.IntRange(-1, i-1).Draw(t, "adder")
			for need := range i {
				if (adders[need] == -1 || adders[need] == adders[i]) && rapid.IntRange(0, 4).Draw(t, "edge") == 4 {
					needs, after = append(needs, need), append(after, actions[need])
				}
			}
			if adders[i] >= 0 {
				needs = append(needs, adders[i])
			}
			actions[i] = step(fmt.Sprint(i), func(job *Job) error {
				mu.Lock()
				defer mu.Unlock()
				if done[i] || slices.ContainsFunc(needs, func(need int) bool { return !done[need] }) {
					return errors.New("ran twice or early")
				}
				done[i] = true
				job.Add(added[i]...)
				if fails[i] == 9 {
					return fmt.Errorf("fault %d", i)
				}
				return nil
			}, after...)
			if adders[i] >= 0 {
				added[adders[i]] = append(added[adders[i]], actions[i])
			} else {
				roots = append(roots, actions[i])
			}
			runs[i] = !slices.ContainsFunc(needs, func(need int) bool { return !runs[need] || fails[need] == 9 })
			if runs[i] && fails[i] == 9 {
				wantErrors = append(wantErrors, fmt.Sprint("fault ", i))
			}
		}

		var reports []string
		for _, jobs := range []int{1, 6} {
			done = map[int]bool{}
			r := tryRun(context.Background(), Runner{Jobs: jobs}, roots...)
			for i := range count {
				if done[i] != runs[i] {
					t.Fatalf("action %d: ran %v, want %v", i, done[i], runs[i])
				}
			}
			var gotErrors []string
			if r.err != nil {
				gotErrors = strings.Split(r.err.Error(), "\n")
			}
			if !slices.Equal(slices.Sorted(slices.Values(gotErrors)), slices.Sorted(slices.Values(wantErrors))) {
				t.Fatalf("got %v, want %v", gotErrors, wantErrors)
			}
			var report strings.Builder
			_ = r.WriteJSON(&report)
			reports = append(reports, fmt.Sprint(report.String(), r.err))
		}
		if reports[0] != reports[1] {
			t.Fatalf("the job count shows:\n%s\n%s", reports[0], reports[1])
		}
	})
}

func TestFailuresComeInGraphOrder(t *testing.T) {
	slow, quick := shell("gfx90a", "sleep 0.2; exit 3"), shell("sm_80", "exit 4")
	r := tryRun(t.Context(), Runner{Jobs: 2}, &Action{Name: "host", After: []*Action{slow, quick}})
	equal(t, "error", fmt.Sprint(r.err), "gfx90a: sh failed with exit status 3\nsm_80: sh failed with exit status 4")
	status, _ := ExitStatus(r.err)
	equal(t, "status", status, 3)
}

func TestFailureStopsALongSibling(t *testing.T) {
	t.Parallel()
	long := shell("long", "echo noise >&2; sleep 600")
	r := tryRun(t.Context(), Runner{Jobs: 2}, long, shell("bad", "exit 1"))
	equal(t, "error", fmt.Sprint(r.err), "bad: sh failed with exit status 1")
	equal(t, "state", r.nodes[long].state, stopped)
	equal(t, "stderr", r.stderr, "")
}

func TestCycleIsAnError(t *testing.T) {
	a := &Action{Name: "a"}
	a.After = []*Action{{Name: "b", After: []*Action{a}}}
	mentions(t, tryRun(t.Context(), Runner{}, a).err, "wait for one another: b, a")
}

func TestPanicIsAnError(t *testing.T) {
	mentions(t, tryRun(t.Context(), Runner{}, step("buggy", func(*Job) error { panic("oops") })).err, "buggy: internal error: oops")
}

func TestEachJobsOutputStaysTogether(t *testing.T) {
	const script = "for i in 1 2 3; do echo $1$i >&2; sleep 0.02; done"
	r := mustRun(t, Runner{Jobs: 2}, shell("a", script, "a"), shell("b", script, "b"))
	mentions(t, r.stderr, "a1\na2\na3\n")
	mentions(t, r.stderr, "b1\nb2\nb3\n")
}

func TestCaptureShowsNothing(t *testing.T) {
	action := &Action{Name: "link", Notes: []string{"asked for"}, Run: func(ctx context.Context, job *Job) error {
		command := shell("", "echo out; echo /tmp/x/1.o: warning >&2").Command
		command.Rename = map[string]string{"/tmp/x/1.o": "libk.a(k.o)"}
		output, err := job.Capture(ctx, command)
		job.Notef("heard %q", output.Stderr)
		fmt.Fprintln(job.Stderr(), "own words")
		return err
	}}
	r := mustRun(t, Runner{Explain: true}, action)
	equal(t, "stdout", r.stdout, "")
	equal(t, "stderr", r.stderr, "fatlink: link: asked for\nfatlink: link: heard \"libk.a(k.o): warning\\n\"\nown words\n")
}

func TestDryRunExecutesOnlyDiscovery(t *testing.T) {
	t.Chdir(t.TempDir())
	link := shell("link", `echo "$NAME" >linked`)
	link.Command.Env = []string{"NAME=it's me"}
	scan := shell("scan", "echo >scanned")
	scan.Discovers = true
	scan.Run = func(ctx context.Context, job *Job) error {
		job.Add(link, step("check\nrm scanned", func(*Job) error { return errors.New("ran") }, link))
		return job.Exec(ctx, scan.Command)
	}
	equal(t, "quiet output", mustRun(t, Runner{DryRun: true, Quiet: true}, scan).stderr, "")
	r := mustRun(t, Runner{DryRun: true, Verbose: true}, scan)
	equal(t, "script", r.stderr, `/bin/sh -c 'echo >scanned' sh
NAME='it'\''s me' /bin/sh -c 'echo "$NAME" >linked' sh
# check rm scanned
`)
	equal(t, "files", read("scanned")+read("linked"), "\n")
	mustRun(t, Runner{}, shell("paste", r.stderr))
	equal(t, "files after pasting", read("scanned")+read("linked"), "\nit's me\n")
}

func BenchmarkTenActions(b *testing.B) {
	for b.Loop() {
		last := &Action{}
		for range 9 {
			last = &Action{After: []*Action{last}}
		}
		mustRun(b, Runner{}, last)
	}
}

func TestWhatComesAfterAnActionWaitsForItsSuccessors(t *testing.T) {
	var done atomic.Bool
	last := step("last", func(*Job) error {
		time.Sleep(50 * time.Millisecond)
		done.Store(true)
		return nil
	})
	first := step("first", func(job *Job) error {
		job.HandOver(step("second", func(job *Job) error {
			job.HandOver(last)
			return nil
		}))
		return nil
	})
	waits := func(*Job) error {
		if !done.Load() {
			return errors.New("the last successor has yet to end")
		}
		return nil
	}
	late := step("late", func(job *Job) error {
		time.Sleep(20 * time.Millisecond)
		job.Add(step("added late", waits, first))
		return nil
	})
	equal(t, "actions", len(mustRun(t, Runner{Jobs: 4}, step("after", waits, first), late).nodes), 6)
}
