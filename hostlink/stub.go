package hostlink

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/runtimestub"
	"fatlink/internal/linkset"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

// runtimeStub is what GNU ld reads in place of the OpenMP runtime. A nil one
// changes nothing.
type runtimeStub struct {
	action    *plans.Action
	path      string
	positions []int

	runtime *runtimestub.Runtime
	exports []string
	failed  bool
}

func (l *Link) planRuntimeStub(set *linkset.Set) (*runtimeStub, error) {
	library, _ := l.findOpenMPRuntime()
	// Either the linker would not load the runtime's dependencies anyway, or the user wants them seen.
	if library == nil || l.Linker.Flavor != linker.GNU || l.Line.OutputKind() != ldline.Executable ||
		l.Line.Enabled("allow-shlib-undefined") || l.Line.Has("unresolved-symbols", "copy-dt-needed-entries", "trace", "trace-symbol", "y") {
		return nil, nil
	}
	path, err := l.tempFile("%s", filepath.Base(library.Path))
	if err != nil {
		return nil, err
	}
	stub := &runtimeStub{path: path}
	for position, input := range l.Resolved.Inputs {
		if input.Shared == library {
			stub.positions = append(stub.positions, position)
		}
	}
	stub.action = &plans.Action{Name: "stub the runtime", Run: func(ctx context.Context, job *plans.Job) error {
		if err := stub.write(ctx, l, library, set); err != nil {
			stub.failed = true
			job.Notef("%s is linked as it is: %v", library.Path, err)
		}
		return ctx.Err()
	}}
	return stub, nil
}

func (s *runtimeStub) write(ctx context.Context, l *Link, library *linkset.Shared, set *linkset.Set) (err error) {
	var first []string
	for _, list := range append(l.Line.Values("rpath-link", "rpath"), os.Getenv("LD_LIBRARY_PATH")) {
		first = append(first, filepath.SplitList(list)...)
	}
	if s.runtime, err = runtimestub.Probe(ctx, library, first, l.Resolved.SystemDirs(), l.facts); err != nil {
		return err
	}
	s.exports = s.runtime.Exports(set)
	return scratch.Write(s.path, func(w io.Writer) error { return s.runtime.WriteStub(w, s.exports) })
}

func (s *runtimeStub) inUse() bool { return s != nil && !s.failed }

func (s *runtimeStub) suits(actual *linkset.Set) bool {
	return slices.Equal(s.runtime.Exports(actual), s.exports)
}

func (s *runtimeStub) apply(inv *Invocation) *Invocation {
	if !s.inUse() {
		return inv
	}
	inv = inv.clone()
	for _, position := range s.positions {
		inv.replaceInput(position, s.path, "a stub that lacks its dependencies, which GNU ld is slow to load")
	}
	return inv
}
