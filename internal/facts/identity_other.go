//go:build !linux

package facts

import "io/fs"

func identity(info fs.FileInfo) []any { return []any{info.Name()} }
