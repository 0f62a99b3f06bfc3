package backend

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/plans"
)

// files lists what a command depends on, given its arguments with the marks
// still in place. It is nil if the cache could not stand in for the command.
func (l *link) files(args, inputs []string, output string) *plans.Files {
	reads, ok := filesRead(slices.Concat([]string{""}, args))
	if !ok || l.Options.SaveTemps {
		return nil
	}
	return &plans.Files{Inputs: inputs, Reads: reads, Outputs: []string{output}, Env: []string{"LLD_REPRODUCE", "LLD_VERSION"}}
}

// filesRead returns the files that a tool reads because its command line names
// them. It fails if the line may do more than turn those into its output.
func filesRead(command []string) (reads []string, ok bool) {
	var folders, libraries []string
	command = joinLLVMOptions(command)
	for i := 1; i < len(command); i++ {
		arg := command[i]
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case slices.Contains([]string{"-o", "--output-file", "-dumpdir"}, arg):
			i++
		case arg == "-plugin": // clang names LLVMgold even to tools that ignore it
			i++
		case arg == "-lineinfo", arg == "-lto": // options of NVIDIA's tools, and no libraries
		case isOption(command, &i, &folders, "-L", "--library-path"), isOption(command, &i, &libraries, "-l", "--library"):
		case hasPrefix(arg, "@", "-T") || hasPrefix(name, "-") && hasSideEffect(arg):
			return nil, false
		case joined && hasPrefix(name, "-"):
			// The file is last in --plugin-opt=-option=file too.
			if path := value[strings.LastIndexByte(value, '=')+1:]; isFile(path) {
				reads = append(reads, path)
			}
		case isFile(arg):
			if !isSelfContained(arg) {
				return nil, false
			}
			reads = append(reads, arg)
		}
	}
	for _, library := range libraries {
		// One that is in none of the folders comes from a place that only the tool knows.
		candidates := libraryCandidates(folders, library)
		if len(candidates) == 0 || slices.ContainsFunc(folders, isInSysroot) {
			return nil, false
		}
		for _, path := range candidates {
			if !isSelfContained(path) {
				return nil, false
			}
		}
		reads = append(reads, candidates...)
	}
	return reads, true
}

// joinLLVMOptions turns -mllvm X into one word, since X may look like -lNAME.
func joinLLVMOptions(args []string) []string {
	joined := make([]string, 0, len(args))
	for _, arg := range args {
		if last := len(joined) - 1; last >= 0 && (joined[last] == "-mllvm" || joined[last] == "--mllvm") {
			joined[last] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

// isOption recognises -Lx, -L x, --long=x and --long x at args[*i]. It adds x to
// values, and leaves *i at the last word.
func isOption(args []string, i *int, values *[]string, short, long string) bool {
	arg := args[*i]
	value, ok := strings.CutPrefix(arg, long+"=")
	if (arg == short || arg == long) && *i+1 < len(args) {
		*i++
		value, ok = args[*i], true
	} else if !ok {
		value, ok = strings.CutPrefix(arg, short)
	}
	if ok {
		*values = append(*values, value)
	}
	return ok
}

// hasSideEffect reports whether an option of clang, lld, LLVM or nvlink may write
// a further file, report times, or read files that it does not name. It goes by
// the words that such options are made of: a false alarm costs only the cache.
func hasSideEffect(option string) bool {
	option = strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(option, "-"), "plugin-opt="), "mllvm=")
	name, _, hasValue := strings.Cut(strings.ToLower(option), "=")
	if slices.Contains([]string{"cuda-path", "rocm-path", "ptxas-path", "thinlto-cache-dir", "resource-dir"}, name) {
		return false
	}
	if hasValue && hasPrefix(name, "print-symbol-order", "print-gc-sections") {
		return true
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '_' })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{
			"temps", "keep", "file", "filename", "dir", "directory", "path", "sysroot", "script", "dump", "dot",
			"time", "ftime", "stats", "record", "map", "reproduce", "why", "index", "imports", "binaries", "implib",
			"output", "write", "dotcfg", "summaries", "distributor",
		}, word)
	})
}

// libraryCandidates returns every file that a search for the library could
// stop at, so that one appearing in an earlier folder is noticed.
func libraryCandidates(folders []string, library string) []string {
	names := []string{"lib" + library + ".so", "lib" + library + ".a"}
	if exact, ok := strings.CutPrefix(library, ":"); ok {
		names = []string{exact}
	}
	var found []string
	for _, folder := range folders {
		for _, name := range names {
			if path := folder + string(filepath.Separator) + name; isFile(path) {
				found = append(found, path)
			}
		}
	}
	return found
}

func isInSysroot(folder string) bool { return hasPrefix(folder, "=", "$SYSROOT") }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isSelfContained reports whether a linker input leads to no other file, as a
// script or a thin archive does.
func isSelfContained(path string) bool {
	data, err := span.Open(path)
	if err != nil {
		return false
	}
	defer data.Close()
	head, _ := data.Head(elfobj.HeaderSize)
	return elfobj.HasMagic(head) || bitcode.HasMagic(head) || strings.HasPrefix(string(head), "!<arch>\n")
}
