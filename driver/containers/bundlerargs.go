package containers

import (
	"slices"
	"strconv"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
)

const bundlerName = "clang-offload-bundler"

const bundlerUsage = `Joins one file for each target into a bundle or fat object, or takes one apart.

Usage: clang-offload-bundler -type=TYPE -targets=ID,... -input=FILE... -output=FILE
       clang-offload-bundler -type=TYPE -targets=ID,... -input=FILE -output=FILE... -unbundle
       clang-offload-bundler -type=TYPE -input=FILE -list

Types:
  i ii cui hipi d s ll   text
  bc gch ast             binary
  o                      a fat object if the host's input is an object, else binary
  a                      unbundle an archive into one archive for each target
  oo, aoo                unbundle a partial link, or an archive, into one temporary
                         file for each member, and write their paths to the output
`

// fileType is the value of -type.
type fileType string

const (
	objectType      fileType = "o"
	archiveType     fileType = "a"
	objectListType  fileType = "oo"
	archiveListType fileType = "aoo"
)

// comment is that of a text type, and AnyComment for all others.
func (t fileType) comment() bundler.Comment {
	switch t {
	case "i", "ii", "cui", "hipi":
		return bundler.Slashes
	case "d", "s":
		return bundler.Hash
	case "ll":
		return bundler.Semicolon
	}
	return bundler.AnyComment
}

func (t fileType) onlyUnbundles() bool {
	return t == archiveType || t == objectListType || t == archiveListType
}

func (t fileType) known() bool {
	return t.comment() != bundler.AnyComment || t.onlyUnbundles() || t == objectType || t == "bc" || t == "gch" || t == "ast"
}

// staysText marks the preprocessor's outputs, which compiler caches and make read.
func (t fileType) staysText() bool { return t.comment() == bundler.Slashes || t == "d" }

// bundlerArgs is one call of the bundler.
type bundlerArgs struct {
	fileType                 fileType
	targets, inputs, outputs []string
	align                    int64
	match                    bundler.MatchOptions

	unbundle, list, allowMissing, checkArchive, verbose bool

	compress        bool
	level           int64
	compressVersion int // 0 leaves it to the caller's version
}

// parseBundlerArgs returns nil if there is nothing more to do.
func parseBundlerArgs(env *cli.Env, args []string) (*bundlerArgs, error) {
	a := &bundlerArgs{align: 1}
	a.readEnvironment(env)
	var inputLists, outputLists []string
	words, done, err := tool{name: bundlerName, usage: bundlerUsage, options: []option{
		textOption("type", "TYPE", (*string)(&a.fileType), "what the files hold"),
		listOption("targets", "ID,...", &a.targets, "kind-triple[-processor[:feature+]], such as hip-amdgcn-amd-amdhsa--gfx90a"),
		listOption("input", "FILE", &a.inputs, "an input, in the order of the targets; - is standard input"),
		listOption("output", "FILE", &a.outputs, "an output, in the order of the targets; - is standard output"),
		listOption("inputs", "FILE,...", &inputLists, "the older spelling of -input"),
		listOption("outputs", "FILE,...", &outputLists, "the older spelling of -output"),
		flagOption("unbundle", &a.unbundle, "take the input apart"),
		flagOption("list", &a.list, "print the input's IDs in file order"),
		flagOption("allow-missing-bundles", &a.allowMissing, "write an empty output for a target that the input lacks"),
		flagOption("hip-openmp-compatible", &a.match.HIPOpenMP, "let HIP and OpenMP entries serve each other"),
		flagOption("check-input-archive", &a.checkArchive, "refuse an archive's member whose target IDs conflict"),
		numberOption("bundle-align", &a.align, "align the payloads of a binary bundle"),
		flagOption("compress", &a.compress, "compress a bundle, unless it is preprocessed source or dependencies"),
		numberOption("compression-level", &a.level, "on zstd's scale"),
		flagOption("verbose", &a.verbose, "describe compressed bundles"),
		flagOption("###", new(bool), "print the external commands, of which there are none"),
	}}.parse(env, args)
	switch {
	case done || err != nil:
		return nil, err
	case len(words) > 0:
		return nil, misuse(bundlerName, "unexpected argument %q", words[0])
	case a.inputs != nil && inputLists != nil:
		return nil, misuse(bundlerName, "-inputs and -input cannot be used together")
	case a.outputs != nil && outputLists != nil:
		return nil, misuse(bundlerName, "-outputs and -output cannot be used together")
	}
	a.inputs, a.outputs = append(a.inputs, inputLists...), append(a.outputs, outputLists...)
	if fault := a.fault(); fault != "" {
		return nil, misuse(bundlerName, "%s", fault)
	}
	return a, a.checkTargets()
}

