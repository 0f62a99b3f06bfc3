//go:build linux

package plans

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// shouter joins its inputs into one output in capitals, and logs its run. Some
// inputs make it warn or fail.
const shouter = `log=$1 out=$2; shift 2
echo $# >>"$log"
grep -l warn "$@" >&2
! grep -q fail "$@" && cat "$@" | tr a-z A-Z >"$out"`

// choir is a pool whose members each shout one line.
type choir struct {
	testing.TB
	dir    string
	runner Runner
}

func newChoir(t testing.TB, jobs int) *choir {
	dir := t.TempDir()
	return &choir{t, dir, Runner{Jobs: jobs, Explain: true, Cache: OpenCache(filepath.Join(dir, "cache"), 0)}}
}

func (c *choir) command(output string, inputs ...string) *Command {
	command := shell("", shouter, slices.Concat([]string{filepath.Join(c.dir, "log"), output}, inputs)...).Command
	command.Heavy, command.Files = true, &Files{Inputs: inputs, Outputs: []string{output}}
	return command
}

func (c *choir) merge(members []*Action) (*Command, func(*Action) error) {
	var inputs []string
	for _, member := range members {
		inputs = append(inputs, member.Command.Files.Inputs...)
	}
	output := inputs[0] + ".all"
	return c.command(output, inputs...), func(member *Action) error {
		line := strings.SplitAfter(read(output), "\n")[slices.Index(members, member)]
		if strings.Contains(line, "STUCK") {
			return errors.New("it is stuck")
		}
		return os.WriteFile(member.Command.Files.Outputs[0], []byte(line), 0o666)
	}
}

// sing returns the outcome, and how many inputs each run of the tool had.
func (c *choir) sing(words ...string) (ran, string) {
	c.Helper()
	pool := &Pool{Merge: c.merge}
	var actions []*Action
	for i, word := range words {
		input := write(c, filepath.Join(c.dir, fmt.Sprint(i)), word+"\n")
		actions = append(actions, &Action{Name: word, Cost: time.Second / 4, Pool: pool, Command: c.command(input+".out", input)})
		write(c, input+".out", "stale")
	}
	log := write(c, filepath.Join(c.dir, "log"), "")
	r := tryRun(c.Context(), c.runner, actions...)
	for i, word := range words {
		if r.err == nil && !c.runner.DryRun {
			equal(c, word, read(actions[i].Command.Files.Outputs[0]), strings.ToUpper(word)+"\n")
		}
	}
	return r, strings.Join(strings.Fields(read(log)), " ")
}

func TestMissesShareARunAndAreCachedOneByOne(t *testing.T) {
	c := newChoir(t, 1)
	r, runs := c.sing("a", "b", "c", "d")
	equal(t, "runs", runs, "4")
	mentions(t, r.stderr, "b: shared a run with 3 more")

	_, runs = c.sing("a", "x", "c", "y")
	equal(t, "runs after two edits", runs, "2")
	_, runs = c.sing("d", "x", "z", "b")
	equal(t, "runs after one edit", runs, "1")
}

func TestSharedRunsAreBoundedAndLeaveNoSlotIdle(t *testing.T) {
	words := strings.Fields("a b c d e f g h i j k l m n")
	_, runs := newChoir(t, 1).sing(words...)
	equal(t, "runs in one slot", runs, "12 2")
	_, runs = newChoir(t, len(words)).sing(words...)
	equal(t, "runs with a slot for each", runs, strings.TrimSpace(strings.Repeat("1 ", len(words))))
}

func TestMessagesAndFailuresGoToTheRightMember(t *testing.T) {
	c := newChoir(t, 1)
	c.runner.Explain = false
	r, runs := c.sing("a", "warn", "c")
	equal(t, "runs", runs, "3 1 1 1")
	equal(t, "warnings", r.stderr, filepath.Join(c.dir, "1")+"\n")
	r, _ = c.sing("a", "c")
	equal(t, "replayed warnings", r.stderr, "")

	r, _ = c.sing("d", "fail", "e")
	equal(t, "error", fmt.Sprint(r.err), "fail: sh failed with exit status 1")
}

func TestMemberThatCannotBeDividedRunsByItself(t *testing.T) {
	r, runs := newChoir(t, 1).sing("a", "stuck", "c")
	equal(t, "runs", runs, "3 1")
	mentions(t, r.stderr, "stuck: cannot share a run: it is stuck")
}

func TestDispatchedCommandsAndDryRunsShareNothing(t *testing.T) {
	c := newChoir(t, 1)
	c.runner.Dispatch = []string{"env"}
	_, runs := c.sing("a", "b", "c")
	equal(t, "dispatched runs", runs, "1 1 1")
	c.runner.Dispatch, c.runner.DryRun = nil, true
	r, runs := c.sing("d", "e")
	equal(t, "dry runs", runs, "")
	equal(t, "commands printed", strings.Count(r.stderr, "/bin/sh -c"), 2)
}

func TestFinishedOutputIsWhatTheCacheKeeps(t *testing.T) {
	dir := t.TempDir()
	runner := Runner{Cache: OpenCache(filepath.Join(dir, "cache"), 0)}
	input, output, finishes := write(t, filepath.Join(dir, "in"), "raw"), filepath.Join(dir, "out"), 0
	for _, ending := range []string{"!", "!", "?"} {
		action := copying(input, output)
		action.Command.Files.Finishing = ending
		action.Command.Finish = func() error {
			finishes++
			return os.WriteFile(output, []byte(read(output)+ending), 0o666)
		}
		mustRun(t, runner, action)
		equal(t, "output", read(output), "raw"+ending)
	}
	equal(t, "finishes", finishes, 2)
}
