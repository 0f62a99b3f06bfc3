package driver

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"fatlink/driver/cli"
	"fatlink/hostlink"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/respfile"
	"fatlink/plans"
)

// linking is one link under way.
type linking struct {
	env  *cli.Env
	req  *linkRequest
	host *hostlink.Link
	args []string

	rounds int
}

// readLine reads the request's line as its linker would.
func readLine(ctx context.Context, env *cli.Env, req *linkRequest) (*linking, error) {
	args, err := respfile.Expand(req.args)
	if err != nil {
		return nil, err
	}
	ld := linker.None()
	if !req.emitFatbinOnly {
		if ld, err = linker.Identify(ctx, req.linker, env.Facts); err != nil {
			return nil, err
		}
	}
	// Most of what a link allocates lives to its end, so collecting early finds little.
	debug.SetGCPercent(300)
	host := hostlink.Parse(ctx, ld, args, env.Facts)
	host.Dir = env.TempDir(host.Line.Output(), req.device.SaveTemps)
	return &linking{env: env, req: req, host: host, args: args}, nil
}

func (l *linking) close() {
	defer l.host.Dir.Remove()
	l.host.Close()
}

// openInputs finds and reads the files that the linker will open.
func (l *linking) openInputs(ctx context.Context) error {
	if !l.req.isWatched(l.env) && len(l.req.overrides) == 0 {
		l.host.StartEarly(ctx)
	}
	if err := l.host.Open(ctx); err != nil {
		return err
	}
	if l.req.standsInForLinker && l.host.Line.OutputKind() == ldline.Relocatable {
		l.host.LeaveDeviceCode() // as ld -r does, for the final link to find
	}
	return nil
}

func (l *linking) needsOnlyLinker() bool {
	return l.host.Idle() && len(l.req.overrides) == 0 && !l.req.emitFatbinOnly && !l.req.isWatched(l.env) && fitsCommandLine(l.args)
}

// fitsCommandLine errs on the safe side: Linux allows at least 128 KiB for the
// arguments and the environment together.
func fitsCommandLine(args []string) bool {
	size := 0
	for _, word := range append(os.Environ(), args...) {
		size += len(word) + 1 + 8
	}
	return size < 128<<10
}

func (l *linking) becomeLinker(ctx context.Context) error {
	return execTool(ctx, l.env, l.host.Linker.Path, append([]string{l.req.linker}, l.args...))
}

// readyLinker has the host linker load itself while the devices are linked.
func (l *linking) readyLinker(ctx context.Context) {
	if !l.req.isWatched(l.env) && cmp.Or(l.env.Jobs, l.req.jobs) != 1 {
		l.host.StandBy(ctx)
	}
}

func (l *linking) chooseMembers(then hostlink.Then) *plans.Action {
	return l.host.ChooseMembers(l.env.PartialLink && !l.req.emitFatbinOnly, then)
}
