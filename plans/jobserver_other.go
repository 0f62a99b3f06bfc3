//go:build !linux

package plans

import "os"

func openJobserver(string) *os.File { return nil }

func (*jobserver) take(int) []byte { return nil }
