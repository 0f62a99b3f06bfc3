package hostlink

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"fatlink/hostlink/attributes"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// errFindings stops the steps when the findings say all there is to say.
var errFindings = errors.New("the attributes cannot be merged")

// takeOptions removes from the line the options that the steps carry out.
func (s *steps) takeOptions(inv *Invocation) error {
	isAArch64 := s.Resolved.Machine.Machine == elf.EM_AARCH64
	for i, item := range s.Line.Items {
		var taken bool
		var err error
		switch {
		case item.Name == "z" && isAArch64:
			taken, err = s.options.Take(item.Value)
		case item.Name == boundsOption:
			taken, err = true, s.takeFormat(item)
		}
		if err != nil {
			return err
		}
		if taken {
			inv.replaceItem(i, "fatlink carries it out")
		}
	}
	return nil
}

// compiledLater returns a test for the objects whose code is made during the link.
func (s *steps) compiledLater() func(*linkset.Taken) bool {
	gccPlugin, fatObjects := s.Line.Has("plugin") && s.Linker.Flavor != linker.LLD, s.Line.Enabled("fat-lto-objects") // lld ignores plugins
	return func(t *linkset.Taken) bool {
		return t.Bitcode || t.ELF != nil && (gccPlugin || fatObjects) && slices.ContainsFunc(t.ELF.Sections, func(section elfobj.Section) bool {
			return gccPlugin && strings.HasPrefix(section.Name, ".gnu.lto_") || fatObjects && section.Name == ".llvm.lto"
		})
	}
}

// mergeAttributes plans the link. inputs has an entry for each taken object, with
// no name if it takes no part.
func (s *steps) mergeAttributes(inputs []attributes.Input, bitcode bool) error {
	machine := s.Resolved.Machine
	link := attributes.Link{
		Header: machine, Linker: s.Linker, Options: s.options, Bitcode: bitcode, Registers: s.registers,
		Relocatable: s.Line.OutputKind() == ldline.Relocatable, Objects: inputs[:0],
	}
	s.objects = make([]*linkset.Taken, 0, len(inputs))
	for i, input := range inputs {
		if input.Name != "" {
			link.Objects, s.objects = append(link.Objects, input), append(s.objects, s.set.Taken[i])
		}
	}
	link.Objects = append(link.Objects, s.skimmed...)
	seen := map[*linkset.Shared]bool{nil: true}
	for _, input := range s.Resolved.Inputs {
		if library := input.Shared; !seen[library] && library.ELF.SameMachine(machine) {
			marks, err := attributes.ReadMarks(library.ELF)
			if err != nil {
				return err
			}
			seen[library], link.Libraries = true, append(link.Libraries, attributes.Input{Name: library.Path, Marks: marks})
		}
	}
	s.plan = attributes.NewPlan(link)
	if s.findings = s.plan.Diagnostics; s.findings.Failed() {
		return errFindings
	}
	return nil
}

// applyAttributes makes the invocation lead the linker to the merged features.
func (s *steps) applyAttributes(ctx context.Context, inv *Invocation) (*Invocation, error) {
	copies := map[*linkset.Object]span.List{}
	replaceable := s.replaceable()
	for _, index := range s.plan.Rewrites {
		object := s.objects[index].Object
		if !replaceable(object) {
			s.plan.Unreplaced(index)
			continue
		}
		var err error
		if copies[object], err = s.plan.Rewrite(object.ELF); err != nil {
			return nil, err
		}
	}
	if err := inv.substitute(ctx, copies, "a copy whose property note has the merged features"); err != nil {
		return nil, err
	}
	if len(s.plan.Args) > 0 {
		inv.appendArgs("the linker's share in setting the features", s.plan.Args...)
	}
	object, err := s.plan.Object()
	if object == nil || err != nil {
		return inv, err
	}
	path, err := s.writeTemp("property-note.o", object)
	inv.addInput(path, "property note")
	return inv, err
}

// finishAttributes corrects the output of the last link.
func (s *steps) finishAttributes() error {
	if s.plan == nil {
		return nil
	}
	return withLinked(s.Line.Output(), func(linked *elfobj.File) error {
		found, err := s.plan.Finish(linked, s.Line.Output())
		if s.findings = slices.Concat(s.plan.Diagnostics, found); err == nil && found.Failed() {
			return errFindings
		}
		return err
	})
}

// report adds the warnings to what the last link printed, and returns all the errors.
func (s *steps) report(err error) error {
	warnings, faults := s.findings.Messages(attributes.Warning), s.findings.Messages(attributes.Fatal)
	switch {
	case s.Line.Has("no-warnings", "w"):
	case s.Line.Enabled("fatal-warnings"):
		faults = append(warnings, faults...)
	default:
		for _, warning := range warnings {
			s.last.output.Stderr = fmt.Appendf(s.last.output.Stderr, "fatlink: warning: %v\n", warning)
		}
	}
	switch {
	case len(faults) == 0:
		return err
	case errors.Is(err, errFindings):
		err = nil
	}
	return multierror.Append(nil, append(faults, err)...)
}
