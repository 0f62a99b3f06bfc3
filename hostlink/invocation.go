package hostlink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"fatlink/hostlink/linker"
	"fatlink/hostlink/members"
	"fatlink/internal/linkset"
	"fatlink/plans"
)

// Invocation is the user's link line with fatlink's changes to it. Each change
// is noted, and each temporary file has a name under which users see it.
type Invocation struct {
	link *Link

	front, back []string
	items       map[int][]string // what stands in place of an item of the line
	inputs      map[int]string   // the file that stands in place of the input at a position

	added    []string          // temporary files with no counterpart among the user's
	original map[string]string // what each temporary file is called in messages
	notes    []string
	// reports says that the linker is to list the members that it takes.
	reports bool
}

func (l *Link) newInvocation() *Invocation {
	return &Invocation{link: l, items: map[int][]string{}, inputs: map[int]string{}, original: map[string]string{}}
}

func (inv *Invocation) clone() *Invocation {
	twin := *inv
	twin.front, twin.back = slices.Clone(inv.front), slices.Clone(inv.back)
	twin.added, twin.notes = slices.Clone(inv.added), slices.Clone(inv.notes)
	twin.items, twin.inputs, twin.original = maps.Clone(inv.items), maps.Clone(inv.inputs), maps.Clone(inv.original)
	return &twin
}

func (inv *Invocation) notef(format string, args ...any) {
	inv.notes = append(inv.notes, fmt.Sprintf(format, args...))
}

// addInput puts a temporary file before the user's inputs, where no positional
// option reaches it and every library can serve it. Users see it as <label>.
func (inv *Invocation) addInput(path, label string) {
	inv.front = append(inv.front, path)
	inv.hide(path, label)
	inv.notef("added <%s>", label)
}

// hide keeps a temporary file out of messages, maps and dependency files.
func (inv *Invocation) hide(path, label string) {
	inv.added = append(inv.added, path)
	inv.original[path] = "<" + label + ">"
}

// appendArgs adds arguments after the user's.
func (inv *Invocation) appendArgs(why string, args ...string) {
	inv.back = append(inv.back, args...)
	inv.notef("added %s: %s", plans.Quote(args), why)
}

// replaceItem changes, or with no args drops, an item of the line.
func (inv *Invocation) replaceItem(item int, why string, args ...string) {
	inv.items[item] = args
	if was := plans.Quote(inv.link.Line.Items[item].Args); len(args) == 0 {
		inv.notef("dropped %s: %s", was, why)
	} else {
		inv.notef("replaced %s with %s: %s", was, plans.Quote(args), why)
	}
}

// replaceInput has the linker read a temporary file in place of an input.
func (inv *Invocation) replaceInput(position int, path, why string) {
	was := inv.link.Resolved.Inputs[position].Path()
	inv.inputs[position], inv.original[path] = path, was
	inv.notef("replaced %s with %s", was, why)
}

func (inv *Invocation) args(last []string) []string {
	items := maps.Clone(inv.items)
	for position := range inv.inputs {
		if input := inv.link.Resolved.Inputs[position]; input.Direct {
			items[input.Item] = []string{inv.inputs[position]}
		} else {
			items[input.Item] = inv.respell(input.Item)
		}
	}
	var args []string
	front, back := inv.front, slices.Concat(inv.back, last)
	for i, item := range inv.link.Line.Items {
		if item.Name != "flavor" { // which lld wants first
			args, front = append(args, front...), nil
		}
		if item.Name == "--" && inv.link.Linker.Flavor == linker.GNU { // which ignores the rest
			args, back = append(args, back...), nil
		}
		if replacement, replaced := items[i]; replaced {
			args = append(args, replacement...)
		} else {
			args = append(args, item.Args...)
		}
	}
	return append(args, back...)
}

// respell writes out the files that a script leads to, some of them replaced.
func (inv *Invocation) respell(item int) []string {
	all := inv.link.Resolved.Inputs
	var positions []int
	var inputs []linkset.Input
	for position, input := range all {
		if input.Item != item {
			continue
		}
		if slices.ContainsFunc(all, func(other linkset.Input) bool { return other.Group == input.Group && other.Item != item }) {
			input.Group = 0 // the line's own group is open already
		}
		positions, inputs = append(positions, position), append(inputs, input)
	}
	files := members.Spell(inputs, func(i int) []string {
		if path, replaced := inv.inputs[positions[i]]; replaced {
			return []string{path}
		}
		return nil
	})
	return slices.Concat([]string{"--push-state", "--no-whole-archive", "--no-as-needed"}, files, []string{"--pop-state"})
}

func (inv *Invocation) command() (*plans.Command, []sideFile, error) {
	sideFiles, err := inv.sideFiles()
	if err != nil {
		return nil, nil, err
	}
	var redirections []string
	for _, file := range sideFiles {
		redirections = append(redirections, "--"+file.option+"="+file.temp)
	}
	return &plans.Command{Path: inv.link.Linker.Path, Args: inv.args(redirections), Output: inv.link.Line.Output(), Rename: inv.original}, sideFiles, nil
}

// attempt is one run of the linker. Nothing of it has been shown to the user,
// since a later run may take its place.
type attempt struct {
	inv       *Invocation
	output    plans.Output
	sideFiles []sideFile
	err       error
}

func (inv *Invocation) run(ctx context.Context, job *plans.Job) attempt {
	a := attempt{inv: inv}
	var command *plans.Command
	if command, a.sideFiles, a.err = inv.command(); a.err != nil {
		return a
	}
	if inv.link.adoptEarly(&a, command) {
		return a
	}
	for _, file := range a.sideFiles {
		file.clear()
	}
	if !inv.link.adoptStandby(&a, command) {
		a.output, a.err = job.Capture(ctx, command)
	}
	for _, file := range a.sideFiles {
		a.err = cmp.Or(a.err, file.checkWhole())
	}
	return a
}
