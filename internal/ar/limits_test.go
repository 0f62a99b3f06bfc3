//go:build unix

package ar

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"fatlink/internal/span"
)

func TestLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	archive := func(magic, longName, member string) string {
		const header = "%-48s%-10d`\n"
		return fmt.Sprintf("%s"+header+"%s/\n"+header, magic, "//", len(longName)+2, longName, member, 0)
	}
	for want, text := range map[string]string{
		"name passes the limit": archive(Magic, strings.Repeat("a", 2*maxName), "/0"),
		"is a device":           archive(ThinMagic, "/dev//zero", "/0"),
		"nested in themselves":  archive(ThinMagic, "libx.a", "/0:76"),
	} {
		if err := os.WriteFile("libx.a", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := span.Open("libx.a")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := contents(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		data.Close()
	}
}
