package plans

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// relaySuspensions never returns, since Go cannot give SIGTSTP its default action back.
func (c *jobControl) relaySuspensions() {
	if swapSuspendAction(nil).handler == ignoreSignal {
		return
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGTSTP)
	for range requests {
		c.mu.Lock()
		c.signalAll(syscall.SIGTSTP)
		suspendSelf()
		c.signalAll(syscall.SIGCONT)
		c.mu.Unlock()
	}
}

func (c *jobControl) signalAll(signal syscall.Signal) {
	for leader := range c.leaders {
		signalGroup(leader, signal)
	}
}

// suspendSelf returns once the process is continued. SIGSTOP would not do: it
// also stops a process that no shell is left to continue.
func suspendSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handled := swapSuspendAction(&signalAction{})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swapSuspendAction(&handled)
}

// signalAction has room for the kernel's struct sigaction. Zero is the default action.
type signalAction struct {
	handler uintptr
	_       [4]uint64
}

const ignoreSignal = 1

func swapSuspendAction(action *signalAction) (old signalAction) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
	return old
}

// inBackground reports whether the terminal belongs to another job, or to the shell's prompt.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}
