package plans

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func groupAttributes(onOurDeath syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: onOurDeath}
}

func signalGroup(leader *os.Process, signal syscall.Signal) {
	_ = syscall.Kill(-leader.Pid, signal) // fails only if the group is gone
}

// tieGroup has the kernel signal a whole process group when we die, even by
// SIGKILL; Pdeathsig reaches the leader alone. We hold both ends of a pipe, each
// set to raise the signal in the group on any event. Our death closes one end,
// and that is an event for the other.
func tieGroup(group int, signal syscall.Signal) (untie func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {}
	}
	set := func(command, value int) {
		for _, end := range ends {
			_, _ = unix.FcntlInt(uintptr(end), command, value)
		}
	}
	set(unix.F_SETOWN, -group)
	set(unix.F_SETSIG, int(signal))
	set(unix.F_SETFL, unix.O_ASYNC)
	return func() {
		set(unix.F_SETFL, 0)
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
	}
}

// peakMemory covers the process and the children that it waited for.
func peakMemory(state *os.ProcessState) int64 {
	if state == nil {
		return 0
	}
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		return int64(usage.Maxrss) << 10 //nolint:unconvert // 32 bits wide on some machines
	}
	return 0
}
