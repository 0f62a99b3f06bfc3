package backend

import (
	"context"
	"slices"
)

// LTOArgs returns the options with which a linker generates code for a CPU
// device's bitcode inputs, and the files that those options name. lld has LLVM
// built in; any other linker loads clang's plugin. A job with no bitcode needs none.
func LTOArgs(ctx context.Context, job *Job, isLLD bool) (args, reads []string, err error) {
	if !hasBitcode(job.Inputs) {
		return nil, nil, nil
	}
	l, err := newLink(job)
	if err != nil {
		return nil, nil, err
	}
	line := slices.Concat([]string{"-shared", "-nostdlib", "-flto"}, l.linkArgs())
	jobs, err := l.clang.RememberedJobs(ctx, l.clangLine(line...))
	if err != nil || len(jobs) == 0 {
		return nil, nil, err
	}
	_, own := job.Options.ArgsFor(job.Target)
	linker := (&recipe{link: l}).fill(jobs[len(jobs)-1], nil, l.output)
	for i, arg := range linker {
		switch {
		case slices.Contains(own, arg): // the caller passes these
		case arg == "-plugin" && !isLLD && i+1 < len(linker):
			args, reads = append(args, arg, linker[i+1]), append(reads, linker[i+1])
		case arg == "--save-temps":
			args = append(args, "-plugin-opt=save-temps")
		case arg == "--lto-emit-llvm":
			args = append(args, "-plugin-opt=emit-llvm")
		case hasPrefix(arg, "-plugin-opt=", "--plugin-opt="):
			args = append(args, arg)
		}
	}
	if isLLD && !job.Options.SaveTemps && l.suitsThinLTOCache(slices.Concat(args, own)) {
		args = append(args, job.Options.thinLTOCache(job.Inputs)...)
	}
	return args, reads, nil
}
