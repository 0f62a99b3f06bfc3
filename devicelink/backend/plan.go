package backend

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fatlink/bundler"
	"fatlink/internal/bitcode"
	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// Plan plans a job's link with the back end for its triple. The inputs are not
// yet on disk, so it reads only their images and symbols.
func Plan(ctx context.Context, job *Job) (*Linked, error) {
	if IsCPU(job.Target) {
		linked, err := planCPU(ctx, job)
		if err == nil {
			(&link{Job: job}).reword(linked.Actions[0])
		}
		return linked, err
	}
	l, err := newLink(job)
	if err != nil {
		return nil, err
	}
	if l.Options.EmbedBitcode {
		if err := l.mergeThinModules(); err != nil {
			return nil, err
		}
	}
	var actions []*plans.Action
	switch {
	case l.generatesCodeInClang():
		actions, err = l.planClangBackend(ctx)
	case isAMDGPU(job.Target):
		actions, err = l.planAMDGPU(ctx)
	case isNVPTX(job.Target):
		actions, err = l.planNVPTX(ctx)
	default:
		actions, err = l.planOther(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := l.finish(actions); err != nil {
		return nil, err
	}
	if last := actions[len(actions)-1]; l.warnings != nil {
		run := last.Run
		last.Run = func(ctx context.Context, job *plans.Job) error {
			job.Show(plans.Output{Stderr: []byte(strings.Join(l.warnings, ""))})
			return run(ctx, job)
		}
	}
	return &Linked{Kind: job.Kind, Target: job.Target, Format: l.format(), Path: l.output, Actions: actions}, nil
}

// finish finds the actions' tools, and has their messages reworded.
func (l *link) finish(actions []*plans.Action) (err error) {
	found := map[string]string{} // a split link runs one tool many times
	for _, action := range actions {
		command := action.Command
		if command == nil {
			continue
		}
		l.reword(action)
		if found[command.Path] == "" {
			if found[command.Path], err = l.tool(command.Path); err != nil {
				return err
			}
		}
		command.Path = found[command.Path]
	}
	return nil
}

func (l *link) reword(action *plans.Action) {
	if action.Run == nil {
		action.Run = func(ctx context.Context, job *plans.Job) error { return l.exec(ctx, job, action.Command) }
	}
}

// IsCPU reports whether the target is a processor that fatlink links for by itself.
func IsCPU(target bundler.Target) bool {
	return slices.Contains([]string{"x86_64", "aarch64"}, machine(target)) && strings.Contains(target.Triple, "-linux")
}

// Extension ends the name of an input's file, since nvlink and clang go by it.
func Extension(image bundler.Image) string {
	switch {
	case image.Format == bundler.PTX:
		return ".s"
	case image.Format != bundler.Bitcode && isNVPTX(image.Target):
		return ".cubin"
	}
	return ".o"
}

func isAMDGPU(target bundler.Target) bool { return hasPrefix(target.Triple, "amdgcn", "amdgpu") }
func isNVPTX(target bundler.Target) bool  { return hasPrefix(target.Triple, "nvptx") }
func isSPIRV(target bundler.Target) bool  { return hasPrefix(target.Triple, "spir") }

// machine is the first field of the target's triple.
func machine(target bundler.Target) string {
	first, _, _ := strings.Cut(target.Triple, "-")
	return first
}

// link is a job together with its toolchain.
type link struct {
	*Job
	clang  *toolchain.Clang
	output string
	// warnings are shown with the messages of the last action.
	warnings []string
}

func newLink(job *Job) (*link, error) {
	clang, err := job.Options.Clang()
	if err != nil {
		return nil, err
	}
	l := &link{Job: job, clang: clang}
	l.output = l.file("img")
	return l, nil
}

// tool finds a program that clang named. It gives a bare name for one that it lacks.
func (l *link) tool(name string) (string, error) {
	if filepath.IsAbs(name) && !toolchain.IsFatlink(name) {
		return name, nil
	}
	for _, folder := range l.Options.ToolFolders {
		if path, ok := toolchain.FindIn(folder, filepath.Base(name)); ok {
			return path, nil
		}
	}
	return l.clang.Program(filepath.Base(name))
}

// label is the shortest name by which users know the target.
func (l *link) label() string { return cmp.Or(l.Target.Arch, l.Target.Triple) }

// name is what users see of the link.
func (l *link) name() string { return "device link " + l.label() }

// stem starts the name of each file that the link leaves to the user.
func (l *link) stem() string {
	return l.Options.output() + "." + machine(l.Target) + "." + l.Target.Arch
}

// file names one of the link's own files. Tools save their temporaries beside
// their output, so with SaveTemps it is in the current folder.
func (l *link) file(extension string) string {
	if l.Options.SaveTemps {
		return "./" + filepath.Base(l.stem()) + "." + extension
	}
	return filepath.Join(l.Dir, "image."+extension)
}

func (l *link) format() bundler.Format {
	if l.Options.EmbedBitcode && hasBitcode(l.Inputs) {
		return bundler.Bitcode
	}
	return bundler.Object
}

// ltoInWrapper reports whether this clang's own wrapper does the link-time
// optimisation. Its driver then neither expects bitcode nor knows the features.
func (l *link) ltoInWrapper() bool { return l.clang.Major <= 19 }

func isBitcode(input Input) bool     { return input.Image.Format == bundler.Bitcode }
func isCompiled(input Input) bool    { return !isBitcode(input) }
func hasBitcode(inputs []Input) bool { return slices.ContainsFunc(inputs, isBitcode) }

func isThin(input Input) bool {
	if !isBitcode(input) {
		return false
	}
	thin, _ := bitcode.IsThinLTO(input.Image.Data) // the linker reports damage
	return thin
}

func paths(inputs []Input) []string {
	list := make([]string, len(inputs))
	for i, input := range inputs {
		list[i] = input.Path
	}
	return list
}

// newAction makes the action that runs command on some of the link's inputs.
func (l *link) newAction(name string, command *plans.Command, inputs []Input) *plans.Action {
	// Rough rates: they only have to rank the links.
	const (
		start          = 20 * time.Millisecond
		perBitcodeByte = 8 * time.Microsecond
		perObjectByte  = 5 * time.Nanosecond
	)
	action := &plans.Action{Name: name, After: slices.Clip(l.After), Cost: start, Command: command}
	command.Rename = make(map[string]string, len(inputs))
	for _, input := range inputs {
		command.Rename[input.Path] = input.Image.Data.Name()
		rate := perObjectByte
		if isBitcode(input) {
			rate, command.Heavy = perBitcodeByte, true
		}
		action.Cost += rate * time.Duration(input.Image.Data.Size())
	}
	if command.Files != nil {
		command.Files.Incomplete = func() error { return l.Options.checkSelfContained(inputs) }
	}
	if _, isSet := os.LookupEnv("GLIBC_TUNABLES"); command.Heavy && !isSet {
		command.Env = append(command.Env, hugeHeap)
	}
	return action
}

// hugeHeap has glibc grow the heap by huge pages, which spares a code generator
// half of its page faults. Other C libraries ignore it.
const hugeHeap = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"
