//go:build linux

package plans

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func entriesOf(cache *Cache, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(cache.dir, entriesFolder, "*", pattern))
	return paths
}

func TestAnyDamageIsAMiss(t *testing.T) {
	p := newProject(t)
	p.expect("ran")
	entry := entriesOf(p.runner.Cache, "*")[0]
	good := read(entry)
	for at := range len(good) {
		for _, bad := range []string{good[:at], good[:at] + string([]byte{good[at] ^ 0x40}) + good[at+1:], good + good[at:]} {
			write(t, entry, bad)
			_, err := p.runner.Cache.restore(filepath.Base(entry), []string{"out"})
			if _, statErr := os.Stat("out"); err == nil || statErr == nil {
				t.Fatalf("damage at %d: error %v, output %q", at, err, read("out"))
			}
		}
	}
	p.expect("ran because its entry was damaged")
	p.expect("cached")
}

func FuzzEntry(f *testing.F) {
	cache, name := OpenCache(f.TempDir(), 0), hashText(nil)
	_, err := cache.store(name, result{Output: Output{Stderr: []byte("warning")}}, []string{write(f, filepath.Join(f.TempDir(), "out"), "image")})
	check(f, err)
	f.Add([]byte(read(cache.entryPath(name))))
	f.Add([]byte(name))
	f.Fuzz(func(t *testing.T, entry []byte) {
		var output bytes.Buffer
		done, _ := readEntry(bytes.NewReader(entry), int64(len(entry)), name, 1, func(_ int, _ fs.FileMode, contents io.Reader) error {
			return copyAll(&output, contents)
		})
		if output.Len()+len(done.Stdout)+len(done.Stderr) > len(entry) {
			t.Error("more came out than went in")
		}
	})
}

func TestKillInMidWrite(t *testing.T) {
	t.Chdir(t.TempDir())
	cache, text := OpenCache("cache", 0), strings.Repeat("0123456789abcdef", 2<<20)
	write(t, "in", text)
	for attempt := 0; len(entriesOf(cache, unfinishedPrefix+"*")) == 0; attempt++ {
		if _, err := cache.Clean(); err != nil || attempt == 10 {
			t.Fatal("never caught the writer at work", err)
		}
		writer := process("copies", "cache", "0", "in", "out")
		check(t, writer.Start())
		eventually(t, "it writes", func() bool { return len(entriesOf(cache, "*")) > 0 })
		_, _ = writer.Process.Kill(), writer.Wait()
	}
	for _, want := range []string{"ran", "cached"} {
		check(t, os.Remove("out"))
		mentions(t, mustRun(t, Runner{Cache: cache, Explain: true}, copying("in", "out")).stderr, want)
		equal(t, "the output is whole", read("out") == text, true)
	}
	cache.trim(time.Now().Add(time.Hour))
	equal(t, "files once the torn one is swept", len(entriesOf(cache, "*")), 1)
}

func TestSixteenProcessesShareACache(t *testing.T) {
	const processes, files, size = 16, 6, 50 << 10
	for name, maxBytes := range map[string]int64{"roomy": 0, "evicting": 3 * size} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			var all []*exec.Cmd
			for p := range processes {
				args := []string{"cache", fmt.Sprint(maxBytes)}
				for f := range files {
					input := write(t, fmt.Sprintf("%d/%d.in", p, f), strings.Repeat(fmt.Sprint(f), size))
					args = append(args, input, input+".out")
				}
				all = append(all, process("copies", args...))
				check(t, all[p].Start())
			}
			for _, cmd := range all {
				check(t, cmd.Wait())
			}
			inputs, _ := filepath.Glob("*/*.in")
			for _, input := range inputs {
				equal(t, input, read(input+".out") == read(input), true)
			}
			stats := OpenCache("cache", maxBytes).Stats()
			equal(t, "lookups", stats.Hits+stats.Misses, processes*files)
			equal(t, "within the cap", stats.Bytes <= stats.MaxBytes, true)
			if maxBytes == 0 {
				equal(t, "entries", stats.Entries, files)
			}
		})
	}
}

