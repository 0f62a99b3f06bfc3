//go:build linux

package plans

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"fatlink/internal/testenv"
)

func TestJobserverAddress(t *testing.T) {
	for makeflags, want := range map[string]string{
		"":                          "",
		" -j4 --jobserver-auth=3,4": "3,4",
		"w --jobserver-fds=5,6 -j":  "5,6",
		"--jobserver-auth=3,4 --jobserver-auth=fifo:/tmp/f": "fifo:/tmp/f",
		`--jobserver-auth=fifo:/my\ dir/f`:                  "fifo:/my dir/f",
		"-- --jobserver-auth=3,4":                           "",
	} {
		equal(t, makeflags, jobserverAddress(makeflags), want)
	}
}

// serve starts a jobserver of either style. drain takes out the tokens, sorted.
func serve(t *testing.T, style, tokens string) (give func(string), drain func() string) {
	var ends [2]int
	address := filepath.Join(t.TempDir(), "fifo")
	if style == "fifo" {
		check(t, syscall.Mkfifo(address, 0o600))
		for i := range ends {
			var err error
			ends[i], err = syscall.Open(address, syscall.O_RDWR|syscall.O_NONBLOCK, 0)
			check(t, err)
		}
		address = "fifo:" + address
	} else {
		check(t, syscall.Pipe2(ends[:], syscall.O_NONBLOCK))
		address = fmt.Sprintf("%d,%d", ends[0], ends[1])
	}
	t.Cleanup(func() { _, _ = syscall.Close(ends[0]), syscall.Close(ends[1]) })
	t.Setenv("MAKEFLAGS", " -j9 --jobserver-auth="+address)
	give = func(tokens string) { _, _ = syscall.Write(ends[1], []byte(tokens)) }
	give(tokens)
	return give, func() string {
		tokens := make([]byte, 64)
		count, _ := syscall.Read(ends[0], tokens)
		return string(slices.Sorted(slices.Values(tokens[:max(count, 0)])))
	}
}

func TestJobserver(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for _, style := range []string{"fifo", "pipe"} {
		t.Run(style, func(t *testing.T) {
			give, drain := serve(t, style, "ab")
			var c crowd
			mustRun(t, Runner{}, c.actions(6)...)
			equal(t, "most at once", c.most.Load(), 3)
			equal(t, "threads", mustRun(t, Runner{}, threaded()).stdout, "--threads=3\n")
			mentions(t, tryRun(t.Context(), Runner{}, shell("a", "exit 1"), shell("b", "exit 2")).err, "status 2")
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			sleep := func() *Action { return shell("sleep", "sleep 600") }
			mentions(t, tryRun(ctx, Runner{}, sleep(), sleep(), sleep(), sleep()).err, "deadline")
			equal(t, "tokens returned", drain(), "ab")

			c.most.Store(0)
			mustRun(t, Runner{}, c.actions(2)...)
			equal(t, "most at once with no token", c.most.Load(), 1)

			second := make(chan struct{})
			mustRun(t, Runner{},
				step("first", func(*Job) error { give("z"); <-second; return nil }),
				step("second", func(*Job) error { close(second); return nil }))
			equal(t, "late token returned", drain(), "z")
		})
	}
}

func TestUnreachableJobserverIsIgnored(t *testing.T) {
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	defer writer.Close()
	file := write(t, filepath.Join(t.TempDir(), "file"), "text")
	for _, address := range []string{"-2,-2", "900,901", "fifo:/missing", "fifo:" + file, fmt.Sprintf("%d,%d", reader.Fd(), writer.Fd())} {
		t.Setenv("MAKEFLAGS", "--jobserver-auth="+address)
		var c crowd
		mustRun(t, Runner{Jobs: 2}, c.actions(2)...)
		equal(t, address, c.most.Load(), 2)
	}
}

// GNU make complains on exit if a token has gone missing.
func TestInsideMake(t *testing.T) {
	dir := t.TempDir()
	script := Quote([]string{"echo + >>log; sleep 0.2; echo - >>log"})
	write(t, filepath.Join(dir, "Makefile"), "all:\n\t+@PLANS_TEST_ROLE=scripts "+Quote(os.Args[:1])+strings.Repeat(" "+script, 6)+"\n")
	r := mustRun(t, Runner{}, &Action{Command: &Command{Path: testenv.Tool(t, "make"), Args: []string{"-s", "-j3", "-C", dir}}})
	equal(t, "make's complaints", r.stderr, "")
	now, most := 0, 0
	for _, event := range strings.Fields(read(filepath.Join(dir, "log"))) {
		now += map[string]int{"+": 1, "-": -1}[event]
		most = max(most, now)
	}
	equal(t, "most at once", most, 3)
}
