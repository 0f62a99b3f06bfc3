//go:build linux

package plans

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fatlink/internal/facts"
	"fatlink/internal/testenv"
)

// linker joins its option, $MODE, lib.bc and its inputs, and warns about the first input.
const linker = `#!/bin/sh
out=${1#--output=} option=$2 library=$3; shift 3
echo "$1: warning, see $out" >&2
{ echo "$option $MODE"; cat $library "$@"; } >"$out"
`

// project is a checkout in the current folder, with a linker and a cache outside it.
type project struct {
	testing.TB
	runner       Runner
	tool, option string
	members      []string
}

func newProject(t testing.TB) *project {
	root := t.TempDir()
	p := &project{TB: t, tool: write(t, filepath.Join(root, "ld"), linker), option: "-O2", members: []string{"a.o", "b.o"}}
	p.runner = Runner{Explain: true, Cache: OpenCache(filepath.Join(root, "cache"), 0), Facts: facts.Store{Dir: filepath.Join(root, "cache", "facts")}}
	p.checkOut()
	return p
}

func (p *project) checkOut() {
	p.Chdir(p.TempDir())
	for _, name := range []string{"a.o", "b.o", "c.o", "lib.bc"} {
		write(p, name, name+"\n")
	}
}

// plan copies the members to a new temporary folder, as a link does.
func (p *project) plan(runner *Runner) (link *Action, output string) {
	runner.TempDir = p.TempDir()
	output = filepath.Join(runner.TempDir, "image.so")
	command := &Command{
		Path: p.tool, Args: []string{"--output=" + output, p.option, "lib.bc"}, Rename: map[string]string{output: "the image"},
		Files: &Files{Reads: []string{"lib.bc"}, Env: []string{"MODE"}, Outputs: []string{output}},
	}
	for _, member := range p.members {
		path := write(p, filepath.Join(runner.TempDir, "in "+member), read(member))
		command.Args, command.Files.Inputs = append(command.Args, path), append(command.Files.Inputs, path)
		command.Rename[path] = "lib.a(" + member + ")"
	}
	return &Action{Name: "link", Command: command}, output
}

func (p *project) linkWith(runner Runner) (image, stderr string) {
	link, output := p.plan(&runner)
	stderr = mustRun(p, runner, link).stderr
	return read(output), stderr
}

// expect links, and checks the explanation and that the cache made no difference to the image.
func (p *project) expect(explanation string) {
	p.Helper()
	image, stderr := p.linkWith(p.runner)
	mentions(p, stderr, explanation)
	want, _ := p.linkWith(Runner{})
	equal(p, "image", image, want)
}

func TestEveryDependencyIsInTheKey(t *testing.T) {
	p := newProject(t)
	p.expect("link: ran because it has not run before\n")
	for _, c := range []struct {
		change func()
		want   string
	}{
		{func() { write(t, "a.o", "edited") }, "lib.a(a.o) changed"},
		{func() { write(t, "lib.bc", "LIB.BC\n") }, "lib.bc changed"},
		{func() { p.option = "-O3" }, "the arguments changed"},
		{func() { t.Setenv("MODE", "") }, "$MODE changed"},
		{func() { t.Setenv("MODE", "fast") }, "ld changed, $MODE changed"},
		{func() { write(t, p.tool, linker+`echo v2 >>"$out"`) }, "ld changed"},
		{func() { p.members = []string{"b.o", "a.o"} }, "the order of its inputs changed"},
		{func() { p.members = []string{"b.o", "a.o", "c.o"} }, "lib.a(c.o) is new"},
		{func() { p.members = []string{"b.o", "c.o"} }, "lib.a(a.o) is gone"},
	} {
		c.change()
		p.expect("link: ran because " + c.want + "\n")
		p.expect("link: cached")
	}
	stats := p.runner.Cache.Stats()
	equal(t, "hits, misses, entries", fmt.Sprint(stats.Hits, stats.Misses, stats.Entries), "9 10 10")
	equal(t, "time was saved", stats.Saved > 0, true)
}

func TestCheckoutsShareResultsUnderTheirOwnNames(t *testing.T) {
	p := newProject(t)
	p.expect("lib.a(a.o): warning, see the image\n")
	p.checkOut()
	check(t, os.Rename("a.o", "renamed.o"))
	p.members[0] = "renamed.o"
	p.expect("ms\nlib.a(renamed.o): warning, see the image\n")
	equal(t, "hits", p.runner.Cache.Stats().Hits, 1)
}

func TestPathThatReachesTheOutputStaysInTheKey(t *testing.T) {
	p := newProject(t)
	for range 2 {
		p.checkOut()
		dir, _ := os.Getwd()
		p.option = "-rpath=" + dir
		p.expect("link: ran")
	}
}

