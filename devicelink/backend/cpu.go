package backend

import (
	"context"
	"slices"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/plans"
)

// cpuImageArgs make what the runtime loads with dlopen. With -Bsymbolic, device
// code keeps to its own functions and variables, which the program has too.
func (l *link) cpuImageArgs() []string {
	if l.Host != nil && l.Host.Open {
		return []string{"-shared", "-Bsymbolic"}
	}
	return []string{"-shared", "-Bsymbolic", "--no-undefined"}
}

// planCPU runs a linker directly. For the host's own machine that is the host
// linker, so that -fuse-ld and --sysroot hold, and no compiler is needed.
func planCPU(ctx context.Context, job *Job) (*Linked, error) {
	l := &link{Job: job}
	l.output = l.file("img")
	plan := l.nativeCommand
	if !job.Host.Native {
		plan = l.crossCommand
	}
	command, err := plan(ctx)
	if err != nil {
		return nil, err
	}
	format := l.format()
	action := l.newAction(l.name(), command, l.Inputs)
	if format == bundler.Object {
		command.Rename[l.output] = "the image for " + l.Target.String()
	}
	return &Linked{Kind: job.Kind, Target: job.Target, Format: format, Path: l.output, Actions: []*plans.Action{action}}, nil
}

func (l *link) nativeCommand(ctx context.Context) (*plans.Command, error) {
	lto, plugins, err := LTOArgs(ctx, l.Job, l.Host.IsLLD)
	if err != nil {
		return nil, err
	}
	_, own := l.Options.ArgsFor(l.Target)
	if len(own) > 0 {
		own = slices.Concat(l.Host.Search, own)
	}
	if l.Host.IsLLD { // the closure has chosen the libraries
		own = append(own, "--no-dependent-libraries")
	}
	inputs := paths(l.Inputs)
	command := &plans.Command{
		Path: l.Host.Linker,
		Args: slices.Concat(l.Host.Args, l.cpuImageArgs(), []string{"--eh-frame-hdr", "-o", l.output}, lto,
			l.Host.Before, inputs, own, []string{"--as-needed"}, l.Host.After),
		Files: l.files(slices.Concat(lto, own), inputs, l.output),
	}
	if command.Files != nil {
		command.Files.Reads = append(command.Files.Reads, l.Host.Reads...)
		command.Files.Tools = append(command.Files.Tools, plugins...)
		command.Files.Env = append(command.Files.Env, "LD_RUN_PATH", "LDEMULATION", "GNUTARGET")
	}
	return command, nil
}

// crossCommand asks clang, once, where another machine's linker and libraries are.
func (l *link) crossCommand(ctx context.Context) (_ *plans.Command, err error) {
	if l.clang, err = l.Options.Clang(); err != nil {
		return nil, err
	}
	line := slices.Concat([]string{"-shared"}, viaClang("-Xlinker", l.cpuImageArgs()[1:]...), l.linkArgs())
	if hasBitcode(l.Inputs) {
		line = append(line, "-flto")
	}
	if l.Host.IsLLD {
		line = append(line, "-fuse-ld=lld", "--ld-path="+l.Host.Linker)
	}
	r, err := l.ask(ctx, line...)
	if err != nil {
		return nil, err
	}
	if len(r.jobs) != 1 {
		return nil, diag.Errorf(l.clang.Path, "has no linker for %s", l.Target).WithFix("install that machine's binutils, or pass -fuse-ld=lld")
	}
	return r.direct(paths(l.Inputs), l.output), nil
}