func (a *bundlerArgs) readEnvironment(env *cli.Env) {
	if env.Getenv("OFFLOAD_BUNDLER_IGNORE_ENV_VAR") == "1" {
		return
	}
	a.compress = env.Getenv("OFFLOAD_BUNDLER_COMPRESS") == "1"
	a.verbose = env.Getenv("OFFLOAD_BUNDLER_VERBOSE") == "1"
	if text := env.Getenv("OFFLOAD_BUNDLER_COMPRESSION_LEVEL"); text != "" {
		var err error
		if a.level, err = strconv.ParseInt(text, 10, 32); err != nil {
			env.Warnf("ignoring OFFLOAD_BUNDLER_COMPRESSION_LEVEL=%s, which is not a number", text)
		}
	}
	switch text := env.Getenv("COMPRESSED_BUNDLE_FORMAT_VERSION"); text {
	case "":
	case "2", "3":
		a.compressVersion = int(text[0] - '0')
	default:
		env.Warnf("ignoring COMPRESSED_BUNDLE_FORMAT_VERSION=%s, which is neither 2 nor 3", text)
	}
}

// fault says what is wrong with the combination of options, if anything.
func (a *bundlerArgs) fault() string {
	switch {
	case a.fileType == "":
		return "-type must be specified"
	case !a.fileType.known():
		return "'" + string(a.fileType) + "': invalid file type specified"
	case len(a.inputs) == 0:
		return "no input file specified"
	case slices.Contains(a.inputs, "") || slices.Contains(a.outputs, ""):
		return "the name of an input or output is empty"
	case a.align < 1:
		return "-bundle-align must be at least 1"
	case a.checkArchive && (!a.unbundle || a.fileType != archiveType && a.fileType != archiveListType):
		return "-check-input-archive can only be used for unbundling archives (-unbundle -type=a)"
	case a.list && (a.unbundle || len(a.outputs) > 0 || len(a.targets) > 0):
		return "-list cannot be used with -unbundle, -output or -targets"
	case (a.list || a.unbundle) && len(a.inputs) > 1:
		return "only one input file is supported by -list and -unbundle"
	case a.list:
		return ""
	case len(a.outputs) == 0:
		return "no output file specified"
	case len(a.targets) == 0:
		return "-targets must be specified"
	case a.unbundle && len(a.outputs) != len(a.targets):
		return "number of output files and targets should match in unbundling mode"
	case a.unbundle:
		return ""
	case a.fileType.onlyUnbundles():
		return "-type=" + string(a.fileType) + " is only supported for unbundling"
	case len(a.outputs) > 1:
		return "only one output file supported in bundling mode"
	case len(a.inputs) != len(a.targets):
		return "number of input files and targets should match in bundling mode"
	}
	return ""
}

func (a *bundlerArgs) checkTargets() error {
	if fault := targetsFault(a.targets); fault != "" {
		return misuse(bundlerName, "%s", fault)
	}
	hosts, allHIP := 0, true
	for _, target := range a.targets {
		kind := bundler.ParseID(target).Kind
		if kind == bundler.Host {
			hosts++
		}
		allHIP = allHIP && (kind == bundler.HIP || kind == bundler.HIPv4)
	}
	if !a.unbundle && hosts != 1 && !allHIP {
		return misuse(bundlerName, "expecting exactly one host target but got %d", hosts)
	}
	return nil
}

func bundleKinds() []bundler.Kind {
	return []bundler.Kind{bundler.Host, bundler.OpenMP, bundler.HIP, bundler.HIPv4, bundler.SYCL, bundler.FPGA}
}

// targetsFault says what is wrong with a list of bundle IDs, if anything.
func targetsFault(targets []string) string {
	seen := map[bundler.ID]bool{}
	for _, target := range targets {
		id := bundler.ParseID(target)
		switch quoted := strconv.Quote(target); {
		case !slices.Contains(bundleKinds(), id.Kind):
			return "invalid target " + quoted + ": unknown offloading kind " + strconv.Quote(string(id.Kind))
		case !knownArchitecture(id.Target.Triple):
			return "invalid target " + quoted + ": unknown target triple " + strconv.Quote(id.Target.Triple)
		case len(target) > bundler.MaxIDLength/2 || strings.ContainsAny(target, " \t\r\n\x00"):
			return "invalid target " + quoted + ": it is too long, or holds white space"
		case seen[id]:
			return "duplicate targets are not allowed: " + quoted
		}
		seen[id] = true
	}
	if a, b, found := bundler.Conflict(targets); found {
		return "conflicting targets: '" + a + "' and '" + b + "'; a feature must be set for all uses of a processor, or for none"
	}
	return ""
}

// knownArchitecture catches a mistyped triple. It goes by the families that LLVM has.
func knownArchitecture(triple string) bool {
	const families = "x86_64 amd64 i386 i486 i586 i686 aarch64 arm thumb xscale powerpc ppc riscv loongarch mips s390x systemz " +
		"sparc amdgcn amdgpu r600 nvptx spir fpga- ve- wasm hexagon bpf avr- msp430 m68k csky arc- xcore xtensa lanai " +
		"tce shave kalimba hsail amdil renderscript dxil le32 le64 native_cpu"
	for family := range strings.FieldsSeq(families) {
		if strings.HasPrefix(triple, family) {
			return true
		}
	}
	return false
}
