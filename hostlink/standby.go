package hostlink

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/respfile"
	"fatlink/plans"
)

// standby is an lld that has been started ahead of need, and waits for its
// arguments in a response file that is a pipe. Loading LLVM is most of what lld
// does in a small link, and this way it happens during the device link.
type standby struct {
	*aside
	feed *os.File
}

const standbyFile = "/dev/stdin"

// StandBy starts the host linker, if that saves time and changes nothing else.
func (l *Link) StandBy(ctx context.Context) {
	// Without -m among its own arguments, lld would read the response file twice.
	if !l.mayOffload || l.Linker.Flavor != linker.LLD || runtime.GOMAXPROCS(0) == 1 || !l.Line.Has("m") ||
		l.Line.Has("flavor", "rsp-quoting") || slices.ContainsFunc(l.Line.Items, mayNotSurviveFeeding) || l.Linker.IsScript() {
		return
	}
	if _, err := os.Stat(standbyFile); err != nil {
		return
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return // the linker will be started when it is needed
	}
	command := &plans.Command{Path: l.Linker.Path, Args: []string{"-m", l.Line.Value("m"), "@" + standbyFile}, Output: l.Line.Output()}
	l.standby = &standby{aside: l.runAside(ctx, command, stdin), feed: feed}
}

// mayNotSurviveFeeding finds an empty word, which a response file cannot hold,
// and the standard streams, of which input is taken and output is read as text.
func mayNotSurviveFeeding(item ldline.Item) bool {
	return slices.Contains(item.Args, "") || item.Value == "-" || strings.HasPrefix(item.Value, "/dev/") && item.Value != os.DevNull
}

// adoptStandby has the waiting linker run an attempt's command.
func (l *Link) adoptStandby(a *attempt, command *plans.Command) bool {
	waiting := l.standby
	if waiting == nil {
		return false
	}
	l.standby = nil
	_, err := waiting.feed.Write(respfile.Format(command.Args))
	if err != nil { // it has died meanwhile
		waiting.cancel()
	}
	_ = waiting.feed.Close() // a pipe holds nothing back
	if !waiting.await(a) || err != nil {
		return false
	}
	rename := a.inv.renamer()
	a.output = plans.Output{Stdout: []byte(rename.Replace(string(a.output.Stdout))), Stderr: []byte(rename.Replace(string(a.output.Stderr)))}
	return true
}

func (l *Link) dismissStandby() {
	if l.standby != nil {
		_ = l.standby.feed.Close()
		l.standby.cancel()
		l.standby = nil
	}
}
