package bounds

import (
	"os"
	"strings"
	"testing"
)

func readFrom(files map[string]string) func(string) (string, error) {
	return func(name string) (string, error) {
		if text, found := files[name]; found {
			return text, nil
		}
		return "", os.ErrNotExist
	}
}

func TestReadScript(t *testing.T) {
	const kept = `/* INCLUDE a */ "INCLUDE a" MY_INCLUDE a INCLUDED a `
	script, err := ReadScript("main", readFrom(map[string]string{"main": kept + `{INCLUDE a}`, "a": `x INCLUDE "b c"`, "b c": "y"}))
	if want := kept + "{x y\n\n}\n"; err != nil || script.Text != want {
		t.Errorf("got %q, %v; want %q", script.Text, err, want)
	}
	if _, err := ReadScript("main", readFrom(map[string]string{"main": "INCLUDE main"})); err == nil {
		t.Error("a script that includes itself is accepted")
	}
}

func FuzzReadScript(f *testing.F) {
	f.Add("SECTIONS { a = .; .x : { INCLUDE part } }", "*(.x)")
	f.Add("OVERWRITE_SECTIONS { x : { INCLUDE \"part\" } } # INCLUDE main", "INCLUDE")
	f.Fuzz(func(t *testing.T, main, part string) {
		script, err := ReadScript("main", readFrom(map[string]string{"main": main, "part": part}))
		if !strings.Contains(main, "INCLUDE") && (err != nil || script.Text != main+"\n") {
			t.Fatalf("got %q, %v", script.Text, err)
		}
		if parsed, err := parseScript(script); err == nil && parsed.edited() != script.Text {
			t.Errorf("with no edits, %q becomes %q", script.Text, parsed.edited())
		}
	})
}
