package attributes

import (
	"fmt"
	"slices"

	"fatlink/internal/diag"
)

// Severity is how much a finding matters.
type Severity uint8

// The severities. Silent is for a report that the user has turned off.
const (
	Silent Severity = iota
	Warning
	Fatal
)

// Kind names a class of findings. It ends each message, for searching the manual.
type Kind string

// The kinds of findings.
const (
	BTIMissing                Kind = "bti-missing"
	GCSMissing                Kind = "gcs-missing"
	GCSMissingShared          Kind = "gcs-missing-shared"
	PAuthMissing              Kind = "pauth-missing"
	PAuthMismatchShared       Kind = "pauth-mismatch-shared"
	PAuthOffloading           Kind = "pauth-offloading"
	UnknownTag                Kind = "unknown-tag"
	UnknownValue              Kind = "unknown-value"
	UnknownRequiredSubsection Kind = "unknown-required-subsection"
	UnknownRequiredTag        Kind = "unknown-required-tag"
	HeaderMismatch            Kind = "header-mismatch"
	RequiredMissing           Kind = "required-missing"
	RequiredMismatch          Kind = "required-mismatch"
	DuplicateConflict         Kind = "duplicate-conflict"
	NoteConflict              Kind = "note-conflict"
	MalformedSection          Kind = "malformed-section"
	LinkerLimit               Kind = "linker-limit"
)

// Diagnostic is one finding about one file.
type Diagnostic struct {
	Severity Severity
	Kind     Kind
	Input    string // a path or archive(member)
	Other    string // the earlier input, when the fault lies between two
	Message  string
	Fix      string
}

func finding(severity Severity, kind Kind, format string, args ...any) Diagnostic {
	return Diagnostic{Severity: severity, Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (d Diagnostic) withFix(fix string) Diagnostic {
	d.Fix = fix
	return d
}

// Diagnostics are findings, in link order within each step of the merge.
type Diagnostics []Diagnostic

func (list *Diagnostics) add(input string, d Diagnostic) {
	if d.Severity != Silent {
		d.Input = input
		*list = append(*list, d)
	}
}

// Failed reports whether any finding stops the link.
func (list Diagnostics) Failed() bool {
	return slices.ContainsFunc(list, func(d Diagnostic) bool { return d.Severity == Fatal })
}

// shownPerKind keeps a forced link against an unmarked C library readable.
const shownPerKind = 20

// Messages renders the findings of one severity: the first few of each kind, and
// then a count of the rest.
func (list Diagnostics) Messages(severity Severity) []error {
	var messages []error
	var overflowed []Kind
	counts := map[Kind]int{}
	for _, d := range list {
		if d.Severity != severity {
			continue
		}
		switch counts[d.Kind]++; {
		case counts[d.Kind] == 1:
			messages = append(messages, diag.Errorf(d.Input, "%s [%s]", d.Message, d.Kind).WithFix("%s", d.Fix))
		case counts[d.Kind] <= shownPerKind:
			messages = append(messages, diag.Errorf(d.Input, "%s [%s]", d.Message, d.Kind))
		case counts[d.Kind] == shownPerKind+1:
			overflowed = append(overflowed, d.Kind)
		}
	}
	for _, kind := range overflowed {
		messages = append(messages, fmt.Errorf("%d more of the kind, %d in all [%s]", counts[kind]-shownPerKind, counts[kind], kind))
	}
	return messages
}
