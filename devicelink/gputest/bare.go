package gputest

import "testing"

// ReadBare is Read for a file that is one image, in no container.
func ReadBare(t testing.TB, path string) Image {
	t.Helper()
	return readImage(t, path)
}
