package respfile

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestExpand(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "outer", "\ufeff-o 'my app'\r\n@inner \"\" a\\ b\r\n")
	write(t, "inner", `-L"é dir" it\'s #not-a-comment`)
	got, err := Expand([]string{"first", "@outer", "@missing", "@."})
	want := []string{"first", "-o", "my app", "-Lé dir", "it's", "#not-a-comment", "a b", "@missing", "@."}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "self", "@./self")
	write(t, "utf16", "\xff\xfea\x00")
	for i := range 30 { // a billion words, if nothing stopped it
		write(t, fmt.Sprint("wide", i), fmt.Sprintf("@wide%d @wide%[1]d", i+1))
	}
	for i := range MaxNesting + 1 {
		write(t, fmt.Sprint("deep", i), fmt.Sprint("@deep", i+1))
	}
	write(t, "leaf", strings.Repeat("a ", 8000))
	write(t, "fan", strings.Repeat("@leaf ", 200))
	for file, want := range map[string]string{"fan": "limit", "self": "includes itself", "utf16": "UTF-16", "wide0": "limit", "deep0": "limit"} {
		if _, err := Expand([]string{"@" + file}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("@%s: got %v, want %q", file, err, want)
		}
	}
}

// Whatever Split reads, Format writes so that it is read the same.
func FuzzRoundTrip(f *testing.F) {
	f.Add(`a "b c" 'd"e' f\\g h\ i` + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		words := Split(text)
		if again := Split("\n" + string(Format(words))); !slices.Equal(again, words) {
			t.Errorf("%q became %q", words, again)
		}
	})
}