func TestRandomChangesNeverServeAStaleResult(t *testing.T) {
	p := newProject(t)
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	version := 0
	changes := []func(){
		func() { write(t, pick("a.o", "b.o", "c.o", "lib.bc"), pick("x", "y")) },
		func() { p.option = pick("-O2", "-O3") },
		func() { t.Setenv("MODE", pick("a", "b")) },
		func() { p.members = strings.Fields(pick("a.o b.o", "b.o a.o", "a.o a.o", "c.o")) },
		func() { version++; write(t, p.tool, linker+fmt.Sprintf(`echo %d >>"$out"`, version)) },
		p.checkOut,
	}
	for range 80 {
		changes[random.IntN(len(changes))]()
		p.expect("warning")
	}
	if stats := p.runner.Cache.Stats(); stats.Hits < 10 || stats.Misses < 10 {
		t.Errorf("the sequence proves little: %+v", stats)
	}
}

func TestSideFilesKeepTheirModes(t *testing.T) {
	p := newProject(t)
	for _, want := range []string{"ran", "cached"} {
		action := shell("link", "echo image >image; chmod 755 image; echo map >map; chmod 644 map; echo listing")
		action.Command.Files = &Files{Outputs: []string{"image", "map"}}
		write(t, "map", "stale")
		r := mustRun(t, p.runner, action)
		mentions(t, r.stderr, "link: "+want)
		equal(t, "outputs", read("image")+read("map")+r.stdout, "image\nmap\nlisting\n")
		image, _ := os.Stat("image")
		side, _ := os.Stat("map")
		equal(t, "executable bits", [2]fs.FileMode{image.Mode() & 0o100, side.Mode() & 0o100}, [2]fs.FileMode{0o100, 0})
		check(t, os.Remove("image"))
	}
}

func TestDoubtfulResultsAreNotKept(t *testing.T) {
	p := newProject(t)
	for _, script := range []string{"cp a.o out; exit 1", "echo more >>a.o; cp a.o out", "rm -f out", "ln -sf /dev/null out"} {
		action := shell("link", script)
		action.Command.Files = &Files{Inputs: []string{"a.o"}, Outputs: []string{"out"}}
		tryRun(t.Context(), p.runner, action)
		equal(t, script, p.runner.Cache.Stats().Entries, 0)
	}
}

func TestDryRunForeseesAChain(t *testing.T) {
	p := newProject(t)
	foresee := func(runner Runner) string {
		link, output := p.plan(&runner)
		final := copying(output, filepath.Join(runner.TempDir, "final"))
		final.After = []*Action{link}
		r := mustRun(t, runner, final)
		return fmt.Sprint(r.nodes[link].cache, ",", r.nodes[final].cache, ",", read(output) != "")
	}
	dry := p.runner
	dry.DryRun = true
	equal(t, "cold", foresee(dry), "miss,,false")
	equal(t, "real", foresee(p.runner), "miss,miss,true")
	equal(t, "warm", foresee(dry), "hit,hit,false")
	equal(t, "hits counted", p.runner.Cache.Stats().Hits, 0)
}

func TestToolsLibrariesAreInTheKey(t *testing.T) {
	p := newProject(t)
	build := func(dir string, value int) {
		write(t, dir+"/gen.c", fmt.Sprintf("int generate(void) { return %d; }", value))
		testenv.Run(t, dir, "gcc", "-shared", "-fPIC", "gen.c", "-o", "libgen.so")
	}
	expect := func(want string) {
		t.Helper()
		equal(t, "result", mustRun(t, p.runner, &Action{Command: &Command{Path: "./tool", Files: &Files{}}}).stdout, want)
	}
	build("lib", 1)
	write(t, "tool.c", `int generate(void), putchar(int); int main(void) { putchar('0' + generate()); }`)
	testenv.Run(t, ".", "gcc", "tool.c", "-Llib", "-lgen", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib", "-o", "tool")
	expect("1")
	expect("1")
	build("lib", 2)
	expect("2")
	other := t.TempDir()
	t.Setenv("LD_LIBRARY_PATH", other)
	expect("2")
	build(other, 3)
	expect("3")
	equal(t, "hits", p.runner.Cache.Stats().Hits, 2)
}

func TestDigestIsRememberedOnlyOnceSettled(t *testing.T) {
	dir := t.TempDir()
	library := write(t, filepath.Join(dir, "lib"), strings.Repeat("x", minRememberedSize))
	store := facts.Store{Dir: filepath.Join(dir, "facts")}
	for _, age := range []time.Duration{0, time.Minute} {
		d := digester{facts: store, now: func() time.Time { return time.Now().Add(age) }}
		seen, err := d.look(library)
		check(t, err)
		_, remembered := store.Get("digest", []string{library, seen.stamp})
		equal(t, fmt.Sprint("remembered at ", age), remembered, age > 0)
	}
}

func BenchmarkFiftyHits(b *testing.B) {
	p := newProject(b)
	p.runner.Explain = false
	inputs := make([]string, 50)
	for i := range inputs {
		inputs[i] = write(b, fmt.Sprint(i, ".o"), strings.Repeat(fmt.Sprint(i%10, i/10), 7000))
	}
	link := func() {
		var actions []*Action
		dir := b.TempDir()
		for _, input := range inputs {
			actions = append(actions, copying(input, filepath.Join(dir, input)))
		}
		mustRun(b, p.runner, actions...)
	}
	link()
	for b.Loop() {
		link()
	}
}
