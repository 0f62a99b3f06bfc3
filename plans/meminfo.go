package plans

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupFiles says where one version of cgroups keeps its memory figures.
type cgroupFiles struct {
	root, limit, usage string
	prefix             string // of the keys in memory.stat that count descendants too
}

func availableMemory() int64 { return availableMemoryIn(os.DirFS("/")) }

// availableMemoryIn is the least that the machine and each enclosing cgroup have
// left, by the files under root. Where nothing can be read there is no bound.
func availableMemoryIn(root fs.FS) int64 {
	available := int64(math.MaxInt64)
	if kilobytes, ok := figure(readText(root, "proc/meminfo"), "MemAvailable:"); ok {
		available = kilobytes << 10
	}
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		files := cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", ""}
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			files = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
		} else if controllers != "" {
			continue
		}
		// A container may see its own group as the root, so the walk ends there.
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			available = min(available, files.room(root, path.Join(files.root, group)))
			if group == "/" {
				break
			}
		}
	}
	return available
}

// room counts the page cache as free, since the kernel drops it before it kills.
func (f cgroupFiles) room(root fs.FS, dir string) int64 {
	limit, limited := figure(readText(root, path.Join(dir, f.limit)), "")
	if !limited {
		return math.MaxInt64
	}
	usage, _ := figure(readText(root, path.Join(dir, f.usage)), "")
	stat := readText(root, path.Join(dir, "memory.stat"))
	active, _ := figure(stat, f.prefix+"active_file ")
	inactive, _ := figure(stat, f.prefix+"inactive_file ")
	return limit - max(usage-active-inactive, 0)
}

// residentMemory is what a process holds now, or 0 if that cannot be told.
func residentMemory(pid int) int64 {
	kilobytes, _ := figure(readText(os.DirFS("/"), fmt.Sprintf("proc/%d/status", pid)), "VmRSS:")
	return kilobytes << 10
}

func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}

// figure is the number after key, on the first line that starts with it.
func figure(text, key string) (int64, bool) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			value, err := strconv.ParseInt(word, 10, 64)
			return value, err == nil
		}
	}
	return 0, false
}
