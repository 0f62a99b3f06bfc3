package backend

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// planNVPTX links a cubin. NVIDIA's nvlink takes only cubins; bitcode and
// archives need the clang-nvlink-wrapper that clang puts in front of it.
func (l *link) planNVPTX(ctx context.Context) ([]*plans.Action, error) {
	if err := checkNVIDIAPaths(append(paths(l.Inputs), l.output)...); err != nil {
		return nil, err
	}
	if err := l.checkNVLinkArgs(); err != nil {
		return nil, err
	}
	if l.ltoInWrapper() && hasBitcode(l.Inputs) && !l.Options.EmbedBitcode {
		// That wrapper assembled through clang, which alone knows ptxas's options.
		return l.planInTwoSteps(ctx, "--lto-emit-asm", "s")
	}
	r, err := l.askNVPTX(ctx)
	if err != nil {
		return nil, err
	}
	command, err := r.nvlink(l.Inputs, l.output)
	if err != nil {
		return nil, err
	}
	return []*plans.Action{l.newAction(l.name(), command, l.Inputs)}, nil
}

func (l *link) askNVPTX(ctx context.Context) (*recipe, error) {
	if l.clang.Major <= toolchain.LastWithOwnOpenMPLink { // which cannot be asked to link for this target alone
		_, linker := l.Options.ArgsFor(l.Target)
		job := []string{filepath.Join(l.clang.Dir, "clang-nvlink-wrapper"), "-o", outputMark, "-arch", l.Target.Arch, inputsMark}
		return &recipe{link: l, jobs: [][]string{append(job, linker...)}}, nil
	}
	args := l.linkArgs()
	if l.ltoInWrapper() && hasBitcode(l.Inputs) {
		args = append(args, "-Xlinker", "-plugin-opt="+l.optLevel()) // with -flto, clang adds options that this tool refuses
		if features := l.features(); features != "" {
			args = append(args, viaClang("-Xlinker", "--feature", features)...)
		}
	}
	return l.ask(ctx, args...)
}

// optLevel is the last of the user's levels, from O0 to O3.
func (l *link) optLevel() string {
	compiler, _ := l.Options.ArgsFor(l.Target)
	for i, arg := range slices.Backward(compiler) {
		isAnotherTools := i > 0 && hasPrefix(compiler[i-1], "-X")
		if slices.Contains([]string{"-O0", "-O1", "-O2", "-O3"}, arg) && !isAnotherTools {
			return arg[1:]
		}
	}
	return "O2"
}

// nvlink returns the shortest way to run the recipe.
func (r *recipe) nvlink(inputs []Input, output string) (*plans.Command, error) {
	isPTX := func(input Input) bool { return input.Image.Format == bundler.PTX }
	if !r.runs("clang-nvlink-wrapper") || slices.ContainsFunc(inputs, isPTX) {
		command := r.throughClang(paths(inputs), output)
		return command, r.addCUDATools(command)
	}
	command := r.direct(paths(inputs), output)
	if slices.Contains(command.Args, "--lto-emit-llvm") {
		return command, nil
	}
	args, ok := plainNVLinkArgs(command.Args)
	if !ok {
		command.Env = r.link.ownTempDir()
		return command, r.addCUDATools(command)
	}
	nvlink, err := cudaTool("nvlink", r.cudaPath())
	command.Path, command.Args = nvlink, args
	return command, err
}

// addCUDATools makes the command's result depend on the programs that it may start.
func (r *recipe) addCUDATools(command *plans.Command) error {
	nvlink, err := cudaTool("nvlink", r.cudaPath())
	if err != nil || command.Files == nil {
		return err
	}
	command.Files.Tools = append(command.Files.Tools, nvlink)
	if ptxas, err := cudaTool("ptxas", r.cudaPath()); err == nil {
		command.Files.Tools = append(command.Files.Tools, ptxas)
	}
	return nil
}

// plainNVLinkArgs translates a line for clang-nvlink-wrapper that leaves it
// nothing to do but copy cubins. nvlink's messages then name our own files.
func plainNVLinkArgs(args []string) (plain []string, ok bool) {
	var cubins []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case (arg == "-o" || arg == "-arch") && i+1 < len(args):
			plain = append(plain, arg, args[i+1])
			i++
		case hasPrefix(arg, "-L") && arg != "-L":
			plain = append(plain, "-L", arg[len("-L"):])
		case hasPrefix(arg, "--cuda-path=", "--plugin-opt=-mattr="):
		case !hasPrefix(arg, "-") && strings.HasSuffix(arg, ".cubin"):
			cubins = append(cubins, arg)
		default:
			return nil, false
		}
	}
	return append(plain, cubins...), true
}

// checkNVLinkArgs refuses the ways of resolving symbols that nvlink lacks.
func (l *link) checkNVLinkArgs() error {
	_, linker := l.Options.ArgsFor(l.Target)
	for _, arg := range linker {
		if hasPrefix(arg, "--wrap=", "--defsym=") {
			return diag.Errorf(arg, "concerns code for %s, whose linker has no such option", l.Target.Arch).
				WithFix("call the function by its final name in device code, and compile any wrapper for the host alone")
		}
	}
	return nil
}

// checkNVIDIAPaths refuses names that NVIDIA's tools have no way to be given.
func checkNVIDIAPaths(paths ...string) error {
	for _, path := range paths {
		if strings.Contains(path, `"`) {
			return diag.Errorf(path, "NVIDIA's tools cannot open a path with a double quote in it").
				WithFix("set FATLINK_TMPDIR to another folder, and do not save temporaries under such a name")
		}
	}
	return nil
}

// cudaPath is the toolkit that clang found; empty if it found none.
func (r *recipe) cudaPath() string {
	root := r.link.Options.CUDAPath
	for _, arg := range slices.Concat(r.jobs...) {
		if path, ok := strings.CutPrefix(arg, "--cuda-path="); ok {
			root = path
		}
	}
	return root
}

// cudaTool finds one of NVIDIA's programs where LLVM's tools look for it.
func cudaTool(name, root string) (string, error) {
	if path, ok := toolchain.FindIn(filepath.Join(root, "bin"), name); ok && root != "" {
		return path, nil
	}
	if path, ok := toolchain.Find(name); ok {
		return path, nil
	}
	return "", diag.Errorf(name, "is needed for NVIDIA targets, and was not found").
		WithFix("name the CUDA toolkit with --cuda-path, or put its bin folder on PATH")
}
