//go:build !unix

package span

import "os"

func openFile(path string) (*os.File, error) { return os.Open(path) }
