// Package ldscript reads from a linker script what bears on the link's inputs:
// the files that it names, where to look for them, and the symbols that it
// needs and defines. Layout is the linker's business, and is skipped.
//
// It accepts the union of the linkers' dialects. A script that the linker at
// hand rejects fails the link whatever is read from it here.
package ldscript

import (
	"fmt"
	"slices"
	"strings"
)

// Limits on a script.
const (
	MaxSize  = 16 << 20 // of its text
	MaxItems = 250_000  // commands, and the files that they name
)

// Verb is the kind of a Command.
type Verb uint8

// The commands that matter to the inputs.
const (
	Input        Verb = iota // Files, from INPUT or STARTUP
	Group                    // Files, searched repeatedly
	SearchDir                // Name
	Include                  // Name
	Entry                    // Name
	OutputFormat             // Name
	Symbols                  // Needs and Defines, from EXTERN or an assignment
	Alias                    // Name is another name for Needs[0], wherever the assignment stands
)

// File is an input that a script names: a path, or -lx.
type File struct {
	Name     string
	AsNeeded bool
}

// Command is one statement of a script.
type Command struct {
	Verb    Verb
	Name    string
	Files   []File
	Needs   []string
	Defines []string
	// Provided marks an Alias that holds only if nothing else defines Name.
	Provided bool
}

// Parse reads a script's commands, in order. It stops just past MaxItems.
func Parse(text string) ([]Command, error) {
	p := parser{lexer: lexer{text: strings.TrimPrefix(text, "\ufeff")}}
	for p.err == nil && p.skipSpace() {
		p.statement()
	}
	return p.commands, p.err
}

// ParseAssignment reads the value of --defsym.
func ParseAssignment(text string) Command {
	name, expression, _ := strings.Cut(text, "=")
	p := parser{lexer: lexer{text: expression + ";"}}
	return Command{Verb: Symbols, Defines: []string{strings.TrimSpace(name)}, Needs: p.expression()}
}

type parser struct {
	lexer
	commands []Command
	items    int
}

func (p *parser) statement() {
	if p.accept(";") {
		return
	}
	p.noteAlias()
	switch word := p.identifier(); word {
	case "INPUT", "STARTUP":
		p.add(Command{Verb: Input, Files: p.files()})
	case "GROUP":
		p.add(Command{Verb: Group, Files: p.files()})
	case "SEARCH_DIR":
		p.add(Command{Verb: SearchDir, Name: p.firstName()})
	case "ENTRY":
		p.add(Command{Verb: Entry, Name: p.firstName()})
	case "OUTPUT_FORMAT":
		p.add(Command{Verb: OutputFormat, Name: p.firstName()})
	case "EXTERN":
		p.add(Command{Verb: Symbols, Needs: p.symbolNames()})
	case "INCLUDE":
		p.add(Command{Verb: Include, Name: p.fileName()})
	case "INSERT":
		p.identifier() // AFTER or BEFORE
		p.fileName()
	case "FORCE_COMMON_ALLOCATION", "INHIBIT_COMMON_ALLOCATION", "FORCE_GROUP_ALLOCATION":
	case "":
		p.fail("a command")
	default:
		p.other(word)
	}
}

// other handles an assignment, or skips a command's brackets.
func (p *parser) other(word string) {
	switch {
	case p.accept("("):
		p.skipTo('(', ')')
	case p.accept("{"):
		p.walkTo('{', '}', p.noteAlias)
	case p.acceptAssignment():
		p.add(Command{Verb: Symbols, Defines: []string{word}, Needs: p.expression()})
	default:
		p.fail(fmt.Sprintf("a bracket or = after %.40q", word))
	}
}

// noteAlias adds an Alias if "a = b;" or "PROVIDE(a = b)" is next. It consumes nothing.
func (p *parser) noteAlias() {
	ahead, end := p.lexer, ";"
	name, wrapper := ahead.identifier(), ""
	if slices.Contains([]string{"PROVIDE", "PROVIDE_HIDDEN", "HIDDEN"}, name) && ahead.accept("(") {
		name, wrapper, end = ahead.identifier(), name, ")"
	}
	if !isSymbol(name) || !ahead.accept("=") {
		return
	}
	if target := ahead.identifier(); isSymbol(target) && ahead.accept(end) {
		p.add(Command{Verb: Alias, Name: name, Needs: []string{target}, Provided: strings.HasPrefix(wrapper, "PROVIDE")})
	}
}

func isSymbol(word string) bool {
	return word != "" && word != "." && word != "SIZEOF_HEADERS" && (word[0] < '0' || word[0] > '9')
}

func (p *parser) add(command Command) {
	if len(p.commands) == cap(p.commands) { // append's own small steps would leave four times the garbage
		p.commands = slices.Grow(p.commands, len(p.commands))
	}
	p.commands = append(p.commands, command)
	p.count()
}

func (p *parser) count() {
	if p.items++; p.items > MaxItems {
		p.fail(fmt.Sprintf("at most %d commands and files", MaxItems))
	}
}

func (p *parser) files() []File {
	var files []File
	p.expect("(")
	for depth := 1; depth > 0 && p.err == nil; {
		switch {
		case p.accept(")"):
			depth--
		case p.accept(","):
		default:
			if name := p.fileName(); name == "AS_NEEDED" && p.accept("(") {
				depth++
			} else {
				files = append(files, File{Name: name, AsNeeded: depth > 1})
				p.count()
			}
		}
	}
	return files
}

func (p *parser) symbolNames() []string {
	var names []string
	for _, file := range p.files() {
		names = append(names, strings.FieldsFunc(file.Name, func(r rune) bool { return r == ',' })...)
	}
	return names
}

func (p *parser) firstName() string {
	if files := p.files(); len(files) > 0 {
		return strings.TrimSuffix(files[0].Name, ",")
	}
	return ""
}

// expression returns the symbols that are used up to the next semicolon.
func (p *parser) expression() []string {
	var symbols []string
	for p.err == nil && !p.accept(";") {
		switch word := p.identifier(); {
		case word == "" && !p.skipSpace():
			p.fail(";")
		case word == "":
			p.at++ // an operator
		case p.accept("("):
			if takesName(word) {
				p.skipTo('(', ')')
			}
		case isSymbol(word):
			symbols = append(symbols, word)
		}
	}
	return symbols
}

// takesName lists the functions whose argument is no reference to a symbol.
func takesName(function string) bool {
	switch function {
	case "DEFINED", "ADDR", "LOADADDR", "SIZEOF", "ALIGNOF", "ORIGIN", "LENGTH", "CONSTANT", "SEGMENT_START":
		return true
	}
	return false
}
