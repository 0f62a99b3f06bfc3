//go:build linux

package plans

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"fatlink/internal/testenv"
)

func render(t *testing.T, form func(io.Writer) error) string {
	var text strings.Builder
	check(t, form(&text))
	return text.String()
}

// samplePlan is a dry run with one target that the cache would serve and one that it would not.
func samplePlan(t *testing.T) *Graph {
	t.Chdir(t.TempDir())
	runner := Runner{Cache: OpenCache("cache", 0)}
	mustRun(t, runner, copying(write(t, "amd", "1"), "amd.so"))
	amd, nvidia := copying("amd", "amd.so"), copying(write(t, "nvidia", "2"), "nvidia.so")
	choose := step("choose members", func(job *Job) error {
		job.Notef(`lib "k"\n&lt;.a(k.o): defines triple`)
		job.Add(amd, nvidia, &Action{Name: "host link", After: []*Action{amd, nvidia}})
		return nil
	})
	choose.Discovers, runner.DryRun = true, true
	return mustRun(t, runner, choose).Graph
}

func TestTree(t *testing.T) {
	equal(t, "tree", render(t, samplePlan(t).WriteTree), `host link
├─ copy amd [cached]
│  └─ choose members
│       · lib "k"\n&lt;.a(k.o): defines triple
└─ copy nvidia [not cached]
   │ · would run because it has not run before
   └─ choose members (see above)
`)
}

func TestJSON(t *testing.T) {
	var plan struct{ Actions []map[string]any }
	check(t, json.Unmarshal([]byte(render(t, samplePlan(t).WriteJSON)), &plan))
	equal(t, "second", fmt.Sprint(plan.Actions[1]), "map[after:[0] cache:hit commands:[cp amd amd.so] id:1 name:copy amd notes:[] state:planned]")
	equal(t, "last", fmt.Sprint(plan.Actions[3]), "map[after:[0 1 2] commands:[] id:3 name:host link notes:[] state:planned]")
}

func TestGraphvizShowsTextAsText(t *testing.T) {
	write(t, "plan.dot", render(t, samplePlan(t).WriteDOT))
	picture := testenv.Run(t, ".", "dot", "-Tsvg", "plan.dot")
	mentions(t, picture, `lib &quot;k&quot;\n&amp;lt;.a(k.o)`)
	equal(t, "edges", strings.Count(picture, `class="edge"`), 4)
}

func TestTraceKeepsParallelActionsOnSeparateTracks(t *testing.T) {
	var c crowd
	var trace struct{ TraceEvents []traceEvent }
	check(t, json.Unmarshal([]byte(render(t, mustRun(t, Runner{Jobs: 2}, c.actions(4)...).WriteTrace)), &trace))
	busyUntil, spans := map[int]int64{}, 0
	for _, event := range trace.TraceEvents {
		if event.Phase == "X" {
			spans++
			if event.Start < busyUntil[event.Thread] || event.Duration < 50_000 {
				t.Errorf("overlapping or too short: %+v", event)
			}
			busyUntil[event.Thread] = event.Start + event.Duration
		}
	}
	equal(t, "spans and tracks", [2]int{spans, len(busyUntil)}, [2]int{4, 2})
}

func TestQuoteSurvivesAShell(t *testing.T) {
	word := rapid.StringOf(rapid.RuneFrom([]rune("ab-=~#*?$`!'\"\\ \n\t;&|(){}<>[é")))
	words := rapid.SliceOfN(word, 300, 300).Example(1)
	equal(t, "words", mustRun(t, Runner{}, shell("", `printf '%s\0' `+Quote(words))).stdout, strings.Join(words, "\x00")+"\x00")
	equal(t, "assignment", Quote([]string{"a=b", "c=d"}), "'a=b' c=d")
}

func TestPathsAreReplacedWhole(t *testing.T) {
	paths := newPathReplacer(map[string]string{"a.o": "A", "/t/1": "one", "/t/1/x.o": "X", "/u/": ""})
	equal(t, "text", paths.replace("a.o data.o a.out (a.o:f) -L/t/1 /t/12 /t/1/x.o /t/1/y.o /u/z"), "A data.o a.out (A:f) -Lone /t/12 X one/y.o z")
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer screen.Close()
	check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	check(t, err)

	link := func() *Action {
		return &Action{Name: "host link", After: []*Action{shell("device link", "sleep 1.4; printf warning >&2")}}
	}
	piped := make(chan ran)
	go func() { piped <- tryRun(t.Context(), Runner{}, link()) }()
	_, err = (&Runner{Stderr: terminal}).Run(t.Context(), link())
	check(t, err)
	check(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // ends in EIO
	mentions(t, string(shown), eraseLine+"fatlink: 2 of 2 left: device link (1s)"+eraseLine)
	mentions(t, string(shown), eraseLine+"warning")
	equal(t, "in a pipe", (<-piped).stderr, "warning")

	now := time.Now()
	equal(t, "narrow", statusLine([]*node{nil, {Action: &Action{Name: "device link"}, start: now}}, 1, 3, now, 30), "fatlink: 2 of 3 left: device…")
}
