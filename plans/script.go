package plans

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A tool is often a script around the real program, whose upgrade or choice must
// change the key. Nothing can say what every script does. So each word of a plain
// shell script is taken for a possible file or program, with every value that
// its variables could have, and any other script keeps its command out of the cache.

const (
	maxScriptSize = 64 << 10
	maxSteps      = 10000 // in working out the values of its words

	tooIntricate = "sets its variables in too many ways"
)

// script is what a shell script may depend on.
type script struct {
	files    []string // its interpreter, and the programs and files that it names
	settings []string // NAME=value, for each variable that it reads

	path     string
	getenv   func(string) string
	assigned map[string][]string
	steps    int
	obstacle string // what keeps it from being followed
}

// readScript returns nil for a file that is no script.
func readScript(path string, getenv func(string) string) (*script, error) {
	file, err := openToRead(path)
	if err != nil {
		return nil, nil //nolint:nilerr // a script that cannot be read cannot run
	}
	defer file.Close()
	var head [2]byte
	if _, err := io.ReadFull(file, head[:]); err != nil || string(head[:]) != "#!" {
		return nil, nil //nolint:nilerr // too short to be one
	}
	text, err := io.ReadAll(io.LimitReader(file, maxScriptSize))
	if err != nil {
		return nil, err
	}
	s := &script{path: path, getenv: getenv, assigned: map[string][]string{}}
	if s.follow(string(text)); s.obstacle != "" {
		return nil, fmt.Errorf("%s is a script that %s, which hides what it depends on", path, s.obstacle)
	}
	return s, nil
}

func (s *script) follow(text string) {
	interpreter, _, _ := strings.Cut(text, "\n")
	isShell := func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh"}, filepath.Base(word))
	}
	if len(text) == maxScriptSize || !slices.ContainsFunc(strings.Fields(interpreter), isShell) {
		s.obstacle = "is not a short shell script"
		return
	}
	const ownFolder = "${0%/*}"
	words, printed := s.split(strings.NewReplacer(`$(dirname "$0")`, ownFolder, `$(dirname $0)`, ownFolder, "`dirname $0`", ownFolder).Replace(text))
	for i, word := range words {
		if body := slices.Index(words[i:], "do"); word == "for" && body > 3 { // for NAME in VALUES do
			s.assigned[words[i+1]] = append(s.assigned[words[i+1]], words[i+3:i+body]...)
		} else if name, value, ok := strings.Cut(word, "="); ok && name != "" && variableAt(name) == name {
			s.assigned[name] = append(s.assigned[name], value)
		}
	}
	var folders []string
	for _, list := range s.readings("$PATH") {
		folders = append(folders, filepath.SplitList(list)...)
	}
	s.settings = nil // the search path counts by what it finds
	for _, word := range printed {
		s.readings(word) // for its variables alone
	}
	for _, word := range words {
		for _, reading := range s.readings(word) {
			// Unquoted, a value is split into words, and an option may end in a path.
			names := strings.FieldsFunc(reading, func(r rune) bool { return strings.ContainsRune(" \t\n=,:@", r) })
			for _, name := range append(names, reading) {
				s.find(name, folders)
			}
		}
	}
}

// split returns the words without their quotes, less comments and the files that are only
// written. The arguments of echo and printf, which name nothing, come apart.
func (s *script) split(text string) (words, printed []string) {
	var word []byte
	var quote byte
	var written, printing bool
	text += "\n"
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch c := rest[0]; {
		case quote != '\'' && (c == '`' || strings.HasPrefix(rest, "$(") && !strings.HasPrefix(rest, "$((")):
			s.obstacle = "uses a command's output"
		case c == '\\' && quote != '\'' && i+1 < len(text):
			if i++; text[i] != '\n' {
				word = append(word, text[i])
			}
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '#' && len(word) == 0:
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment) - 1
		case quote == 0 && strings.IndexByte(" \t\r\n;&|()<>", c) >= 0:
			if printing {
				printed = append(printed, string(word))
			} else if len(word) > 0 && !written {
				words = append(words, string(word))
			}
			printing = (printing || string(word) == "echo" || string(word) == "printf") && (c == ' ' || c == '\t')
			written, word = c == '>' || written && len(word) == 0, nil
		default:
			word = append(word, c)
		}
	}
	return words, printed
}

// readings are the values that a word may have. The script's arguments are in the key already.
func (s *script) readings(word string) []string {
	before, rest, found := strings.Cut(word, "$")
	if !found {
		return []string{word}
	}
	if s.steps++; s.steps > maxSteps {
		s.obstacle = tooIntricate
		return []string{""}
	}
	var values []string
	name := variableAt(rest)
	if inner, braced := strings.CutPrefix(rest, "{"); braced {
		inner, rest, _ = strings.Cut(inner, "}")
		name = variableAt(inner)
		switch operation := strings.TrimPrefix(inner[len(name):], ":"); {
		case inner == "0%/*":
			values = []string{filepath.Dir(s.path)}
		case strings.HasPrefix(operation, "-") && !strings.Contains(operation, "{"):
			values = s.readings(operation[1:])
		case operation != "" && strings.Join(s.values(name), "") != "", strings.HasPrefix(operation, "!"):
			s.obstacle = "computes ${" + inner + "}"
		}
	} else if rest = rest[len(name):]; name == "" && rest != "" {
		rest = rest[1:] // such as $@
	}
	values = append(values, s.values(name)...)

	var all []string
	for _, tail := range s.readings(rest) {
		for _, value := range values[:min(len(values), max(1, maxSteps-len(all)))] {
			all = append(all, before+value+tail)
		}
	}
	slices.Sort(all)
	if s.steps += len(all); s.steps > maxSteps || len(all[len(all)-1]) > maxScriptSize {
		s.obstacle = tooIntricate
		return []string{""}
	}
	return slices.Compact(all)
}

func (s *script) values(name string) []string {
	if name == "0" {
		return []string{s.path}
	}
	values := []string{s.getenv(name)}
	if setting := name + "=" + values[0]; !slices.Contains(s.settings, setting) {
		s.settings = append(s.settings, setting)
	}
	// Within its own value, a variable has the one that it had before.
	assigned := s.assigned[name]
	delete(s.assigned, name)
	for _, value := range assigned {
		values = append(values, s.readings(value)...)
	}
	s.assigned[name] = assigned
	return values
}

func variableAt(text string) string {
	end := 0
	for end < len(text) && isNameByte(text[end]) && text[end] != '-' {
		end++
	}
	return text[:end]
}

// find lists the files that a word could mean.
func (s *script) find(word string, folders []string) {
	candidates := []string{word}
	switch {
	case slices.Contains([]string{".", "source", "eval", "cd", "read", "xargs", "~"}, word),
		strings.HasPrefix(word, "~/"), strings.HasPrefix(word, "-L"), strings.HasPrefix(word, "-T"),
		strings.HasPrefix(word, "-l") && len(word) > 2, strings.HasPrefix(word, "--library"), word == "--script",
		strings.Contains(word, "/") && strings.ContainsAny(word, "*?["):
		s.obstacle = "uses " + word
	case !strings.Contains(word, "/"):
		for _, folder := range folders {
			candidates = append(candidates, filepath.Join(folder, word))
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !slices.Contains(s.files, path) {
			s.files = append(s.files, path)
		}
	}
}
