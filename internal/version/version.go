// Package version says which fatlink this is.
package version

// String is this release's number. It is written into linked programs, so it
// holds nothing that differs between two builds of one source.
func String() string { return "0.1.0" }
