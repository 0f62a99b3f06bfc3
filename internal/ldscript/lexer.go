package ldscript

import (
	"fmt"
	"strings"
)

// lexer has no tokens of its own, because what makes a word depends on where it
// stands: a-b is one file name, but two symbols. The first error sticks.
type lexer struct {
	text string
	at   int
	err  error
}

func (l *lexer) fail(expected string) {
	if l.err == nil {
		l.err = fmt.Errorf("line %d: expected %s", 1+strings.Count(l.text[:l.at], "\n"), expected)
	}
}

// skipSpace passes white space and comments, and reports whether text remains.
func (l *lexer) skipSpace() bool {
	for l.at < len(l.text) {
		switch rest := l.text[l.at:]; {
		case rest[0] == ' ' || '\t' <= rest[0] && rest[0] <= '\r':
			l.at++
		case rest[0] == '#':
			l.skipPast(1, "\n")
		case strings.HasPrefix(rest, "/*"):
			l.skipPast(2, "*/")
		default:
			return true
		}
	}
	return false
}

// skipPast passes an opener of n bytes and all up to the closer, which it returns.
func (l *lexer) skipPast(n int, closer string) string {
	inside, after, _ := strings.Cut(l.text[l.at+n:], closer)
	l.at = len(l.text) - len(after)
	return inside
}

func (l *lexer) accept(token string) bool {
	if !l.skipSpace() || !strings.HasPrefix(l.text[l.at:], token) {
		return false
	}
	l.at += len(token)
	return true
}

func (l *lexer) acceptAssignment() bool {
	for operator := range strings.FieldsSeq("= += -= *= /= <<= >>= &= |= ^=") {
		if l.accept(operator) {
			return true
		}
	}
	return false
}

func (l *lexer) expect(token string) {
	if !l.accept(token) {
		l.fail(token)
	}
}

// word reads a quoted string, or the bytes that belong.
func (l *lexer) word(belongs func(c byte) bool) string {
	if l.accept(`"`) {
		return l.skipPast(0, `"`)
	}
	start := l.at
	for l.at < len(l.text) && belongs(l.text[l.at]) {
		l.at++
	}
	return l.text[start:l.at]
}

func (l *lexer) identifier() string {
	return l.word(func(c byte) bool {
		return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == '$' || c == '@'
	})
}

func (l *lexer) fileName() string {
	name := l.word(func(c byte) bool { return c > ' ' && c != '(' && c != ')' && c != ';' && c != '"' })
	if name == "" {
		l.fail("a name")
	}
	return name
}

// skipTo passes all up to the bracket that matches one just read.
func (l *lexer) skipTo(opener, closer byte) { l.walkTo(opener, closer, func() {}) }

// walkTo is skipTo with a call wherever a statement may start.
func (l *lexer) walkTo(opener, closer byte, atStatement func()) {
	for depth := 1; depth > 0 && l.err == nil; {
		if strings.IndexByte("{};)", l.text[l.at-1]) >= 0 {
			atStatement()
		}
		if !l.skipSpace() {
			l.fail(string(closer))
			return
		}
		switch l.text[l.at] {
		case '"':
			l.skipPast(1, `"`)
			continue
		case opener:
			depth++
		case closer:
			depth--
		}
		l.at++
		// In a file pattern such as */*.o, "/*" opens no comment.
		for l.text[l.at-1] == '*' && strings.HasPrefix(l.text[l.at:], "/*") {
			l.at += 2
		}
	}
}
