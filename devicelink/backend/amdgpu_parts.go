package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/devicelink/parts"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
	"fatlink/plans"
)

// inParts returns the actions of an amdgcn link: one that generates code for
// each batch of independent parts and one that links the results, or else the
// whole link alone.
func (r *recipe) inParts(ctx context.Context) ([]*plans.Action, error) {
	l := r.link
	whole := func(notes ...string) []*plans.Action {
		action := r.lld(l.name(), l.Inputs, l.output)
		action.Notes = append(action.Notes, notes...)
		return []*plans.Action{action}
	}
	if len(l.Inputs) < 2 || !hasBitcode(l.Inputs) {
		return whole(), nil
	}
	options, err := r.splitOptions()
	if err != nil {
		return whole("linked whole: " + err.Error()), nil
	}
	modules := make([]span.Span, len(l.Inputs))
	for i, input := range l.Inputs {
		modules[i] = input.Image.Data
	}
	stem, _ := filepath.Abs(l.stem()) // it only has to tell most links apart
	plan := parts.Remembered(ctx, l.Options.Facts, stem+" "+string(l.Kind), modules, options)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(plan.Batches) == 0 {
		return whole(plan.Notes...), nil
	}

	s := &splitLink{recipe: r, names: map[string]int{}, callers: map[string]*plans.Action{}, separable: map[*plans.Action]separable{}}
	s.pool = &plans.Pool{Merge: s.merge}
	for _, batch := range plan.Batches {
		if err := s.generate(batch); err != nil {
			return nil, err
		}
	}
	final := s.linkObjects()
	final.Notes = plan.Notes
	return append(s.actions, final), nil
}

// splitLink gathers the actions of a link in parts.
type splitLink struct {
	*recipe
	actions []*plans.Action
	objects []string
	names   map[string]int           // how many batches have had each
	callers map[string]*plans.Action // by the text that each assembles

	pool      *plans.Pool
	separable map[*plans.Action]separable // the pool's members
}

// splitOptions reads lld's line. It fails on any option not known to mean the
// same for parts as for the whole.
func (r *recipe) splitOptions() (parts.Options, error) {
	options := parts.Options{Inlines: true}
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
			options.Inlines = !strings.HasSuffix(option, "O0") && !strings.HasSuffix(option, "O1")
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

// generate adds the action that turns a batch into one object.
func (s *splitLink) generate(batch parts.Batch) error {
	l := s.link
	stem := filepath.Join(l.Dir, fmt.Sprintf("part-%d", len(s.objects)))
	inputs := make([]Input, len(batch.Inputs))
	for i, index := range batch.Inputs {
		inputs[i] = l.Inputs[index]
	}
	files, object := paths(inputs), stem+".o"
	var extra []string
	if len(batch.Foreign) > 0 {
		foreign := stem + "-foreign.o"
		if err := writeClaims(foreign, batch.Foreign); err != nil {
			return err
		}
		files, extra = slices.Insert(files, 0, foreign), append(extra, allowDuplicates)
	}
	var after []*plans.Action
	if batch.Callers != "" {
		assemble, err := s.assemble(batch.Callers, stem+"-callers")
		if err != nil {
			return err
		}
		files, after = append(files, assemble.Command.Files.Outputs...), append(after, assemble)
	}
	name, notes := s.describe(batch)
	action := l.newAction(name, s.codeGenerator(files, object, extra...), inputs)
	action.After, action.Notes = append(action.After, after...), notes

	command, finishing := action.Command, "ungroup"
	command.Finish = func() error { return ungroup(object) }
	if len(batch.Separable) > 0 {
		action.Pool, s.separable[action] = s.pool, separable{inputs, batch.Separable, object}
		finishing = "cut out " + strings.Join(batch.Separable, "\x00")
		command.Finish = func() error { return cutOutInPlace(object, batch.Separable) }
	}
	if command.Files != nil {
		command.Files.Finishing = finishing
	}
	s.actions, s.objects = append(s.actions, action), append(s.objects, object)
	return nil
}

// codeGenerator returns the command that compiles some bitcode files to one object.
func (s *splitLink) codeGenerator(files []string, object string, extra ...string) *plans.Command {
	command := s.direct(files, object)
	// Choosing one ThinLTO module, where there is none, stops lld once it has generated the code.
	own := []string{"--lto-partitions=1", "--threads=1", "--lto-obj-path=" + object, "--thinlto-single-module=none"}
	command.Args = slices.Concat(command.Args, own, extra)
	return command
}

// describe names a batch after its first module, so that the name outlasts edits.
func (s *splitLink) describe(batch parts.Batch) (name string, notes []string) {
	var own, borrowed []string
	for _, index := range batch.Inputs {
		name := s.link.Inputs[index].Image.Data.Name()
		if _, isOwn := slices.BinarySearch(batch.Own, index); isOwn {
			own = append(own, name)
		} else {
			borrowed = append(borrowed, name)
		}
	}
	if len(own) > 1 {
		notes = append(notes, "with "+strings.Join(own[1:], ", "))
	}
	if len(borrowed) > 0 {
		notes = append(notes, "borrows from "+strings.Join(borrowed, ", "))
	}
	name = s.link.name() + " part " + own[0]
	if s.names[name]++; s.names[name] > 1 { // an archive may hold two members of one name
		name += fmt.Sprintf(" #%d", s.names[name])
	}
	return name, notes
}

// assemble returns the action that turns a module's text into bitcode.
func (s *splitLink) assemble(text, stem string) (*plans.Action, error) {
	if action := s.callers[text]; action != nil {
		return action, nil
	}
	l, source, output := s.link, stem+".ll", stem+".o"
	if err := scratch.Copy(source, strings.NewReader(text)); err != nil {
		return nil, err
	}
	action := l.newAction(fmt.Sprintf("%s callers %d", l.name(), len(s.callers)+1), &plans.Command{
		Path:  l.clang.Path,
		Args:  []string{"-cc1", "-triple", l.Target.Triple, "-Wno-override-module", "-emit-llvm-bc", "-disable-llvm-passes", "-x", "ir", source, "-o", output},
		Files: &plans.Files{Inputs: []string{source}, Outputs: []string{output}},
	}, nil)
	action.Notes = []string{"stands in for other parts' calls of shared functions"}
	s.callers[text], s.actions = action, append(s.actions, action)
	return action, nil
}

// linkObjects returns the action that links the batches' objects. Should lld reject
// them, the whole link has the last word, and words any error in the user's terms.
func (s *splitLink) linkObjects() *plans.Action {
	command := s.direct(s.objects, s.link.output, "--threads=1")
	action := s.link.newAction(s.link.name(), command, nil)
	action.After = slices.Clone(s.actions)
	action.Run = func(ctx context.Context, job *plans.Job) error {
		output, err := job.Capture(ctx, command)
		if exit, ok := errors.AsType[*plans.ExitError](err); ok && exit.Signal == 0 {
			reason, _, _ := bytes.Cut(output.Stderr, []byte("\n"))
			job.Notef("linked whole after all: %s", reason)
			return s.link.exec(ctx, job, s.lld(s.link.name(), s.link.Inputs, s.link.output).Command)
		}
		job.Show(output)
		return err
	}
	return action
}