func TestLeastRecentlyUsedIsEvicted(t *testing.T) {
	t.Chdir(t.TempDir())
	runner := Runner{Cache: OpenCache("cache", 36000), Explain: true}
	served := func(name string) bool {
		time.Sleep(10 * time.Millisecond) // a tick of the file system's clock
		return strings.Contains(mustRun(t, runner, copying(write(t, "in", strings.Repeat(name, 10000)), "out")).stderr, "cached")
	}
	thin := write(t, "cache/thinlto/llvmcache-1", strings.Repeat("t", 10000))
	var got []bool
	for _, name := range strings.Split("abacdab", "") {
		got = append(got, served(name))
	}
	equal(t, "served", fmt.Sprint(got), "[false false true false false true false]")
	equal(t, "lld's old file", read(thin), "")
	mentions(t, mustRun(t, runner, copying(write(t, "in", strings.Repeat("x", 20000)), "out")).stderr, "over half of the cache")
}

func TestCleanSparesOtherFiles(t *testing.T) {
	p := newProject(t)
	p.expect("ran")
	cache := p.runner.Cache
	write(t, filepath.Join(cache.ThinLTODir(), "llvmcache-1"), "object")
	others := []string{"actions/build.yml", "facts/notes.txt", "hook/ld", "thinlto/main.c"}
	for _, name := range others {
		write(t, filepath.Join(cache.dir, name), "mine")
	}
	before := cache.Stats()
	freed, err := cache.Clean()
	check(t, err)
	equal(t, "freed", freed, before.Bytes)
	equal(t, "stats", cache.Stats(), CacheStats{Dir: cache.dir, MaxBytes: DefaultCacheSize})
	left := slices.DeleteFunc(modesIn(cache.dir), func(mode fs.FileMode) bool { return mode.IsDir() })
	equal(t, "files left", len(left), len(others))
}

func modesIn(dir string) (modes []fs.FileMode) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			modes = append(modes, info.Mode())
		}
		return err
	})
	return modes
}

func TestCacheIsPrivateUnlessOpenedToAGroup(t *testing.T) {
	p := newProject(t)
	p.expect("ran")
	for _, mode := range modesIn(p.runner.Cache.dir) {
		equal(t, "others' rights", mode&0o077, 0)
	}
	if os.Geteuid() == 0 {
		check(t, os.Chown(entriesOf(p.runner.Cache, "*")[0], 12345, 12345))
		p.expect("ran because its entry belongs to another user")
	}

	shared := t.TempDir()
	check(t, os.Chmod(shared, fs.ModeSetgid|0o770))
	p.runner.Cache = OpenCache(shared, 0)
	p.expect("ran")
	for _, mode := range modesIn(shared) {
		equal(t, "the group's and others' rights", mode&0o067, 0o060)
	}
}

func TestUnwritableCacheCostsOnlySpeed(t *testing.T) {
	p := newProject(t)
	p.runner.Cache = OpenCache(filepath.Join(p.tool, "beneath-a-file"), 0)
	p.expect("not kept in the cache")
}

// A limit on file sizes fails a write part of the way, as a full disk does. The
// output just fits, so its entry does not.
func TestFullDiskCostsOnlySpeed(t *testing.T) {
	t.Chdir(t.TempDir())
	text := strings.Repeat("x", 8*512)
	write(t, "in", text)
	mustRun(t, Runner{}, shell("link", `ulimit -f 8; PLANS_TEST_ROLE=copies "$1" cache 0 in out`, os.Args[0]))
	equal(t, "the output is whole", read("out") == text, true)
	equal(t, "misses", OpenCache("cache", 0).Stats().Misses, 1)
	equal(t, "files in the cache", len(entriesOf(OpenCache("cache", 0), "*")), 0)
}
