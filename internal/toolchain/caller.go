package toolchain

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// CallerVariable is where the launcher leaves its compiler's path, for the
// tools below it that cannot see their parent process.
const CallerVariable = "FATLINK_CALLER"

// Caller returns the path of the clang that started this process, for Open;
// empty if there is none.
func Caller() string {
	driver, ok := CallingDriver()
	switch {
	case !ok:
		return os.Getenv(CallerVariable)
	case isClangName(filepath.Base(driver.Path)):
		return driver.Path
	}
	// flang shares clang's driver and folder, but does not link device code.
	if clang, ok := Find(filepath.Join(filepath.Dir(driver.Path), "clang")); ok {
		return clang
	}
	return ""
}

// Process is a running program.
type Process struct {
	Path string
	PID  int
}

// Parent returns the process that started this one, where the system tells.
func Parent() (Process, bool) { return process(os.Getppid()) }

// CallingDriver returns the clang or flang that started this process, directly
// or through LLVM's linker wrapper.
func CallingDriver() (Process, bool) {
	parent, ok := Parent()
	if ok && parent.IsLinkerWrapper() {
		parent, ok = parent.Parent()
	}
	name := filepath.Base(parent.Path)
	return parent, ok && (isClangName(name) || isFlangName(name))
}

// IsLinkerWrapper reports whether p is LLVM's own clang-linker-wrapper.
func (p Process) IsLinkerWrapper() bool {
	return Unversioned(filepath.Base(p.Path)) == "clang-linker-wrapper"
}

// Args returns the process's command line, from its own name on.
func (p Process) Args() []string {
	line, err := os.ReadFile(p.procFile("cmdline"))
	if err != nil {
		return []string{p.Path}
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

func process(pid int) (Process, bool) {
	p := Process{PID: pid}
	path, err := os.Readlink(p.procFile("exe"))
	p.Path = path
	return p, err == nil
}

// Parent returns the process that started p.
func (p Process) Parent() (Process, bool) {
	status, _ := os.ReadFile(p.procFile("status"))
	pid, err := strconv.Atoi(field(string(status), "PPid:"))
	if err != nil {
		return Process{}, false
	}
	return process(pid)
}

func (p Process) procFile(name string) string {
	return "/proc/" + strconv.Itoa(p.PID) + "/" + name
}
