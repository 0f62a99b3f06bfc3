package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// measure runs cmd, with its standard output discarded.
func measure(cmd *exec.Cmd, watchMemory bool) (result, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if watchMemory {
		// A child's ru_maxrss starts from its parent's peak, so make that small.
		debug.FreeOSMemory()
		if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
			return result{}, err
		}
	}

	start := time.Now()
	if err := cmd.Start(); err != nil {
		return result{}, err
	}
	var r result
	pid := cmd.Process.Pid
	if watchMemory {
		r.ownMemory = watchPeak(pid)
	}
	awaitExit(pid)
	r.wall = time.Since(start)
	r.ownCPU = cpuTime(pid)
	if err := cmd.Wait(); err != nil {
		return result{}, fmt.Errorf("%.2000s: %w\n%s", cmd, err, &stderr)
	}

	r.peak = r.ownMemory
	if largest := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10; largest > peakSoFar(os.Getpid()) {
		r.peak = largest
	}
	return r, nil
}

// awaitExit waits for a child and leaves it unreaped, so that its clock can still be read.
func awaitExit(pid int) {
	var info unix.Siginfo
	for {
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// cpuTime reads a process's CPU clock, which covers its threads and not its children.
func cpuTime(pid int) time.Duration {
	const cpuClockSched = 2
	var t unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|cpuClockSched), &t) != nil {
		return 0
	}
	return time.Duration(t.Nano())
}

// watchPeak follows a process's resident peak until it exits. It looks less
// often as time passes, and so misses at most the last hundredth of the run.
func watchPeak(pid int) (peak int64) {
	start := time.Now()
	for now := peakSoFar(pid); now > 0; now = peakSoFar(pid) {
		peak = max(peak, now)
		pause := unix.NsecToTimespec(int64(time.Since(start) / 100))
		_ = unix.Nanosleep(&pause, nil)
	}
	return peak
}

// peakSoFar is zero once the process has exited.
func peakSoFar(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, _ = fmt.Sscan(line, &kib)
	return kib << 10
}
