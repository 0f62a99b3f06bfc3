package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/devicelink/parts"
	"fatlink/internal/facts"
	"fatlink/internal/span"
	"fatlink/plans"
)

// inParts returns the actions of an amdgcn link: one that generates code for
// each batch of independent parts and one that links the results, or else the
// whole link alone. If the parts depend on a trial, that comes first and adds the rest.
func (r *recipe) inParts(ctx context.Context) ([]*plans.Action, error) {
	l := r.link
	s := &splitLink{recipe: r, names: map[string]int{}, callers: map[string]*plans.Action{}, separable: map[*plans.Action]separable{}}
	s.pool = &plans.Pool{Merge: s.merge}
	if len(l.Inputs) < 2 || !hasBitcode(l.Inputs) {
		return s.follow(&parts.Plan{})
	}
	options, err := r.splitOptions()
	if err != nil {
		return s.follow(parts.Whole(err))
	}
	s.batchArgs = options.BatchArgs()
	modules := make([]span.Span, len(l.Inputs))
	for i, input := range l.Inputs {
		modules[i] = input.Image.Data
	}
	stem, _ := filepath.Abs(l.stem()) // it only has to tell most links apart
	s.memo, err = parts.NewMemo(l.Options.Facts, stem+" "+string(l.Kind), modules,
		options, ownStamp(), facts.Stamp(r.jobs[0][0]), r.jobs, l.Options.CacheDir == "")
	if err != nil {
		return nil, err
	}
	if plan := s.memo.Recall(); plan != nil {
		return s.follow(plan)
	}
	plan, trial := parts.Split(ctx, modules, options)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if trial != nil {
		return s.try(trial)
	}
	s.memo.Keep(plan)
	return s.follow(plan)
}

// ownStamp changes with this program.
func ownStamp() string {
	self, _ := os.Executable() // without it, the stamp says that it is missing
	return facts.Stamp(self)
}

// splitLink gathers the actions of a link in parts.
type splitLink struct {
	*recipe
	batchArgs []string
	memo      *parts.Memo
	actions   []*plans.Action // that have yet to be handed out
	trials    int
	objects   []string
	names     map[string]int           // how many batches have had each
	callers   map[string]*plans.Action // by the text that each assembles

	pool      *plans.Pool
	separable map[*plans.Action]separable // the pool's members
}

// takeActions hands out the actions that have been gathered, and one that comes after them.
func (s *splitLink) takeActions(last *plans.Action) []*plans.Action {
	actions := slices.Concat(s.actions, []*plans.Action{last})
	s.actions = nil
	return actions
}

// follow returns the actions that carry out a plan.
func (s *splitLink) follow(plan *parts.Plan) ([]*plans.Action, error) {
	for _, batch := range plan.Batches {
		if err := s.generate(batch); err != nil {
			return nil, err
		}
	}
	last := s.linkWhole
	if len(plan.Batches) > 0 {
		last = s.linkObjects
	}
	action := last()
	action.Notes = append(action.Notes, plan.Notes...)
	return s.takeActions(action), nil
}

func (s *splitLink) linkWhole() *plans.Action {
	return s.lld(s.link.name(), s.link.Inputs, s.link.output)
}

// splitOptions reads lld's line. It fails on any option not known to mean the
// same for parts as for the whole.
func (r *recipe) splitOptions() (parts.Options, error) {
	options := parts.Options{LLVM: r.link.clang.Major, Level: 2}
	const oldestCompared = 19
	if r.link.clang.Major < oldestCompared {
		return options, fmt.Errorf("parts need clang %d or later", oldestCompared)
	}
	if i := slices.IndexFunc(r.link.Inputs, isCompiled); i >= 0 {
		return options, fmt.Errorf("%s is not bitcode", r.link.Inputs[i].Image.Data.Name())
	}
	args := r.jobs[0][1:]
	for i := 0; i < len(args); i++ {
		arg := args[i]
		option := strings.TrimLeft(arg, "-")
		switch {
		case slices.Contains([]string{"-o", "-L", "-m", "-flavor"}, arg):
			i++
		case hasPrefix(option, "plugin-opt=O", "lto-O"):
			options.Level, _ = strconv.Atoi(option[strings.IndexByte(option, 'O')+1:]) // lld reports a bad one
		case hasPrefix(option, "lto-partitions=", "plugin-opt=lto-partitions="):
			options.Partitions = !strings.HasSuffix(option, "=1")
		case arg == inputsMark, arg != option && isNeutral(option):
		default:
			return options, fmt.Errorf("the effect of %s on a part is not known", arg)
		}
	}
	return options, nil
}

func isNeutral(option string) bool {
	return hasPrefix(option, "L", "plugin-opt=mcpu=", "plugin-opt=-mattr=", "lto-CGO", "threads=", "build-id") ||
		slices.Contains([]string{
			"shared", "no-undefined", "whole-archive", "no-whole-archive", "gc-sections",
			"s", "S", "strip-all", "strip-debug", "fatal-warnings",
			"lto-whole-program-visibility", "plugin-opt=-amdgpu-internalize-symbols",
		}, option)
}

// linkObjects returns the action that links the batches' objects. Should lld reject
// them, the whole link has the last word, and words any error in the user's terms.
func (s *splitLink) linkObjects() *plans.Action {
	command := s.direct(s.objects, s.link.output, "--threads=1")
	action := s.link.newAction(s.link.name(), command, nil)
	action.After = slices.Clone(s.actions)
	action.Run = func(ctx context.Context, job *plans.Job) error {
		output, err := job.Capture(ctx, command)
		if reason, ok := rejection(output, err); ok {
			job.Notef("linked whole after all: %s", reason)
			return s.link.exec(ctx, job, s.linkWhole().Command)
		}
		job.Show(output)
		return err
	}
	return action
}

// rejection returns the first error of an lld that has failed of its own accord, and
// not for a signal or a dispatcher's trouble, which another run may not have.
func rejection(output plans.Output, err error) (string, bool) {
	exit, failed := errors.AsType[*plans.ExitError](err)
	_, message, explained := strings.Cut(string(output.Stderr), "lld: error: ")
	reason, _, _ := strings.Cut(message, "\n")
	return reason, failed && exit.Signal == 0 && explained
}
