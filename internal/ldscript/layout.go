package ldscript

import (
	"slices"
	"strings"
)

// Extent is a part of a script's text.
type Extent struct {
	Start, End int
}

// Assignment sets a symbol, or the location counter ".".
type Assignment struct {
	Extent     // the whole statement, with any PROVIDE and the semicolon
	Symbol     string
	Expression string
}

// OutputSection is a statement of SECTIONS that describes an output section.
type OutputSection struct {
	Name    string
	Address Extent // an empty extent where the address would go, if there is none
	Align   Extent // likewise for ALIGN(...) after the colon
	Body    Extent // between the braces
	End     int    // after any region, segment and fill

	Before, Inside, After []Assignment // Before and After reach to the neighbours
}

// Layout is where a script's SECTIONS commands say what, for those who edit them.
type Layout struct {
	Sections []OutputSection
	Inserts  bool // the script adds to the default one, and does not replace it
}

// ParseLayout finds the output sections in a script. It does not follow INCLUDE.
func ParseLayout(text string) (Layout, error) {
	p := layoutParser{parser: parser{lexer: lexer{text: text, at: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}}}
	for p.err == nil && p.skipSpace() {
		start := p.at
		word := p.identifier()
		if word == "SECTIONS" {
			p.sections()
			continue
		}
		p.Inserts = p.Inserts || word == "INSERT"
		p.at = start
		p.statement()
	}
	return p.Layout, p.err
}

type layoutParser struct {
	parser
	Layout
}

func (p *layoutParser) sections() {
	var run []Assignment
	first := len(p.Sections)
	endRun := func() {
		if last := len(p.Sections) - 1; last >= first {
			p.Sections[last].After = run
		}
	}
	for p.expect("{"); p.err == nil && !p.accept("}"); {
		if p.accept(";") || p.accept(",") {
			continue
		}
		start := p.at
		name := p.name()
		switch assignment, ok := p.assignment(start, name); {
		case ok:
			run = append(run, assignment)
		case name == "":
			p.fail("an output section or }")
		case name == "INCLUDE":
			p.fileName()
		case (name == "ENTRY" || name == "ASSERT") && p.accept("("):
			p.skipTo('(', ')')
		default:
			endRun()
			section := p.outputSection(name)
			section.Before, run = run, nil
			p.Sections = append(p.Sections, section)
		}
	}
	endRun()
}

// name reads the name of a section or symbol, or a file pattern.
func (p *layoutParser) name() string {
	return p.word(func(c byte) bool { return c > ' ' && !strings.ContainsRune(`:=(){};,"`, rune(c)) })
}

// assignment reads the rest of one whose first word has been read, if it is one.
func (p *layoutParser) assignment(start int, word string) (Assignment, bool) {
	a := Assignment{Symbol: word}
	switch {
	case (word == "PROVIDE" || word == "PROVIDE_HIDDEN" || word == "HIDDEN") && p.accept("("):
		a.Symbol = p.name()
		p.expect("=")
		value := p.at
		p.skipTo('(', ')')
		a.Expression = p.text[value:max(value, p.at-1)]
		p.accept(";")
	case word != "" && p.acceptAssignment():
		value := p.at
		p.expression()
		a.Expression = p.text[value:max(value, p.at-1)]
	default:
		return a, false
	}
	a.Extent, a.Expression = Extent{start, p.at}, strings.TrimSpace(a.Expression)
	return a, true
}

// outputSection reads what follows the name in
//
//	name [address] [(type)] : [AT(...)] [ALIGN(...)] ... { body } [>region] [:segment] [=fill]
func (p *layoutParser) outputSection(name string) OutputSection {
	s := OutputSection{Name: name, Address: Extent{p.at, p.at}}
	for p.err == nil && !p.accept(":") {
		if !p.skipItem(":") {
			s.Address.End = p.at
		}
	}
	p.call("AT")
	s.Align.Start = p.at
	p.call("ALIGN")
	s.Align.End = p.at
	for p.err == nil && !p.accept("{") {
		p.skipItem("{")
	}
	s.Body.Start = p.at
	p.skipTo('{', '}')
	s.Body.End = max(s.Body.Start, p.at-1)
	if p.err == nil {
		s.Inside = assignmentsIn(p.text, s.Body)
	}
	p.skipTrailers()
	s.End = p.at
	return s
}

// skipItem passes a bracket or a byte, and reports whether that was a section's type.
func (p *layoutParser) skipItem(expected string) (wasType bool) {
	switch {
	case !p.skipSpace():
		p.fail(expected)
	case p.accept("("):
		start := p.at
		word := p.identifier()
		p.at = start
		p.skipTo('(', ')')
		return slices.Contains([]string{"NOLOAD", "READONLY", "DSECT", "COPY", "INFO", "OVERLAY", "TYPE"}, word)
	default:
		p.at++
	}
	return false
}

// call passes FUNCTION(...), if that is next.
func (p *layoutParser) call(function string) {
	start := p.at
	if p.identifier() == function && p.accept("(") {
		p.skipTo('(', ')')
	} else {
		p.at = start
	}
}

func (p *layoutParser) skipTrailers() {
	for p.err == nil {
		start := p.at
		if !p.accept(">") && !p.accept(":") && !p.accept("=") && (!p.accept("AT") || !p.accept(">")) {
			p.at = start
			return
		}
		if p.accept("(") {
			p.skipTo('(', ')')
		} else {
			p.identifier()
		}
	}
}

func assignmentsIn(text string, body Extent) []Assignment {
	var assignments []Assignment
	p := layoutParser{parser: parser{lexer: lexer{text: text[:body.End], at: body.Start}}}
	for p.err == nil && p.skipSpace() {
		start := p.at
		word := p.name()
		if assignment, ok := p.assignment(start, word); ok && p.err == nil {
			assignments = append(assignments, assignment)
		} else if word == "" && p.skipSpace() {
			p.skipItem("}")
		}
	}
	return assignments
}
