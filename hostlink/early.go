package hostlink

import (
	"context"
	"debug/elf"
	"slices"
	"strings"

	"fatlink/hostlink/attributes"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/plans"
)

// earlyInputs is the number of files from which reading them first would show.
const earlyInputs = 200

// earlyLink is a linker that was started on the user's line before any input was
// read. An AArch64 link cannot be left to the linker alone, but lld needs hardly
// longer for it than fatlink needs to read its objects, and those nearly always
// ask for no change to the line. Its result counts only if the link that fatlink
// then arrives at has exactly its arguments.
type earlyLink struct {
	*aside
	args []string
}

// StartEarly starts the linker at once, if it is likely that its work will stand.
func (l *Link) StartEarly(ctx context.Context) {
	if !l.suitsEarlyStart() {
		return
	}
	inv := l.newInvocation()
	inv.reports = true
	command, _, err := inv.command()
	if err != nil {
		return // the link proper will meet this fault again, and report it
	}
	l.early = &earlyLink{aside: l.runAside(ctx, command, nil), args: command.Args}
}

func (l *Link) suitsEarlyStart() bool {
	if l.Linker.Flavor != linker.LLD || len(l.Line.Items) < earlyInputs || l.Line.IsQuery() || l.Line.Has("relocatable", "start-lib", "format", "fat-lto-objects", boundsOption) {
		return false
	}
	files := l.Line.Values(ldline.File)
	offloads := slices.ContainsFunc(l.Line.Values("library"), func(name string) bool {
		return name == "omptarget" || name == "amdhip64" || strings.HasPrefix(name, "cudart")
	})
	setsFeatures := slices.ContainsFunc(l.Line.Values("z"), func(keyword string) bool {
		taken, _ := new(attributes.Options).Take(keyword)
		return taken
	})
	// A device or pipe can be read or written only once.
	usesDevices := slices.ContainsFunc(append(files, l.Line.Output()), func(path string) bool { return path == "-" || strings.HasPrefix(path, "/dev/") })
	if len(files) < earlyInputs || offloads || setsFeatures || usesDevices {
		return false
	}
	if l.Line.Has("m") {
		return strings.HasPrefix(l.Line.Value("m"), "aarch64")
	}
	first, _ := span.Open(files[0]) // what cannot be read is for no machine
	defer first.Close()
	header, _ := elfobj.ReadHeader(first)
	return header.Machine == elf.EM_AARCH64
}

// adoptEarly gives an attempt the early link's result, if that ran its command.
func (l *Link) adoptEarly(a *attempt, command *plans.Command) bool {
	early := l.early
	if early == nil || !slices.Equal(early.args, command.Args) {
		l.abandonEarly()
		return false
	}
	l.early = nil
	return early.await(a)
}

// abandonEarly stops an early link whose result is not wanted, and removes its output.
func (l *Link) abandonEarly() {
	if l.early != nil {
		l.early.cancel()
		l.early = nil
		l.RemoveOutput()
	}
}
