package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Style is a terminal's code for a colour or weight.
type Style string

// The styles that fatlink uses.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// IsTerminal reports whether w is a terminal that understands escape codes.
func (e *Env) IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && e.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// Colours reports whether w is a terminal, and NO_COLOR is unset.
func (e *Env) Colours(w io.Writer) bool { return e.Getenv("NO_COLOR") == "" && e.IsTerminal(w) }

// Paint styles text that is bound for w, if w takes colours.
func (e *Env) Paint(w io.Writer, style Style, text string) string {
	if !e.Colours(w) {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Warnf prints a warning.
func (e *Env) Warnf(format string, args ...any) {
	e.say(Yellow, "warning:", fmt.Sprintf(format, args...))
}

// Report prints an error, or each of several that were joined.
func (e *Env) Report(err error) {
	var several []error
	switch joined := err.(type) { //nolint:errorlint // a wrapped list keeps its wrapper's words
	case interface{ WrappedErrors() []error }:
		several = joined.WrappedErrors()
	case interface{ Unwrap() []error }:
		several = joined.Unwrap()
	default:
		e.say(Red, "error:", err.Error())
	}
	for _, one := range several {
		e.Report(one)
	}
}

func (e *Env) say(style Style, label, text string) {
	_, _ = fmt.Fprintf(e.Stderr, "fatlink: %s %s\n", e.Paint(e.Stderr, style, label), strings.TrimRight(text, "\n"))
}

// UsageError is a wrong use of one of fatlink's own commands. It exits with status 2.
type UsageError struct{ Text string }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error {
	return &UsageError{Text: fmt.Sprintf(format, args...)}
}

func (e *UsageError) Error() string { return e.Text }

// Status is an exit status whose reason has been printed already.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
