package backend

import (
	"context"
	"slices"

	"fatlink/internal/bitcode"
	"fatlink/plans"
)

// generatesCodeInClang reports whether the user asked that clang, and not the
// linker, turn the linked bitcode into code.
func (l *link) generatesCodeInClang() bool {
	asked := l.Options.ClangBackend || len(valuesFor(l.Options.BuiltinBitcode, l.Target)) > 0
	return asked && hasBitcode(l.Inputs) && !l.Options.EmbedBitcode && (isAMDGPU(l.Target) || isNVPTX(l.Target))
}

func (l *link) planClangBackend(ctx context.Context) ([]*plans.Action, error) {
	args := viaClang("-mllvm", l.Options.LLVMArgs...)
	for _, library := range valuesFor(l.Options.BuiltinBitcode, l.Target) {
		args = append(args, viaClang("-Xclang", "-mlink-builtin-bitcode", library)...)
	}
	// OpenMP's optimisations have run, and are not made to run twice.
	args = append(args, "-mllvm", "-openmp-opt-disable")
	return l.planInTwoSteps(ctx, "--lto-emit-llvm", "bc", args...)
}

// planInTwoSteps has the linker stop, by the option emit, at one file with that
// extension. Clang then compiles the file and links it with the other inputs.
func (l *link) planInTwoSteps(ctx context.Context, emit, extension string, clangArgs ...string) ([]*plans.Action, error) {
	if err := l.mergeThinModules(); err != nil {
		return nil, err
	}
	linked := l.file(extension)
	first, err := l.planOptimisation(ctx, linked, emit)
	if err != nil {
		return nil, err
	}
	r, err := l.ask(ctx, append(clangArgs, inputsMark)...)
	if err != nil {
		return nil, err
	}
	objects := slices.DeleteFunc(slices.Clone(l.Inputs), isBitcode)
	command := r.throughClang(append([]string{linked}, paths(objects)...), l.output)
	if isNVPTX(l.Target) {
		if err := r.addCUDATools(command); err != nil {
			return nil, err
		}
	}
	second := l.newAction(l.name(), command, objects)
	second.After, second.Cost, command.Heavy = []*plans.Action{first}, first.Cost, true
	return []*plans.Action{first, second}, nil
}

func (l *link) planOptimisation(ctx context.Context, output, emit string) (*plans.Action, error) {
	ask := l.askAMDGPU
	if isNVPTX(l.Target) {
		ask = l.askNVPTX
	}
	r, err := ask(ctx)
	if err != nil {
		return nil, err
	}
	return l.newAction(l.name()+", optimise", r.direct(paths(l.Inputs), output, emit), l.Inputs), nil
}

// mergeThinModules has LTO make one module of the inputs. A linker that stops at
// bitcode or assembly would write each of ThinLTO's modules over the one before.
func (l *link) mergeThinModules() (err error) {
	for i, input := range l.Inputs {
		if isThin(input) {
			if l.Inputs[i].Image.Data, err = bitcode.AsFullLTO(input.Image.Data); err != nil {
				return err
			}
		}
	}
	return nil
}
