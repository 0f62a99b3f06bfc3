// Package version says which fatlink this is.
package version

import "runtime/debug"

// release is set by packaging: -ldflags "-X fatlink/internal/version.release=1.2.3".
var release string

// String is the release, or else the module's version as go recorded it.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
