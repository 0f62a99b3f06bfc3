package resolve

import (
	"os"
	"strings"

	"fatlink/hostlink/ldline"
	"fatlink/internal/ldscript"
	"fatlink/internal/span"
)

// remap is one rule of --remap-inputs: the linker reads another file in place of
// each input that matches.
type remap struct {
	pattern, file string
}

func (r *resolver) addRemaps(item ldline.Item) {
	var rules string
	switch item.Name {
	case "remap-inputs":
		rules = item.Value
	case "remap-inputs-file":
		if span.IsPipe(item.Value) { // reading it would leave nothing for the linker
			r.Piped = true
			return
		}
		rules, _ = ldscript.ReadFile(item.Value) // the linker reports one that is missing
	}
	for rule := range strings.Lines(rules) {
		rule, _, _ = strings.Cut(rule, "#")
		pattern, file, found := strings.Cut(strings.TrimSpace(rule), "=")
		if !found {
			pattern, file, found = strings.Cut(pattern, " ")
		}
		if found {
			r.remaps = append(r.remaps, remap{pattern: strings.TrimSpace(pattern), file: strings.TrimSpace(file)})
		}
	}
}

// remap returns the file that the linker reads for f; nil if it reads none.
func (r *resolver) remap(f *file) *file {
	for _, rule := range r.remaps {
		switch {
		case !ldline.Match(rule.pattern, f.path):
		case rule.file == os.DevNull:
			return nil
		default:
			return r.files.open(rule.file)
		}
	}
	return f
}
