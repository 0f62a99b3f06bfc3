//go:build !linux

package driver

import "io/fs"

func replaceProcess(string, []string) {}

func stopWithParent() {}

func stopWith(int) {}

// isPrivate holds where each user has a temporary folder of their own.
func isPrivate(fs.FileInfo) bool { return true }
