//go:build !linux

package facts

import "io/fs"

func identity(info fs.FileInfo) []any { return []any{info.Name()} }

// IsOurs reports whether a file belongs to this user.
func IsOurs(fs.FileInfo) bool { return true }
