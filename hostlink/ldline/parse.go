// Package ldline reads a linker's command line as that linker would.
//
// Order matters on such a line, so the result is the line's own items in their
// own order, each tied to the arguments that spell it. Options that fatlink has
// no interest in are items too, and reach the linker as they were written.
package ldline

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"fatlink/hostlink/linker"
)

// File is the Name of an item that is an input's path.
const File = ""

// Item is one option with its value, or one input.
type Item struct {
	// Name is the option's usual long spelling without dashes: "library" for -l.
	Name  string
	Value string
	Args  []string // as written
}

// Line is a parsed command line.
type Line struct {
	Items []Item
}

// Parse reads args, whose response files have been expanded. It cannot fail:
// what is wrong with a line is for the linker to say.
func Parse(ctx context.Context, ld *linker.Linker, args []string) *Line {
	p := parser{
		ld:          ld,
		takesValue:  ld.ValueOptions(),
		longOptions: sync.OnceValue(func() []string { return ld.LongOptions(ctx) }),
	}
	line := &Line{Items: make([]Item, 0, len(args))}
	for len(args) > 0 {
		item := p.item(args)
		if item.Name == "R" {
			item.Name = p.meaningOfR(item.Value)
		}
		line.Items = append(line.Items, item)
		args = args[len(item.Args):]
	}
	return line
}

type parser struct {
	ld          *linker.Linker
	takesValue  map[string]bool
	longOptions func() []string // costs a probe, so only for words that are ambiguous
}

func (p *parser) item(args []string) Item {
	word := args[0]
	switch {
	case len(word) < 2 || word[0] != '-':
		return Item{Name: File, Value: word, Args: args[:1]}
	case word == "--" && p.ld.Flavor == linker.GNU: // it ignores all that follows
		return Item{Name: word, Args: args}
	case word == "--":
		return Item{Name: word, Args: args[:1]}
	}
	body, twoDashes := strings.CutPrefix(word[1:], "-")
	name, value, hasValue := strings.Cut(body, "=")
	if !twoDashes && p.isJoined(body, name) {
		return Item{Name: usualName(body[:1]), Value: body[1:], Args: args[:1]}
	}
	name = p.unabbreviate(name)
	item := Item{Name: usualName(name), Value: value, Args: args[:1]}
	if !hasValue && len(args) > 1 && (p.takesValue[name] || name == "G" && isNumber(args[1])) {
		item.Value, item.Args = args[1], args[:2]
		if name == "sysroot" && (p.ld.Flavor == linker.GNU || p.ld.Flavor == linker.Gold) {
			item.Name = "ignored-sysroot" // these two honour only --sysroot=DIR
		}
	}
	return item
}

// meaningOfR is -rpath, except that GNU ld and gold take a file's symbols.
func (p *parser) meaningOfR(path string) string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && p.ld.Rules.Extraction == linker.Sequential {
		return "just-symbols"
	}
	return "rpath"
}

// isJoined tells -efoo, which is -e foo, from -export-dynamic, which is not.
func (p *parser) isJoined(body, name string) bool {
	switch {
	case len(body) == 1 || !p.takesValue[body[:1]]:
		return false
	case len(name) == 1: // -L=/dir
		return true
	case body[0] == 'l' && p.ld.Flavor == linker.GNU:
		return true
	case p.takesValue[name] || usualName(name) != name || slices.Contains(strings.Fields(significantFlags), name):
		return false
	case body[0] == 'l' || body[0] == 'L':
		return true
	}
	return !slices.Contains(p.longOptions(), name)
}

// significantFlags are the long options without a value that change what is linked.
const significantFlags = `whole-archive no-whole-archive as-needed no-as-needed push-state pop-state
	start-group end-group start-lib end-lib shared relocatable static Bstatic Bdynamic nostdlib omagic nmagic
	allow-multiple-definition allow-shlib-undefined gc-sections print-map cref fortran-common help`

// unabbreviate expands a prefix of an option that matters to us.
func (p *parser) unabbreviate(name string) string {
	if !p.ld.Rules.Abbreviates || len(name) < 2 || p.takesValue[name] {
		return name
	}
	var matches []string
	for option := range p.takesValue {
		if strings.HasPrefix(option, name) {
			matches = append(matches, option)
		}
	}
	for option := range strings.FieldsSeq(significantFlags) {
		if strings.HasPrefix(option, name) {
			matches = append(matches, option)
		}
	}
	if len(matches) != 1 || matches[0] == name || slices.Contains(p.longOptions(), name) {
		return name
	}
	return matches[0]
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// usualName gives synonyms one name.
func usualName(name string) string {
	switch name {
	case "b":
		return "format"
	case "e":
		return "entry"
	case "l":
		return "library"
	case "L":
		return "library-path"
	case "M":
		return "print-map"
	case "N":
		return "omagic"
	case "n":
		return "nmagic"
	case "o":
		return "output"
	case "r", "i", "Ur":
		return "relocatable"
	case "T":
		return "script"
	case "dT":
		return "default-script"
	case "t":
		return "trace"
	case "u":
		return "undefined"
	case "(":
		return "start-group"
	case ")":
		return "end-group"
	case "dn", "non_shared":
		return "Bstatic"
	case "dy", "call_shared":
		return "Bdynamic"
	case "Bshareable":
		return "shared"
	}
	return name
}
