package backend

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fatlink/internal/symtab"
	"fatlink/plans"
)

// exec runs one of the link's commands, and puts its messages in the user's
// terms. A linker that generates code blames the object that it generated, and
// clang-nvlink-wrapper hands nvlink a copy of each input under a random name.
func (l *link) exec(ctx context.Context, job *plans.Job, command *plans.Command) error {
	output, err := job.Capture(ctx, command)
	if len(output.Stderr) > 0 {
		text := l.nameTemporaries(string(output.Stderr))
		output.Stderr = []byte(text + l.whoNeeds(text))
	}
	job.Show(output)
	return err
}

func (l *link) nameTemporaries(text string) string {
	// The folder's name could be any bytes, so the pattern has a mark in its place.
	const mark = "\x00"
	root := filepath.Dir(l.Dir) + string(filepath.Separator)
	names := map[string]string{}
	for _, input := range l.Inputs {
		names[strings.Replace(input.Path, root, mark, 1)] = input.Image.Data.Name()
	}
	temporary := regexp.MustCompile(`(\x00[\w.+/-]*?|the image for [\w.-]*?)(-[0-9a-f]{6}\.(cubin|o)|\.lto[\w.+-]*\.o)\b|\bld-temp\.o\b`)
	text = temporary.ReplaceAllStringFunc(strings.ReplaceAll(text, root, mark), func(path string) string {
		original := temporary.FindStringSubmatch(path)[1] + ".cubin"
		return cmp.Or(names[original], "generated code")
	})
	return strings.ReplaceAll(text, mark, root)
}

// whoNeeds returns a note on each symbol that the messages call undefined.
func (l *link) whoNeeds(messages string) string {
	const maxSymbols, maxUsers = 20, 3
	if !hasBitcode(l.Inputs) {
		return "" // the linker has named the inputs itself
	}
	undefined := regexp.MustCompile(`undefined (?:\w+ )?symbol: (.*)|[Uu]ndefined reference to .(.*?)'`)
	var notes []string
	for _, match := range undefined.FindAllStringSubmatch(messages, maxSymbols) {
		name := match[1] + match[2]
		users := l.usersOf(name)
		if len(users) > maxUsers {
			users = append(users[:maxUsers], fmt.Sprintf("and %d more", len(users)-maxUsers))
		}
		note := fmt.Sprintf("note: %s is needed on %s by %s\n", name, l.label(), strings.Join(users, ", "))
		if len(users) > 0 && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return strings.Join(notes, "")
}

// usersOf names the inputs that refer to a symbol that none of them defines.
// lld prints C++ names demangled, so those are known by their last identifier.
func (l *link) usersOf(printed string) []string {
	plain, _, _ := strings.Cut(printed, "(")
	plain, _, _ = strings.Cut(plain, "<")
	identifier := plain[strings.LastIndexAny(plain, ": ~")+1:]
	mangled := strconv.Itoa(len(identifier)) + identifier

	defined, users := map[string]bool{}, map[string][]int{}
	for i, input := range l.Inputs {
		for _, s := range input.Symbols {
			switch {
			case s.Name != printed && (!strings.HasPrefix(s.Name, "_Z") || !strings.Contains(s.Name, mangled)):
			case s.State == symtab.Undefined:
				users[s.Name] = append(users[s.Name], i)
			default:
				defined[s.Name] = true
			}
		}
	}
	var indexes []int
	for name, list := range users {
		if !defined[name] && (name == printed || users[printed] == nil) {
			indexes = append(indexes, list...)
		}
	}
	slices.Sort(indexes)
	var names []string
	for _, i := range slices.Compact(indexes) {
		names = append(names, l.Inputs[i].Image.Data.Name())
	}
	return names
}
