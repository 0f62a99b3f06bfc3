package members

import (
	"iter"
	"strings"

	"fatlink/hostlink/linker"
)

// ReportOption is the option with which the linker lists the members that it
// takes, in a file; "" if it has none.
func ReportOption(ld *linker.Linker) string {
	switch {
	case ld.Flavor == linker.Unknown, ld.Flavor == linker.LLD && !ld.AtLeast(14, 0):
		return ""
	case ld.Flavor == linker.LLD:
		return "why-extract"
	}
	return "Map" // a trace would not tell apart the members that share a name
}

// mention is a line of a report that may name a member.
type mention struct {
	label            string // archive(member), or the path of a thin archive's member
	referrer, symbol string
}

func mentions(flavor linker.Flavor, report string) iter.Seq[mention] {
	return func(yield func(mention) bool) {
		parse := parseMapLine
		switch flavor {
		case linker.LLD:
			parse = parseWhyExtractLine
		case linker.Mold:
			parse = parseMoldLine
		default:
		}
		for rest := report; rest != ""; {
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			if strings.HasPrefix(line, "LOAD ") || line == "Memory map" { // the members come before the layout
				return
			}
			if m, ok := parse(line, rest); ok && !yield(m) {
				return
			}
		}
	}
}

// parseWhyExtractLine reads "referrer TAB member TAB symbol".
func parseWhyExtractLine(line, _ string) (mention, bool) {
	referrer, rest, _ := strings.Cut(line, "\t")
	label, symbol, ok := strings.Cut(rest, "\t")
	return mention{label: label, referrer: referrer, symbol: symbol}, ok
}

// parseMapLine reads "member   referrer (symbol)", whose second part starts in
// column 30, on the next line if need be. The headings are translated, so the
// shape of a line is all there is to go by.
func parseMapLine(line, following string) (mention, bool) {
	const column = 30
	var label, reason string
	switch next, _, _ := strings.Cut(following, "\n"); {
	case line == "" || line[0] == ' ':
		return mention{}, false
	case len(next) > column && strings.TrimLeft(next[:column], " ") == "":
		label, reason = line, next[column:]
	case len(line) > column && line[column-1] == ' ':
		label, reason = strings.TrimRight(line[:column], " "), line[column:]
	}
	reason = strings.Replace(reason, " (symbol from plugin)", "", 1)
	referrer, symbol, found := strings.Cut(" "+reason, " (")
	if !found { // gold writes "-u symbol"
		referrer, symbol, found = strings.Cut(reason, "-u ")
	}
	return mention{label: label, referrer: strings.TrimSpace(referrer), symbol: strings.TrimSuffix(symbol, ")")},
		label != "" && (found || !strings.HasPrefix(reason, "0x"))
}

// parseMoldLine reads "address size alignment member:(section)".
func parseMoldLine(line, _ string) (mention, bool) {
	end := strings.LastIndex(line, ":(")
	if end < 0 {
		return mention{}, false
	}
	label := line[:end]
	for range 3 {
		_, label, _ = strings.Cut(strings.TrimLeft(label, " "), " ")
	}
	return mention{label: strings.TrimLeft(label, " ")}, true
}
