// Package respfile reads and writes the @file arguments of linkers and compilers.
//
// White space separates words, single and double quotes group, and a backslash
// escapes the next character. There are no comments. A nested @file is relative
// to the current directory, and one that cannot be read stays a plain argument.
package respfile

import (
	"bytes"
	"os"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Limits on what Expand accepts.
const (
	MaxNesting = 32
	MaxWords   = 1_000_000
	MaxFiles   = 10_000   // response files read for one command, repeats included
	MaxBytes   = 64 << 20 // of all of them together
)

// Expand replaces each @file among args with the words of that file.
func Expand(args []string) ([]string, error) { return (&expander{}).run(args) }

// Peek is Expand for a line that another program reads too. A pipe can be read
// only once, so it stays a plain argument.
func Peek(args []string) ([]string, error) { return (&expander{sparesPipes: true}).run(args) }

func (e *expander) run(args []string) ([]string, error) {
	e.words, e.known = make([]string, 0, len(args)), map[string][]string{}
	if err := e.expand(args, nil); err != nil {
		return nil, err
	}
	return e.words, nil
}

type expander struct {
	sparesPipes bool

	words []string
	known map[string][]string // the words of each file that has been read
	files int
	bytes int64
}

// expand keeps the files being read in open, to catch a cycle at its first turn.
func (e *expander) expand(args []string, open []os.FileInfo) error {
	for _, arg := range args {
		path, isFile := strings.CutPrefix(arg, "@")
		var info os.FileInfo
		if isFile {
			info, _ = os.Stat(path)
		}
		if info == nil || info.IsDir() || e.sparesPipes && info.Mode()&os.ModeNamedPipe != 0 {
			e.words = append(e.words, arg)
			continue
		}
		if err := e.admit(path, info, open); err != nil {
			return err
		}
		words, err := e.read(path)
		if err != nil {
			return err
		}
		if err := e.expand(words, append(open, info)); err != nil {
			return err
		}
	}
	return nil
}

func (e *expander) admit(path string, info os.FileInfo, open []os.FileInfo) error {
	for _, outer := range open {
		if os.SameFile(outer, info) {
			return diag.Errorf(path, "the response file includes itself").WithFix("remove @%s from the files that it names", path)
		}
	}
	e.files++
	e.bytes += info.Size()
	if len(open) == MaxNesting || e.files > MaxFiles || e.bytes > MaxBytes {
		return overLimit(path)
	}
	return nil
}

func (e *expander) read(path string) ([]string, error) {
	words, known := e.known[path]
	if !known {
		data, err := span.Open(path)
		if err != nil {
			return nil, err
		}
		defer data.Close()
		text, err := data.Bytes()
		if err != nil {
			return nil, err
		}
		if bytes.IndexByte(text, 0) >= 0 {
			return nil, diag.Errorf(path, "the response file holds NUL bytes, as UTF-16 text does").WithFix("save it as UTF-8")
		}
		count := 0
		if scan(text, func([]byte) { count++ }); count > MaxWords {
			return nil, overLimit(path)
		}
		words = make([]string, 0, count)
		scan(text, func(word []byte) { words = append(words, string(word)) })
		e.known[path] = words
	}
	if len(e.words)+len(words) > MaxWords {
		return nil, overLimit(path)
	}
	return words, nil
}

func overLimit(path string) error {
	return diag.Errorf(path, "response files pass the limit of %d levels, %d files, %d words or %d MiB", MaxNesting, MaxFiles, MaxWords, MaxBytes>>20).
		WithFix("put the arguments in one file, and the objects in archives")
}

// Split cuts the text of a response file into words. Empty words are dropped.
func Split(text string) []string {
	var words []string
	scan([]byte(text), func(word []byte) { words = append(words, string(word)) })
	return words
}

// scan visits each word, in a buffer that the next one overwrites.
func scan(text []byte, visit func(word []byte)) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var word []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word = append(word, text[i])
		case c == quote && quote != 0:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote = c
		case !isSpace(c):
			word = append(word, c)
		case len(word) > 0:
			visit(word)
			word = word[:0]
		}
	}
	if len(word) > 0 {
		visit(word)
	}
}

// Format writes words one to a line. It escapes with backslashes and quotes
// only an empty word, as linkers disagree on what quotes do.
func Format(words []string) []byte {
	var text []byte
	for _, word := range words {
		if word == "" {
			text = append(text, `""`...)
		}
		for i := range len(word) {
			if c := word[i]; isSpace(c) || c == '"' || c == '\'' || c == '\\' {
				text = append(text, '\\')
			}
			text = append(text, word[i])
		}
		text = append(text, '\n')
	}
	return text
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
