package driver

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/respfile"
	"fatlink/internal/toolchain"
	"fatlink/internal/version"
)

const wrapperUsage = `usage: clang-linker-wrapper --linker-path=LINKER [OPTION...] LINKER-ARGUMENT...

fatlink, as the link step of clang's offloading. clang calls it when given
-B "$(fatlink hook)". It takes the options of LLVM's clang-linker-wrapper, and
passes every other argument to LINKER. See docs/commands.md.
`

// runWrapper is fatlink as clang-linker-wrapper.
func runWrapper(ctx context.Context, env *cli.Env, args []string) error {
	req, err := parseWrapperArgs(args)
	switch {
	case err != nil:
		return err
	case req.emitFatbinOnly:
	case req.linker != "":
		if req.linker, err = realLinker(ctx, env, req.linker); err != nil {
			return err
		}
	case slices.Contains(args, "--version"):
		_, err := fmt.Fprintln(env.Stdout, "clang-linker-wrapper: fatlink", version.String())
		return err
	case slices.Contains(args, "--help"):
		_, err := fmt.Fprint(env.Stdout, wrapperUsage)
		return err
	default:
		return diag.Errorf("", "no host linker was named").WithFix("pass --linker-path=LINKER")
	}
	if caller, ok := toolchain.CallingDriver(); ok {
		line, _ := parseCompilerLine(caller.Args()[1:]) // clang has read the same files
		req.targets = append(req.targets, callersTargets(line)...)
		req.device.ToolFolders = line.toolFolders()
		// clang 19 keeps this to itself when it only links.
		req.device.CUDAPath = cmp.Or(req.device.CUDAPath, line.last("--cuda-path="))
	}
	return link(ctx, env, req)
}

// parseWrapperArgs takes out the wrapper's own options, wherever they stand, and
// leaves the rest for the host linker.
func parseWrapperArgs(args []string) (*linkRequest, error) {
	args, err := respfile.Expand(args)
	if err != nil {
		return nil, err
	}
	req := &linkRequest{args: make([]string, 0, len(args))}
	for len(args) > 0 {
		used, err := deviceFlag(&req.device, args)
		if used == 0 && err == nil {
			used, err = req.option(args)
		}
		if err != nil {
			return nil, err
		}
		if used > 0 && req.sharesWithLinker(args[0]) {
			req.args = append(req.args, args[:used]...)
		} else if used == 0 {
			used = 1
			if len(args) > 1 && hidesNextWord(args[0]) {
				used = 2
			}
			req.args = append(req.args, args[:used]...)
		}
		args = args[used:]
	}
	// clang adds this for its -v, which is not meant to make the linker print its scripts.
	if last := len(req.args) - 1; req.verbose && last >= 0 && (req.args[last] == "--verbose" || req.args[last] == "-verbose") {
		req.args = req.args[:last]
	}
	return req, nil
}

// sharesWithLinker reports whether an option of ours is meant for the host's
// link-time optimisation too. Clang puts its own before --linker-path, so one
// that follows came by -Wl. Only lld has these options.
func (req *linkRequest) sharesWithLinker(arg string) bool {
	return (arg == "-mllvm" || strings.HasPrefix(arg, "-mllvm=") || arg == "--save-temps") &&
		strings.Contains(filepath.Base(req.linker), "lld")
}

// hidesNextWord lists the linker options whose value may look like an option of ours.
func hidesNextWord(arg string) bool {
	return slices.Contains([]string{"-o", "--output", "-plugin-opt", "--plugin-opt", "-soname", "--soname", "-Map", "--mllvm"}, arg)
}

// option handles one of the options that do not concern the device links, and
// returns how many arguments it used.
func (req *linkRequest) option(args []string) (used int, err error) {
	word, isOption := strings.CutPrefix(args[0], "-")
	if !isOption {
		return 0, nil
	}
	name, value, joined := strings.Cut(strings.TrimPrefix(word, "-"), "=")
	switch name {
	case "":
		// clang 16 ends the wrapper's options so. To GNU ld it would end the line.
	case "linker-path":
		req.linker = value
	case "host-triple":
		// The objects say what the host is.
	case "should-extract":
		req.targets = append(req.targets, bundler.NewTarget("", value))
	case "override-image":
		err = req.override(value)
	case "wrapper-jobs":
		if req.jobs, err = strconv.Atoi(value); value == "jobserver" { // which is always honoured
			err = nil
		} else if err != nil || req.jobs < 1 {
			err = diag.Errorf(args[0], "not a number of jobs").WithFix("give a number above 0, or jobserver")
		}
	case "wrapper-time-trace":
		req.traceFile = value
	case "wrapper-time-trace-granularity": // every action is traced
	default:
		if joined || !req.flag(name) {
			return 0, nil
		}
	}
	if word == "" { // a lone dash
		return 0, nil
	}
	return 1, err
}

func (req *linkRequest) flag(name string) bool {
	switch name {
	case "dry-run":
		req.dryRun = true
	case "wrapper-verbose":
		req.verbose = true
	case "save-temps":
		req.device.SaveTemps = true
	case "emit-fatbin-only":
		req.emitFatbinOnly = true
	case "allow-missing-targets":
		req.allowMissingTargets = true
	case "print-wrapped-module": // there is no IR; --save-temps keeps the object
	default:
		return false
	}
	return true
}

func (req *linkRequest) override(value string) error {
	kind, path, _ := strings.Cut(value, "=")
	if path == "" || !slices.Contains([]bundler.Kind{bundler.OpenMP, bundler.CUDA, bundler.HIP}, bundler.Kind(kind)) {
		return diag.Errorf("--override-image="+value, "not an offload kind and a file").WithFix("write it as --override-image=openmp=FILE")
	}
	if req.overrides == nil {
		req.overrides = map[bundler.Kind]string{}
	}
	req.overrides[bundler.Kind(kind)] = path
	return nil
}

// callersTargets are the targets on the calling clang's own line. It passes on
// none of them before release 22, and never those of -fopenmp-targets.
func callersTargets(line compilerLine) []bundler.Target {
	var targets []bundler.Target
	for triple := range strings.SplitSeq(strings.Join(line.values("-fopenmp-targets="), ","), ",") {
		if strings.Contains(triple, "-") { // the short forms come with an architecture
			targets = append(targets, bundler.NewTarget(triple, ""))
		}
	}
	for _, arch := range callersArchitectures(line) {
		targets = append(targets, bundler.NewTarget("", arch))
	}
	return targets
}

// callersArchitectures goes through the line in order, as a later option can take back an earlier one.
func callersArchitectures(line compilerLine) []string {
	var archs []string
	for _, o := range line.items {
		option, list, _ := strings.Cut(o.word, "=")
		if option == "-Xopenmp-target" {
			if option, list, _ = strings.Cut(o.value, "="); option == "-march" {
				option = "--offload-arch"
			}
		}
		switch named := strings.Split(list, ","); option {
		case "--offload-arch", "--cuda-gpu-arch":
			archs = append(archs, named...)
		case "--no-offload-arch", "--no-cuda-gpu-arch":
			archs = slices.DeleteFunc(archs, func(arch string) bool { return list == "all" || slices.Contains(named, arch) })
		}
	}
	return archs
}
