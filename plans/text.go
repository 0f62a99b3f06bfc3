package plans

import (
	"slices"
	"strings"
	"unicode"
)

// Quote joins words so that a POSIX shell reads the same words back.
func Quote(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		// In first place, a bare NAME=value would be an assignment.
		words[i] = quoteWord(arg, i == 0 && strings.Contains(arg, "="))
	}
	return strings.Join(words, " ")
}

func quoteWord(word string, always bool) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || !isNameByte(byte(r)) && !strings.ContainsRune("./=:,+@%", r)
	}
	// zsh expands a leading equals sign.
	if always || word == "" || word[0] == '=' || strings.ContainsFunc(word, special) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}

func shellLine(env, prefix []string, path string, args []string) string {
	var line strings.Builder
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		line.WriteString(name + "=" + quoteWord(value, false) + " ")
	}
	return line.String() + Quote(slices.Concat(prefix, []string{path}, args))
}

// oneLine keeps a user's text from breaking a comment, a label or a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

// pathReplacer swaps paths within text. Unlike strings.Replacer it prefers the
// longest, and does not find a.o in data.o or in a.out.
type pathReplacer struct {
	with    map[string]string
	lengths []int // of the paths, longest first
}

func newPathReplacer(with map[string]string) pathReplacer {
	var lengths []int
	for path := range with {
		if path != "" && !slices.Contains(lengths, len(path)) {
			lengths = append(lengths, len(path))
		}
	}
	slices.SortFunc(lengths, func(a, b int) int { return b - a })
	return pathReplacer{with, lengths}
}

func (r pathReplacer) replace(text string) string {
	var result strings.Builder
	copied := 0
	for at := 0; at < len(text); at++ {
		if path := r.pathAt(text, at); path != "" {
			result.WriteString(text[copied:at])
			result.WriteString(r.with[path])
			copied = at + len(path)
			at = copied - 1
		}
	}
	if copied == 0 {
		return text
	}
	return result.String() + text[copied:]
}

func (r pathReplacer) pathAt(text string, at int) string {
	if withinName(text, at) {
		return ""
	}
	for _, length := range r.lengths {
		if end := at + length; end <= len(text) && !withinName(text, end) {
			if _, ok := r.with[text[at:end]]; ok {
				return text[at:end]
			}
		}
	}
	return ""
}

func withinName(text string, at int) bool {
	return 0 < at && at < len(text) && isNameByte(text[at-1]) && isNameByte(text[at])
}

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}
