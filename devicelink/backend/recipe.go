package backend

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/toolchain"
	"fatlink/plans"
)

// These stand for the names that differ from link to link, so that clang's
// answer can be remembered. The inputs' one must exist.
const (
	inputsMark = os.DevNull
	outputMark = "<image>"
	sideMark   = "<side>"
)

// recipe is how clang links for a target. Asking clang gives every option its
// meaning, known to us or not; running its answer ourselves saves a process and
// shows what the result depends on.
type recipe struct {
	link *link
	line []string   // clang's arguments
	jobs [][]string // what clang runs for them
}

// clangLine returns the arguments with which clang links the inputs. The
// options in extra come before the user's.
func (l *link) clangLine(extra ...string) []string {
	line := []string{"-o", outputMark, "--target=" + l.Target.Triple}
	if l.clang.Major >= 16 { // which began to read configuration files unasked
		line = append(line, "--no-default-config")
	}
	compiler, linker := l.Options.ArgsFor(l.Target)
	if !l.ltoInWrapper() {
		line = append(line, "-dumpdir", sideMark)
	} else if !mentions(linker, "-plugin-opt=O", "-lto-O") { // this clang would put its own level last
		line = append(line, "-O2")
	}
	switch arch := l.Target.Arch; {
	case arch == "":
	case isAMDGPU(l.Target):
		line = append(line, "-mcpu="+arch)
	default:
		line = append(line, "-march="+arch)
	}
	if isNVPTX(l.Target) && l.Options.CUDAPath != "" {
		line = append(line, "--cuda-path="+l.Options.CUDAPath)
	}
	if isNVPTX(l.Target) { // nvlink knows no such option, and its LTO takes the first definition anyway
		linker = slices.DeleteFunc(linker, func(arg string) bool { return arg == allowDuplicates })
	}
	return slices.Concat(line, extra, viaClang("-Xlinker", linker...), compiler)
}

// linkArgs are the inputs, and the options of a step that optimises them.
func (l *link) linkArgs() []string {
	args := []string{inputsMark}
	if l.Options.NoLTO && !isSPIRV(l.Target) {
		args = slices.Concat([]string{"-x", "ir", inputsMark, "-x", "none"}, viaClang("-mllvm", l.Options.LLVMArgs...))
	}
	for _, option := range l.Options.LLVMArgs {
		args = append(args, "-Xlinker", "--plugin-opt="+option)
	}
	if l.Options.SaveTemps && hasBitcode(l.Inputs) {
		args = append(args, "-Wl,--save-temps")
	}
	if l.Options.EmbedBitcode && hasBitcode(l.Inputs) {
		args = append(args, "-Wl,--lto-emit-llvm")
	}
	return args
}

// viaClang puts one of clang's forwarding options before each value.
func viaClang(option string, values ...string) []string {
	var args []string
	for _, value := range values {
		args = append(args, option, value)
	}
	return args
}

// ask learns what clang runs for clangLine(extra).
func (l *link) ask(ctx context.Context, extra ...string) (*recipe, error) {
	line := l.clangLine(extra...)
	if l.Options.NoLTO && !isSPIRV(l.Target) {
		line = append(line, "-flto=none")
	}
	line = append(line, "-Wno-unused-command-line-argument")
	jobs, err := l.clang.RememberedJobs(ctx, line)
	if err != nil {
		return nil, err
	}
	return &recipe{link: l, line: line, jobs: jobs}, nil
}

// runs reports whether the recipe is one run of that tool on the inputs.
func (r *recipe) runs(tools ...string) bool {
	return len(r.jobs) == 1 && slices.Contains(tools, toolchain.Unversioned(filepath.Base(r.jobs[0][0])))
}

// direct returns the recipe's one job as a command, with extra arguments at its end.
func (r *recipe) direct(inputs []string, output string, extra ...string) *plans.Command {
	args := slices.Concat(r.jobs[0][1:], extra)
	return &plans.Command{
		Path:  r.jobs[0][0],
		Args:  r.fill(args, inputs, output),
		Files: r.link.files(args, inputs, output),
	}
}

// throughClang returns a command that leaves it to clang to run the jobs.
func (r *recipe) throughClang(inputs []string, output string) *plans.Command {
	// The jobs name the same libraries, and the folders that clang adds for them.
	line := slices.DeleteFunc(slices.Clone(r.line), func(arg string) bool { return strings.HasPrefix(arg, "-l") })
	files := r.link.files(line, inputs, output)
	for _, job := range r.jobs {
		reads, ok := filesRead(job)
		if !ok || files == nil {
			files = nil
			break
		}
		files.Tools = append(files.Tools, job[0])
		files.Reads = append(files.Reads, reads...)
	}
	return &plans.Command{Path: r.link.clang.Path, Args: r.fill(r.line, inputs, output), Env: r.link.ownTempDir(), Files: files}
}

// ownTempDir is the environment for tools that leave their temporary files
// behind when they fail or are killed.
func (l *link) ownTempDir() []string { return []string{"TMPDIR=" + l.Dir} }

// fill puts the real names in place of the marks.
func (r *recipe) fill(args, inputs []string, output string) []string {
	names := strings.NewReplacer(outputMark, output, sideMark, r.link.stem()+".img.")
	filled := make([]string, 0, len(args)+len(inputs))
	for i, arg := range args {
		if arg == inputsMark && inputs != nil && (i == 0 || args[i-1] != "-Xlinker") {
			filled, inputs = append(filled, inputs...), nil
		} else {
			filled = append(filled, names.Replace(arg))
		}
	}
	return filled
}

// features are the target features that the bitcode inputs were compiled with,
// joined by commas. The last setting of each wins.
func (l *link) features() string {
	var features []string
	for _, feature := range l.Target.Features() { // which a bundle's images do not list
		features = append(features, feature[len(feature)-1:]+feature[:len(feature)-1])
	}
	for _, input := range l.Inputs {
		for feature := range strings.SplitSeq(input.Image.Features, ",") {
			if isBitcode(input) && feature != "" {
				features = slices.DeleteFunc(features, func(old string) bool { return old[1:] == feature[1:] })
				features = append(features, feature)
			}
		}
	}
	return strings.Join(features, ",")
}
