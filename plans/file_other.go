//go:build !linux

package plans

import (
	"io/fs"
	"os"
	"time"
)

func lastChange(info fs.FileInfo) time.Time { return info.ModTime() }

func tryLock(*os.File) bool { return true }

func unlock(*os.File) {}
