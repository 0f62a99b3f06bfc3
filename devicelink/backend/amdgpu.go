package backend

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// planAMDGPU links a code object with lld, which also generates the code.
func (l *link) planAMDGPU(ctx context.Context) ([]*plans.Action, error) {
	r, err := l.askAMDGPU(ctx)
	if err != nil {
		return nil, err
	}
	if !r.runs("ld.lld", "lld") {
		return []*plans.Action{l.newAction(l.name(), r.throughClang(paths(l.Inputs), l.output), l.Inputs)}, nil
	}
	return r.inParts(ctx)
}

func (l *link) askAMDGPU(ctx context.Context) (*recipe, error) {
	args := slices.Concat([]string{"-flto", "-Wl,--no-undefined"}, l.linkArgs())
	if l.clang.Major <= toolchain.LastWithOwnOpenMPLink { // whose driver keeps -mcpu from lld
		args = append(args, "-Xlinker", "-plugin-opt=mcpu="+l.Target.Processor())
	}
	if l.ltoInWrapper() {
		if features := l.features(); features != "" {
			args = append(args, "-Xlinker", "-plugin-opt=-mattr="+features)
		}
		if !slices.ContainsFunc(l.Inputs, isCompiled) {
			args = append(args, "-Wl,--lto-whole-program-visibility")
		}
		if _, linker := l.Options.ArgsFor(l.Target); !slices.Contains(linker, allowDuplicates) {
			if l.warnings = l.toleratedDuplicates(); l.warnings != nil {
				args = append(args, "-Wl,"+allowDuplicates)
			}
		}
	}
	r, err := l.ask(ctx, args...)
	if lld := l.Options.LLD; err == nil && lld != "" && r.runs("ld.lld") && filepath.Dir(lld) != l.clang.Dir {
		r.jobs = [][]string{slices.Concat([]string{lld, "-flavor", "gnu"}, r.jobs[0][1:])}
	}
	return r, err
}

// lld returns the action that runs the recipe's lld on inputs, with extra
// arguments at the end of its line.
func (r *recipe) lld(name string, inputs []Input, output string, extra ...string) *plans.Action {
	command := r.direct(paths(inputs), output, extra...)
	if !mentions(command.Args, "-threads") {
		command.ThreadsArg = "--threads=%d"
	}
	if command.Files != nil && r.link.suitsThinLTOCache(command.Args) {
		command.Args = append(command.Args, r.link.Options.thinLTOCache(inputs)...)
	}
	return r.link.newAction(name, command, inputs)
}

// suitsThinLTOCache reports whether lld's own cache can serve a link with these
// arguments. A hit prints no remarks, and its key has neither the plugins and other
// files that LLVM's options name nor, before LLVM 16, those options themselves.
func (l *link) suitsThinLTOCache(args []string) bool {
	const firstToKeyOptions = 16
	for _, arg := range joinLLVMOptions(args) {
		forLLVM := hasPrefix(strings.TrimLeft(arg, "-"), "plugin-opt=-", "mllvm=")
		if forLLVM && (l.clang.Major < firstToKeyOptions || isFile(arg[strings.LastIndexByte(arg, '=')+1:])) {
			return false
		}
	}
	return !mentions(args, "-thinlto-cache-dir", "remarks", "-print", "-load")
}

// thinLTOCache returns lld's options for keeping the code of ThinLTO inputs.
func (o *Options) thinLTOCache(inputs []Input) []string {
	if o.CacheDir == "" || !slices.ContainsFunc(inputs, isThin) {
		return nil
	}
	if o.checkSelfContained(inputs) != nil { // lld's key would miss those files too
		return nil
	}
	return []string{"--thinlto-cache-dir=" + plans.OpenCache(o.CacheDir, 0).ThinLTODir()}
}

// mentions reports whether the name of some option contains one of the parts.
func mentions(args []string, parts ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		return hasPrefix(arg, "-") && !hasPrefix(arg, "-L") &&
			slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(arg, part) })
	})
}
