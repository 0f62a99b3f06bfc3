package attributes

import (
	"strings"

	"fatlink/internal/diag"
)

// Options are the link line's -z keywords about features, with the meaning that
// GNU ld 2.46 gives them. The zero value is a line without any.
type Options struct {
	forced Features // frozen at 1
	denied Features // frozen at 0
	pacPLT bool

	btiReport, gcsReport, gcsDynamicReport, pauthReport report
}

// report is the value of a report option, or empty if it was not given.
type report string

func (r report) severity(otherwise Severity) Severity {
	switch r {
	case "none":
		return Silent
	case "warning":
		return Warning
	case "error":
		return Fatal
	default:
		return otherwise
	}
}

// Take records one -z keyword, and reports whether it is about features. Such a
// keyword must not reach the linker: a Plan has those that the linker needs.
func (o *Options) Take(keyword string) (bool, error) {
	switch name, value, _ := strings.Cut(keyword, "="); {
	case keyword == "force-bti":
		o.forced |= BTI
	case keyword == "pac-plt":
		o.pacPLT = true
	case name == "gcs":
		return true, o.setGCS(keyword, value)
	case name == "bti-report":
		return true, o.btiReport.set(keyword)
	case name == "gcs-report":
		return true, o.gcsReport.set(keyword)
	case name == "gcs-report-dynamic":
		return true, o.gcsDynamicReport.set(keyword)
	case name == "pauth-report":
		return true, o.pauthReport.set(keyword)
	default:
		return false, nil
	}
	return true, nil
}

func (o *Options) setGCS(keyword, value string) error {
	o.forced &^= GCS
	o.denied &^= GCS
	switch value {
	case "always":
		o.forced |= GCS
	case "never":
		o.denied |= GCS
	case "implicit":
	default:
		return diag.Errorf("", "-z %s: unknown value", keyword).WithFix("use -z gcs=implicit, always or never")
	}
	return nil
}

func (r *report) set(keyword string) error {
	name, value, hasValue := strings.Cut(keyword, "=")
	switch {
	case !hasValue:
		*r = "warning"
	case value == "none", value == "warning", value == "error":
		*r = report(value)
	default:
		return diag.Errorf("", "-z %s: unknown value", keyword).WithFix("use -z %s=none, warning or error", name)
	}
	return nil
}

// reportLacking names an object that lacks what the output is given regardless.
func (o *Options) reportLacking(object string, own, merged Note, found *Diagnostics) {
	lacking := o.forced &^ own.Features
	if lacking&BTI != 0 {
		found.add(object, finding(o.btiReport.severity(Warning), BTIMissing, "is not marked for BTI, which -z force-bti turns on").
			withFix("recompile with -mbranch-protection=standard, or pass -z bti-report=none"))
	}
	if lacking&GCS != 0 {
		found.add(object, finding(o.gcsReport.severity(Warning), GCSMissing, "is not marked for GCS, which -z gcs=always turns on").
			withFix("recompile with -mbranch-protection=standard, or pass -z gcs-report=none"))
	}
	if merged.HasPAuth && !own.HasPAuth && o.pauthReport != "" {
		found.add(object, finding(o.pauthReport.severity(Silent), PAuthMissing, "names no PAuth ABI, while other objects use %v", merged.PAuth).
			withFix("build every object for the same ABI"))
	}
}

// checkLibraries compares the output with the shared libraries that it links to.
// Only their notes count, as for a loader. BTI is not compared, since each module
// has it or not by itself.
func (o *Options) checkLibraries(output Note, libraries []Input) Diagnostics {
	gcsSeverity := o.gcsDynamicReport.severity(Silent)
	if o.forced&GCS != 0 {
		gcsSeverity = o.gcsDynamicReport.severity(Warning)
	}
	var found Diagnostics
	for _, library := range libraries {
		note := library.Note
		if output.Features&GCS != 0 && note.Features&GCS == 0 {
			found.add(library.Name, finding(gcsSeverity, GCSMissingShared, "is not marked for GCS, so a process that loads it cannot use GCS").
				withFix("rebuild the library with -mbranch-protection=standard, or pass -z gcs-report-dynamic=none"))
		}
		if output.HasPAuth && note.HasPAuth && note.PAuth.canonical() != output.PAuth {
			found.add(library.Name, finding(Fatal, PAuthMismatchShared, "its PAuth ABI is %v, but the objects' is %v", note.PAuth, output.PAuth).
				withFix("link to a build of the library for the objects' ABI"))
		}
	}
	return found
}
