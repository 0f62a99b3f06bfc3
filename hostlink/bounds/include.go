package bounds

import (
	"regexp"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/ldscript"
)

// maxIncludes stops a script that includes itself.
const maxIncludes = 1000

// ReadScript reads a script, and puts the text of each file that it includes in place
// of the INCLUDE. That may be any part of a statement, so it cannot be edited alone.
func ReadScript(name string, read func(name string) (string, error)) (Script, error) {
	// Comments, strings and other words are matched only to be passed over.
	token := regexp.MustCompile(`(?s)/\*.*?\*/|#[^\n]*|"[^"]*"|INCLUDE(?:\s*"([^"]*)"|\s+([^\s(){};"]+))|[\w.$-]+`)
	var text strings.Builder
	var include func(string) error
	files := 0
	include = func(file string) error {
		rest, err := read(file)
		if err != nil {
			return err
		}
		if files++; files > maxIncludes || text.Len()+len(rest) > ldscript.MaxSize {
			return diag.Errorf(name, "includes more than %d files or %d MiB", maxIncludes, ldscript.MaxSize>>20).WithFix("simplify the script")
		}
		for at := token.FindStringSubmatchIndex(rest); at != nil; at = token.FindStringSubmatchIndex(rest) {
			if start, end := max(at[2], at[4]), max(at[3], at[5]); start < 0 {
				text.WriteString(rest[:at[1]])
			} else {
				text.WriteString(rest[:at[0]])
				if err := include(rest[start:end]); err != nil {
					return err
				}
			}
			rest = rest[at[1]:]
		}
		text.WriteString(rest + "\n")
		return nil
	}
	err := include(name)
	return Script{Name: name, Text: text.String()}, err
}
