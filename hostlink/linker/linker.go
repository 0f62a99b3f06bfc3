// Package linker knows the host linkers: which one a path is, how it reads its
// command line, and the rules by which it finds libraries and takes members.
//
// What differs between builds of one linker, such as its default directories, is
// asked of the linker itself, only when needed, and remembered.
package linker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/facts"
	"fatlink/internal/span"
)

// Flavor is a family of linkers.
type Flavor uint8

// The linkers that fatlink has rules for.
const (
	Unknown Flavor = iota
	GNU
	Gold
	LLD
	Mold
)

func (f Flavor) String() string {
	return [...]string{"an unknown linker", "GNU ld", "gold", "lld", "mold"}[f]
}

// Linker is one installed linker.
type Linker struct {
	Path         string
	Flavor       Flavor
	Major, Minor int // of binutils for GNU ld and gold
	Rules        Rules

	facts  facts.Store
	banner string
}

// Identify finds out which linker path is.
func Identify(ctx context.Context, path string, store facts.Store) (*Linker, error) {
	found, err := exec.LookPath(path)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, diag.File(path, "run the host linker", errors.Unwrap(err)).
			WithFix("install it, or choose another with -fuse-ld or --ld-path")
	}
	l := &Linker{Path: found, facts: store}
	if l.IsScript() {
		l.facts = facts.Store{} // it may run another linker each time
	}
	banner, _, _ := strings.Cut(l.ask(ctx, "--version"), "\n")
	l.facts, l.banner = store, banner
	l.Flavor, l.Major, l.Minor = parseBanner(banner)
	l.Rules = rulesOf(l.Flavor, l.Major)
	return l, ctx.Err()
}

// None is for a line that is read but never run.
func None() *Linker { return &Linker{Rules: rulesOf(Unknown, 0)} }

// AtLeast reports whether the linker is of that version or a later one.
func (l *Linker) AtLeast(major, minor int) bool {
	return l.Major > major || l.Major == major && l.Minor >= minor
}

// parseBanner does not go by "GNU" alone, which lld and mold print too.
func parseBanner(banner string) (flavor Flavor, major, minor int) {
	version := banner
	switch {
	case strings.HasPrefix(banner, "GNU ld"):
		flavor = GNU
		if _, after, found := strings.Cut(banner, ") "); found {
			version = after
		}
	case strings.HasPrefix(banner, "GNU gold"):
		flavor = Gold
	case strings.HasPrefix(banner, "mold"):
		flavor = Mold
	case strings.Contains(banner, "LLD"):
		flavor = LLD
		_, version, _ = strings.Cut(banner, "LLD")
	default:
		return Unknown, 0, 0
	}
	for word := range strings.FieldsSeq(version) {
		if n, _ := fmt.Sscanf(word, "%d.%d", &major, &minor); n == 2 {
			break
		}
	}
	return flavor, major, minor
}

// ask returns what the linker prints for a query; nothing if it refuses.
func (l *Linker) ask(ctx context.Context, args ...string) string {
	key := append([]string{l.Path, facts.Stamp(l.Path), l.banner}, args...)
	answer, _ := l.facts.Remember("linker", key, func() ([]byte, error) {
		query := exec.CommandContext(ctx, l.Path, args...)
		query.Env = append(os.Environ(), "LC_ALL=C")
		text, err := query.Output()
		return bytes.TrimSpace(text), err
	})
	return string(answer)
}

// DefaultDirs are the directories that the linker searches after every -L.
// Each is to be taken under the sysroot if it starts with "=".
func (l *Linker) DefaultDirs(ctx context.Context, emulation, multiarch string) []string {
	switch l.Flavor {
	case Gold:
		return []string{"=/lib/" + multiarch, "=/usr/lib/" + multiarch, "=/lib", "=/usr/lib"}
	case GNU:
		query := []string{"--verbose"}
		if emulation != "" {
			query = append(query, "-m", emulation)
		}
		var dirs []string
		for _, rest := range strings.Split(l.ask(ctx, query...), `SEARCH_DIR("`)[1:] {
			dir, _, _ := strings.Cut(rest, `"`)
			dirs = append(dirs, dir)
		}
		return dirs
	default:
		return nil
	}
}

// BuiltinSysroot is the sysroot that holds when the line names none.
func (l *Linker) BuiltinSysroot(ctx context.Context) string {
	if l.Flavor != GNU {
		return ""
	}
	return l.ask(ctx, "--print-sysroot")
}

// IsScript reports whether the linker is a script around the real one.
func (l *Linker) IsScript() bool {
	data, err := span.Open(l.Path)
	if err != nil {
		return false
	}
	defer data.Close()
	head, _ := data.Head(2)
	return string(head) == "#!"
}

// FilesOpenedFor lists what the linker reads for a link of args, whose output is dropped.
func (l *Linker) FilesOpenedFor(ctx context.Context, args []string) []string {
	args = append(args, "-shared", "-o", os.DevNull, "--dependency-file=/dev/stdout")
	rule, _ := exec.CommandContext(ctx, l.Path, args...).Output() // a failed link has opened nothing of use
	var paths []string
	for line := range strings.Lines(string(rule)) { // each file has an empty rule of its own
		if path, isTarget := strings.CutSuffix(line, ":\n"); isTarget {
			paths = append(paths, strings.ReplaceAll(path, `\ `, " "))
		}
	}
	return paths
}

// LongOptions are the names of all options of more than one letter, from --help.
func (l *Linker) LongOptions(ctx context.Context) []string {
	if l.Flavor == Unknown {
		return nil
	}
	var names []string
	for line := range strings.Lines(l.ask(ctx, "--help")) {
		usage, _, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if !strings.HasPrefix(usage, "-") {
			continue
		}
		for word := range strings.FieldsSeq(usage) {
			name := strings.TrimLeft(word, "-")
			if end := strings.IndexAny(name, "=[,<"); end >= 0 {
				name = name[:end]
			}
			if word[0] == '-' && len(name) > 1 {
				names = append(names, name)
			}
		}
	}
	return names
}
