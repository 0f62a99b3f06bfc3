//go:build linux

package plans

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProgramBehindAScriptIsInTheKey(t *testing.T) {
	for _, text := range []string{
		`exec DIR/real "$@"`,
		`exec 'DIR'/re"al" "$@" # read, eval`,
		`exec real "$@"`,
		`echo "$*" >> DIR/log; for word; do case $word in -v) exit;; esac; done; real "$@" 2>&1`,
		`exec "$(dirname "$0")/real" "$@"`,
		`exec ${0%/*}/inner "$@"`,
		"top=DIR\nprogram=\"$top/real\"\nexec env A=b \\\n $program \"$@\"",
		`exec ${UNSET:-DIR/real} "$@"`,
		`exec "$CHOSEN" "$@"`,
		`PATH=DIR/deeper:$PATH; exec linked "$@"`,
		`for program in DIR/absent DIR/real; do test -x $program && exec $program "$@"; done`,
	} {
		p := newProject(t)
		dir := filepath.Dir(p.tool)
		behind := write(t, filepath.Join(dir, "real"), linker)
		write(t, filepath.Join(dir, "inner"), "#!/usr/bin/env sh\nexec real \"$@\"")
		write(t, filepath.Join(dir, "deeper", "linked"), "#!/bin/sh\nexec real \"$@\"")
		write(t, p.tool, "#!/bin/sh\n"+strings.ReplaceAll(text, "DIR", dir))
		t.Setenv("PATH", dir+":/usr/bin:/bin")
		t.Setenv("CHOSEN", behind)
		t.Log(text)
		p.expect("ran")
		p.expect("cached,")
		write(t, behind, linker+"# upgraded")
		p.expect("ran because ld changed")
	}
}

func TestVariablesOfAScriptAreInTheKey(t *testing.T) {
	p := newProject(t)
	write(t, p.tool, linker+`echo "$EXTRA_FLAGS" >&2`)
	p.expect("ran")
	t.Setenv("UNREAD", "1")
	p.expect("cached,")
	t.Setenv("EXTRA_FLAGS", "-O0")
	p.expect("ran because ld changed")
}

func TestScriptThatCannotBeFollowedIsNotCached(t *testing.T) {
	for _, text := range []string{
		": $(true)", ": `true`", "eval :", "cd .", ". /dev/null", ": /opt/*/ld", ": -lextra", "x=a; : ${x%a}", ": ${!x-} || :",
		"a=1; a=2; a=3; a=4; : $a$a$a$a$a$a$a$a$a$a$a$a",
	} {
		p := newProject(t)
		write(t, p.tool, linker+"exit\n"+text)
		p.expect("cannot be cached: " + p.tool + " is a script that")
	}
	_, err := readScript(write(t, filepath.Join(t.TempDir(), "ld"), "#!/usr/bin/python3\n"), os.Getenv)
	mentions(t, err, "not a short shell script")
}

func FuzzScript(f *testing.F) {
	f.Add(linker)
	f.Add("#!/bin/sh\na=$b$b; b=${a:-$c}; for c in 'x y' \\\" $a; do $c >&2; done # $")
	f.Fuzz(func(_ *testing.T, text string) {
		s := script{getenv: func(string) string { return "" }, assigned: map[string][]string{}}
		s.follow(text)
	})
}
