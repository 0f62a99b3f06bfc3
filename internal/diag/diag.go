// Package diag is the one shape of fatlink's messages: where, what is wrong,
// and what to do about it.
package diag

import (
	"errors"
	"fmt"
	"io/fs"
)

// Error is a fault in what the user supplied.
type Error struct {
	Input string // a path or archive(member); empty when no one file is at fault
	Cause error
	Fix   string
}

// Errorf reports a fault in input. The format may wrap another error with %w.
func Errorf(input, format string, args ...any) *Error {
	return &Error{Input: input, Cause: fmt.Errorf(format, args...)}
}

// WithFix adds the remedy.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	text := e.Cause.Error()
	if e.Input != "" {
		text = e.Input + ": " + text
	}
	if e.Fix != "" {
		text += "\n  fix: " + e.Fix
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Damaged reports bytes that break their format's rules, at an offset in input.
func Damaged(input string, offset int64, format string, args ...any) *Error {
	return Errorf(input, "damaged at offset %#x: %s", offset, fmt.Sprintf(format, args...)).
		WithFix("rebuild the file, or fetch it again")
}

// File reports a failed file operation under the name that the user knows.
func File(input, verb string, err error) *Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Errorf(input, "cannot %s: %w", verb, err)
}
