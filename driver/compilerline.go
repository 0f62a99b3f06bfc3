package driver

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/respfile"
	"fatlink/internal/toolchain"
)

// compilerLine is a compiler's arguments, read only as far as the ways in need.
// The compiler stays the judge of what they mean.
type compilerLine struct {
	items []item
	// setup is what the compiler adds by itself, once asRunBy has asked.
	setup toolchain.Setup
}

// item is an input, or an option with its value if that is a word of its own.
type item struct {
	word     string
	value    string
	hasValue bool
	input    bool
}

func (o item) words() []string {
	if o.hasValue {
		return []string{o.word, o.value}
	}
	return []string{o.word}
}

func (o item) isOutput() bool {
	if strings.HasPrefix(o.word, "-obj") || strings.HasPrefix(o.word, "-offload") {
		return false
	}
	return !o.input && (strings.HasPrefix(o.word, "-o") || o.word == "--output" || strings.HasPrefix(o.word, "--output="))
}

func parseCompilerLine(args []string) (compilerLine, error) {
	args, err := respfile.Peek(args)
	return splitCompilerLine(args), err
}

func splitCompilerLine(args []string) compilerLine {
	line := compilerLine{items: make([]item, 0, len(args))}
	onlyInputs := false
	for i := 0; i < len(args); i++ {
		next := item{word: args[i]}
		switch {
		case onlyInputs || next.word == "-" || !strings.HasPrefix(next.word, "-"):
			next.input = true
		case next.word == "--":
			onlyInputs = true
		case takesNextWord(next.word) && i+1 < len(args):
			i++
			next.value, next.hasValue = args[i], true
		}
		line.items = append(line.items, next)
	}
	return line
}

// asRunBy returns the line as a clang or flang sees it: after the options of its
// configuration files. name is what the driver was called by.
func (l compilerLine) asRunBy(ctx context.Context, env *cli.Env, driver, name string) compilerLine {
	setup := toolchain.ReadSetup(ctx, env.Facts, driver, append([]string{name}, l.toolSearch()...))
	return compilerLine{items: append(splitCompilerLine(setup.Options).items, l.items...), setup: setup}
}

// takesNextWord knows the options whose value could be mistaken for an option or input.
func takesNextWord(arg string) bool {
	switch arg {
	case "-o", "-x", "-B", "-L", "-l", "-I", "-D", "-U", "-u", "-e", "-z", "-T", "-MF", "-MT", "-MQ", "-MJ",
		"-include", "-isystem", "-mllvm", "-target", "-rpath", "--config", "--sysroot", "--prefix", "--param",
		"--output", "--serialize-diagnostics":
		return true
	}
	return strings.HasPrefix(arg, "-X") && arg != "-X"
}

// has reports whether any of the flags is given.
func (l compilerLine) has(flags ...string) bool {
	return slices.ContainsFunc(l.items, func(o item) bool { return !o.input && slices.Contains(flags, o.word) })
}

// enabled reports whether the last of a flag and its negation is the flag.
func (l compilerLine) enabled(flag, negation string, byDefault bool) bool {
	for _, o := range slices.Backward(l.items) {
		if o.word == flag || o.word == negation {
			return o.word == flag
		}
	}
	return byDefault
}

// values lists the values of the options that start with prefix, joined or separate.
func (l compilerLine) values(prefix string) []string {
	var values []string
	for _, o := range l.items {
		if joined, ok := strings.CutPrefix(o.word, prefix); ok && !o.input {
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

// output is the file that the line names with -o; empty if there is none.
func (l compilerLine) output() string {
	for _, o := range slices.Backward(l.items) {
		switch {
		case o.isOutput() && o.hasValue:
			return o.value
		case o.isOutput():
			return strings.TrimPrefix(strings.TrimPrefix(o.word, "--output="), "-o")
		}
	}
	return ""
}

// links reports whether the line goes as far as the host link.
func (l compilerLine) links() bool {
	return !l.has("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile", "--analyze", "--emit-static-lib",
		"--cuda-device-only", "--offload-device-only")
}

// onlyAsks reports whether the line is a question about the compiler itself.
func (l compilerLine) onlyAsks() bool {
	return len(l.items) == 0 || l.has("--version", "--help", "-dumpversion", "-dumpmachine") ||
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
	for _, flavour := range slices.Backward(l.values("-fuse-ld=")) {
		if flavour != "fatlink" && !isStandIn(flavour) {
			return linkerOfFlavour(flavour)
		}
	}
	return ""
}

// linkerOfFlavour turns the value of -fuse-ld into a program's name or path.
func linkerOfFlavour(flavour string) string {
	if flavour == "" || flavour == "ld" || filepath.IsAbs(flavour) {
		return flavour
	}
	return "ld." + flavour
}

// toolSearch returns the options that decide where the compiler looks for its
// linker, less any that lead to a hook folder.
func (l compilerLine) toolSearch() []string {
	var words []string
	for _, o := range l.items {
		name, _, _ := strings.Cut(o.word, "=")
		switch name {
		case "-target", "--target", "--sysroot", "--gcc-toolchain", "--gcc-install-dir", "--gcc-triple",
			"--config", "--no-default-config", "--config-user-dir", "--config-system-dir", "--driver-mode",
			"-no-canonical-prefixes", "-m32", "-m64", "-mx32":
			words = append(words, o.words()...)
		}
	}
	for _, folder := range l.toolFolders() {
		words = append(words, "-B"+folder)
	}
	return words
}

// toolFolders lists the values of -B, less the hook folders.
func (l compilerLine) toolFolders() []string {
	var folders []string
	for _, o := range l.items {
		if folder, ok := o.toolFolder(); ok && !isHookFolder(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (o item) toolFolder() (string, bool) {
	for _, prefix := range []string{"-B", "--prefix=", "--prefix"} {
		if joined, ok := strings.CutPrefix(o.word, prefix); ok && !o.input {
			return joined + o.value, true
		}
	}
	return "", false
}
