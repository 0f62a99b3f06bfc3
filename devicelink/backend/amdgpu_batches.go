package backend

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/devicelink/parts"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

// generate adds the action that turns a batch into one object.
func (s *splitLink) generate(batch parts.Batch) error {
	stem := filepath.Join(s.link.Dir, fmt.Sprintf("part-%d", len(s.objects)))
	object := stem + ".o"
	name, notes := s.describe(batch)
	action, err := s.compile(name, batch, stem, func(files []string) *plans.Command { return s.codeGenerator(files, object) })
	if err != nil {
		return err
	}
	action.Notes = notes
	if symbols := batch.Separable; len(symbols) > 0 {
		action.Pool, s.separable[action] = s.pool, separable{s.inputsOf(batch), symbols, object}
		finishWith(action.Command, fmt.Sprintf("cut out %q", symbols), func() error { return cutOutInPlace(object, symbols) })
	} else {
		finishWith(action.Command, "ungroup", func() error { return ungroup(object) })
	}
	s.actions, s.objects = append(s.actions, action), append(s.objects, object)
	return nil
}

// finishWith has a command's output reworked. The words go into its cache key, so
// they must change when the work does.
func finishWith(command *plans.Command, words string, finish func() error) {
	if command.Finish = finish; command.Files != nil {
		command.Files.Finishing = words
	}
}

func (s *splitLink) inputsOf(batch parts.Batch) []Input {
	inputs := make([]Input, len(batch.Inputs))
	for i, index := range batch.Inputs {
		inputs[i] = s.link.Inputs[index]
	}
	return inputs
}

// compile returns an action that runs lld on a batch, with the further files that
// this needs named after stem.
func (s *splitLink) compile(name string, batch parts.Batch, stem string, lld func(files []string) *plans.Command) (*plans.Action, error) {
	inputs := s.inputsOf(batch)
	files := paths(inputs)
	var extra []string
	if len(batch.Foreign) > 0 {
		foreign := stem + "-foreign.o"
		if err := writeClaims(foreign, batch.Foreign); err != nil {
			return nil, err
		}
		files, extra = slices.Insert(files, 0, foreign), append(extra, allowDuplicates)
	}
	var after []*plans.Action
	if batch.Callers != "" {
		assemble, err := s.assemble(batch.Callers, stem+"-callers")
		if err != nil {
			return nil, err
		}
		files, after = append(files, assemble.Command.Files.Outputs...), append(after, assemble)
	}
	command := lld(files)
	command.Args = append(command.Args, extra...)
	action := s.link.newAction(name, command, inputs)
	action.After = append(action.After, after...)
	return action, nil
}

// codeGenerator returns the command that compiles some bitcode files to one object.
func (s *splitLink) codeGenerator(files []string, object string) *plans.Command {
	command := s.direct(files, object)
	// Choosing one ThinLTO module, where there is none, stops lld once it has generated the code.
	command.Args = append(command.Args, "--lto-partitions=1", "--threads=1", "--lto-obj-path="+object, "--thinlto-single-module=none")
	command.Args = append(command.Args, s.batchArgs...)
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
