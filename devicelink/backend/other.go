package backend

import (
	"context"

	"fatlink/bundler"
	"fatlink/plans"
)

// planOther leaves a triple with no back end of its own to clang. What its
// tools read is unknown, so the link is never cached.
func (l *link) planOther(ctx context.Context) ([]*plans.Action, error) {
	args := l.linkArgs()
	if !isSPIRV(l.Target) {
		args = append(args, l.sharedLibraryArgs()...)
	}
	r, err := l.ask(ctx, args...)
	if err != nil {
		return nil, err
	}
	command := r.throughClang(paths(l.Inputs), l.output)
	command.Files = nil
	if l.Kind == bundler.OpenMP && isIntelSPIRV(l.Target) {
		command.Finish = func() error { return wrapForIntel(l.output) }
	}
	return []*plans.Action{l.newAction(l.name(), command, l.Inputs)}, nil
}

// sharedLibraryArgs make the image of a processor: a shared library that binds to itself.
func (l *link) sharedLibraryArgs() []string {
	args := append(viaClang("-Xlinker", l.cpuImageArgs()[1:]...), "-shared")
	if l.Host != nil && l.Host.IsLLD { // it links for every machine
		args = append(args, "-fuse-ld=lld", "--ld-path="+l.Host.Linker)
	}
	if hasBitcode(l.Inputs) {
		args = append(args, "-flto")
	}
	return args
}
