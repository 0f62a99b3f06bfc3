package driver

import (
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/respfile"
)

// compilerLine is a compiler's arguments, read only as far as the ways in need.
// The compiler stays the judge of what they mean.
type compilerLine struct {
	options []option
	inputs  []string
}

// option is one option, with its value if that is a word of its own.
type option struct {
	word  string
	value string
}

func parseCompilerLine(args []string) (compilerLine, error) {
	args, err := respfile.Expand(args)
	var line compilerLine
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			line.inputs = append(line.inputs, args[i+1:]...)
			return line, nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			line.inputs = append(line.inputs, arg)
		case takesNextWord(arg) && i+1 < len(args):
			i++
			line.options = append(line.options, option{arg, args[i]})
		default:
			line.options = append(line.options, option{word: arg})
		}
	}
	return line, err
}

// takesNextWord knows the options whose value could be mistaken for an option or input.
func takesNextWord(arg string) bool {
	switch arg {
	case "-o", "-x", "-B", "-L", "-l", "-I", "-D", "-U", "-u", "-e", "-z", "-T", "-MF", "-MT", "-MQ", "-MJ",
		"-include", "-isystem", "-mllvm", "-target", "-rpath", "--config", "--sysroot", "--prefix", "--param":
		return true
	}
	return strings.HasPrefix(arg, "-X") && arg != "-X"
}

// has reports whether any of the flags is given.
func (l compilerLine) has(flags ...string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool { return slices.Contains(flags, o.word) })
}

// enabled reports whether the last of a flag and its negation is the flag.
func (l compilerLine) enabled(flag, negation string, byDefault bool) bool {
	for _, o := range slices.Backward(l.options) {
		if o.word == flag || o.word == negation {
			return o.word == flag
		}
	}
	return byDefault
}

// values lists the values of the options that start with prefix, joined or separate.
func (l compilerLine) values(prefix string) []string {
	var values []string
	for _, o := range l.options {
		if joined, ok := strings.CutPrefix(o.word, prefix); ok {
			values = append(values, joined+o.value)
		}
	}
	return values
}

// last is the value that wins among those of values; empty if there is none.
func (l compilerLine) last(prefix string) string {
	values := l.values(prefix)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// links reports whether the line goes as far as the host link.
func (l compilerLine) links() bool {
	return !l.has("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile", "--analyze", "--emit-static-lib",
		"--cuda-device-only", "--offload-device-only")
}

// onlyAsks reports whether the line is a question about the compiler itself.
func (l compilerLine) onlyAsks() bool {
	return len(l.options)+len(l.inputs) == 0 || l.has("--version", "--help", "-dumpversion", "-dumpmachine") ||
		l.values("-print-") != nil || l.values("--print-") != nil
}

// linker is the program that --ld-path or -fuse-ld asks for, by name or path;
// empty for the default. A choice of fatlink itself counts for nothing.
func (l compilerLine) linker() string {
	for _, path := range slices.Backward(l.values("--ld-path=")) {
		if !isStandIn(path) {
			return path
		}
	}
	return linkerOfFlavour(l.last("-fuse-ld="))
}

// linkerOfFlavour turns the value of -fuse-ld into a program's name or path.
func linkerOfFlavour(flavour string) string {
	switch {
	case flavour == "" || flavour == "fatlink" || isStandIn(flavour):
		return ""
	case flavour == "ld" || filepath.IsAbs(flavour):
		return flavour
	}
	return "ld." + flavour
}

// toolSearch returns the options that decide where the compiler looks for its
// linker, less any that lead to a hook folder.
func (l compilerLine) toolSearch() []string {
	var words []string
	for _, o := range l.options {
		name, _, _ := strings.Cut(o.word, "=")
		switch name {
		case "-target", "--target", "--sysroot", "--gcc-toolchain", "--gcc-install-dir", "--gcc-triple",
			"--config", "--no-default-config", "-m32", "-m64", "-mx32":
			words = append(words, o.word)
			if o.value != "" {
				words = append(words, o.value)
			}
		}
	}
	for _, folder := range l.values("-B") {
		if !isHookFolder(folder) {
			words = append(words, "-B"+folder)
		}
	}
	return words
}
