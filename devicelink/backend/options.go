package backend

import (
	"cmp"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/facts"
	"fatlink/internal/toolchain"
)

// Options are the user's settings for device links.
type Options struct {
	// Clang finds the toolchain. It is called only by a link that needs one.
	Clang func() (*toolchain.Clang, error)
	Facts facts.Store
	// CacheDir is where tools may keep caches of their own; empty when the cache is off.
	CacheDir string
	// ToolFolders are the user's, for tools that the toolchain lacks.
	ToolFolders []string
	// LLD, if set, is the generic lld with which clang would itself have linked for AMD.
	LLD string
	// Output is the host link's output, after which side files are named.
	Output string

	CompilerArgs []Arg // for clang
	LinkerArgs   []Arg // for the device linker
	// LLVMArgs are for the code generator, in whichever tool it runs.
	LLVMArgs  []string
	CUDAPath  string
	SaveTemps bool

	// EmbedBitcode stops at optimised bitcode, which the runtime compiles.
	EmbedBitcode bool
	// NoLTO has clang compile each bitcode input by itself.
	NoLTO bool
	// ClangBackend has clang generate code for the linked bitcode.
	ClangBackend bool
	// BuiltinBitcode are libraries that clang adds to the linked bitcode, as ClangBackend.
	BuiltinBitcode []Arg

	// Compress and CompressionLevel apply to the HIP bundle. Level 0 is the default.
	Compress         bool
	CompressionLevel int
	// BundleKind starts the IDs in the HIP bundle, if it is not "hip".
	BundleKind bundler.Kind
}

func (o *Options) output() string { return cmp.Or(o.Output, "a.out") }

// Arg is an argument for the device links of one triple, or of all if Triple is empty.
type Arg struct {
	Triple string
	Arch   string // if set, narrows it to the links that code for this target ID serves
	Value  string
}

// ArgsFor returns the arguments that the user addressed to a target's clang and linker.
func (o *Options) ArgsFor(target bundler.Target) (compiler, linker []string) {
	compiler, linker = valuesFor(o.CompilerArgs, target), valuesFor(o.LinkerArgs, target)
	if len(linker) == 0 {
		return compiler, nil
	}
	if clang, err := o.Clang(); err == nil && clang.Major == 19 {
		var forClang []string
		forClang, linker = splitDriverArgs(linker)
		compiler = append(compiler, forClang...)
	}
	return compiler, linker
}

func valuesFor(args []Arg, target bundler.Target) []string {
	var values []string
	for _, arg := range args {
		if arg.Triple == "" || bundler.SameTriple(arg.Triple, target.Triple) &&
			bundler.NewTarget(target.Triple, arg.Arch).Serves(target) {
			values = append(values, arg.Value)
		}
	}
	return values
}

// splitDriverArgs sorts the device linker arguments of clang 19, whose wrapper
// gave them to clang as they stood. Its users therefore write clang's spellings,
// such as -Wl,-s, beside the linker's own.
func splitDriverArgs(args []string) (compiler, linker []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-Xlinker" && i+1 < len(args):
			i++
			linker = append(linker, args[i])
		case hasPrefix(arg, "-Wl,"):
			linker = append(linker, strings.Split(arg, ",")[1:]...)
		case slices.Contains([]string{"-m", "-mllvm"}, arg) && i+1 < len(args):
			linker = append(linker, arg, args[i+1])
			i++
		case hasPrefix(arg, "-X") && i+1 < len(args):
			compiler = append(compiler, arg, args[i+1])
			i++
		case hasPrefix(arg, "-O", "-R", "-W", "-f", "-g", "-m", "-nogpu", "--rocm-", "--cuda-") && !hasPrefix(arg, "-mllvm", "-maxrregcount"):
			compiler = append(compiler, arg)
		default:
			linker = append(linker, arg)
		}
	}
	return compiler, linker
}

func hasPrefix(word string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}
