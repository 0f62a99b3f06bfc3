package ldline

import (
	"path"
	"slices"
	"strings"
)

// OutputKind is what a link makes.
type OutputKind uint8

// The kinds of output.
const (
	Executable OutputKind = iota
	Shared
	Relocatable
)

// Last returns the last item that has one of the names, or nil.
func (l *Line) Last(names ...string) *Item {
	for i := len(l.Items) - 1; i >= 0; i-- {
		if slices.Contains(names, l.Items[i].Name) {
			return &l.Items[i]
		}
	}
	return nil
}

// Has reports whether the line has any of the options.
func (l *Line) Has(names ...string) bool { return l.Last(names...) != nil }

// Value is the last value given to an option; empty if there is none.
func (l *Line) Value(name string) string {
	if item := l.Last(name); item != nil {
		return item.Value
	}
	return ""
}

// Values are all the values given to the options, in order.
func (l *Line) Values(names ...string) []string {
	var values []string
	for _, item := range l.Items {
		if slices.Contains(names, item.Name) {
			values = append(values, item.Value)
		}
	}
	return values
}

// Args are the arguments that spell the options, in order.
func (l *Line) Args(names ...string) []string {
	var args []string
	for _, item := range l.Items {
		if slices.Contains(names, item.Name) {
			args = append(args, item.Args...)
		}
	}
	return args
}

// Enabled reports whether --name is given and no --no-name follows it.
func (l *Line) Enabled(name string) bool {
	last := l.Last(name, "no-"+name)
	return last != nil && last.Name == name
}

// Output is the path that the linker writes.
func (l *Line) Output() string {
	if item := l.Last("output"); item != nil {
		return item.Value
	}
	return "a.out"
}

// OutputKind is what the line asks for.
func (l *Line) OutputKind() OutputKind {
	switch {
	case l.Has("relocatable"):
		return Relocatable
	case l.Has("shared"):
		return Shared
	}
	return Executable
}

// IsQuery reports whether the linker will only print something and exit.
func (l *Line) IsQuery() bool {
	return l.Has("version", "help", "target-help", "print-sysroot") || !l.Has(File, "library", "script")
}

// AllowsDuplicates reports whether the first of several definitions simply wins.
func (l *Line) AllowsDuplicates() bool {
	return l.Enabled("allow-multiple-definition") || slices.Contains(l.Values("z"), "muldefs")
}

// AllowsUndefined reports whether an option lets the objects' references go unresolved.
func (l *Line) AllowsUndefined() bool {
	if last := l.Last("warn-unresolved-symbols", "error-unresolved-symbols"); last != nil && last.Name == "warn-unresolved-symbols" {
		return true
	}
	return slices.Contains([]string{"ignore-all", "ignore-in-object-files"}, l.Value("unresolved-symbols")) || l.HasKeyword("undefs", "defs")
}

// HasKeyword reports whether -z keyword is given and no -z opposite follows it.
func (l *Line) HasKeyword(keyword, opposite string) bool {
	for _, value := range slices.Backward(l.Values("z")) {
		if value == keyword || value == opposite {
			return value == keyword
		}
	}
	return false
}

// Match reports whether a name fits a pattern on the line, in which, unlike in
// a shell, a star matches slashes too.
func Match(pattern, name string) bool {
	pattern = strings.NewReplacer("[!", "[^", "/", "\x00").Replace(pattern)
	matched, _ := path.Match(pattern, strings.ReplaceAll(name, "/", "\x00")) // a bad pattern is for the linker to refuse
	return matched
}
