//go:build unix

package outfile

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func put(ctx context.Context, path, text string, then error) error {
	return Write(ctx, path, Options{}, func(w io.Writer) error {
		_, err := io.CopyN(w, strings.NewReader(text), int64(len(text)))
		return errors.Join(err, then)
	})
}

func TestAnOutputIsWholeOrUntouched(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("old"), 0o600), os.Symlink("file", "link")); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		got, _ := os.ReadFile("file")
		if names, _ := os.ReadDir("."); string(got) != want || len(names) != 2 {
			t.Errorf("got %q among %v, want %q", got, names, want)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if put(t.Context(), "link", "new", io.ErrShortWrite) == nil || put(cancelled, "link", "new", nil) == nil {
		t.Error("a failure was not reported")
	}
	expect("old")
	if err := put(t.Context(), "link", "new", nil); err != nil {
		t.Error(err)
	}
	expect("new")
	if info, _ := os.Stat("file"); info.Mode() != 0o600 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestDevicesAreWrittenDirectly(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("needs /dev/full")
	}
	if err := put(t.Context(), os.DevNull, "text", nil); err != nil {
		t.Error(err)
	}
	if err := put(t.Context(), "/dev/full", "text", nil); err == nil || !strings.Contains(err.Error(), "/dev/full: cannot write: no space") {
		t.Errorf("got %v", err)
	}
}
