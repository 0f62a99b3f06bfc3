//go:build !linux

package outfile

import "os"

func exchange(_, _ string) bool { return false }

func reserve(*os.File, int64) {}
