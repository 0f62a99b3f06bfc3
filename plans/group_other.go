//go:build !linux

package plans

import (
	"os"
	"syscall"
)

// Offloading links run on Linux. Elsewhere only the tool itself is stopped.

func groupAttributes(syscall.Signal) *syscall.SysProcAttr { return nil }

func signalGroup(leader *os.Process, signal syscall.Signal) { _ = leader.Signal(signal) }

func tieGroup(int, syscall.Signal) (untie func()) { return func() {} }

func peakMemory(*os.ProcessState) int64 { return 0 }

func (*jobControl) relaySuspensions() {}

func inBackground(*os.File) bool { return false }
