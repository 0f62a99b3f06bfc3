package driver

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/driver/cli"
	"fatlink/driver/takeover"
	"fatlink/internal/facts"
	"fatlink/internal/respfile"
	"fatlink/internal/scratch"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
)

// mayLinkOffloadItself reports whether clang might do the line's offload link
// with no wrapper. It starts no compiler once the version is remembered.
func (c *compilerCommand) mayLinkOffloadItself(ctx context.Context, env *cli.Env) bool {
	line := c.line
	if !line.links() || line.has("-###") || line.enabled("--offload-new-driver", "--no-offload-new-driver", false) {
		return false
	}
	hip := line.enabled("-fgpu-rdc", "-fno-gpu-rdc", false) || line.has("-fcuda-rdc")
	openMP := line.values("-fopenmp-targets=") != nil
	if c.family != clangFamily || !hip && !openMP {
		return hip
	}
	clang, err := toolchain.Open(ctx, c.path, env.Facts)
	return err == nil && (openMP && clang.Major <= toolchain.LastWithOwnOpenMPLink ||
		hip && (clang.Major <= toolchain.LastWithOwnHIPLink || line.has("--no-offload-new-driver")))
}

// firstWrapperFlag makes clang 14 call a clang-linker-wrapper that shares only its name with the later ones.
const firstWrapperFlag = "-fopenmp-new-driver"

func (c *compilerCommand) usesFirstWrapper(ctx context.Context, env *cli.Env) bool {
	if c.family != clangFamily || !c.line.has(firstWrapperFlag) || !c.line.links() {
		return false
	}
	clang, err := toolchain.Open(ctx, c.path, env.Facts)
	return err == nil && clang.Major <= toolchain.LastWithOwnOpenMPLink
}

// takeOver does the link in clang's place. It reports false, having done nothing,
// if clang has no such link to do, or has errors to report itself.
func (c *compilerCommand) takeOver(ctx context.Context, env *cli.Env, temp *tempdir.Dir) (done bool, err error) {
	folder, err := temp.Sub("clang")
	if err != nil {
		return false, err
	}
	listing, err := toolchain.List(ctx, c.path, c.args, []string{"TMPDIR=" + folder})
	if err != nil {
		return false, err
	}
	if listing.Failed { // if for a full disk, clang's own link would only leave files there
		return false, scratch.Copy(filepath.Join(folder, "trial"), strings.NewReader("room"))
	}
	own, ok := takeover.Read(listing.Jobs)
	if !ok {
		return false, nil
	}
	for _, message := range listing.Messages {
		fmt.Fprintln(env.Stderr, message)
	}
	req, err := c.requestFor(ctx, env, own)
	if err != nil {
		return true, err
	}
	if err := compile(ctx, env, own.Compiles, req.verbose); err != nil {
		return true, err
	}
	if req.args, err = withFatObjects(req.args, own, temp); err != nil {
		return true, err
	}
	// The temporary folder must be removed afterwards, so link may not become the linker.
	staying := *env
	staying.MustReturn = true
	return true, link(ctx, &staying, req)
}

// takeOverFromBelow serves a stand-in for ld that finds itself within clang's own
// offload link, whose objects have lost their device code by now. It lets the
// links for CPU devices pass, and does the last link afresh from clang's command line.
func takeOverFromBelow(ctx context.Context, env *cli.Env, linker string, args []string) (done bool, err error) {
	driver, ok := toolchain.CallingDriver()
	if !ok {
		return false, nil
	}
	argv := driver.Args()
	c := &compilerCommand{name: argv[0], path: driver.Path, args: argv[1:], family: clangFamily}
	if c.line, err = parseCompilerLine(c.args); err != nil {
		return false, err
	}
	if c.line = c.line.asRunBy(ctx, env, c.path, c.name); !c.mayLinkOffloadItself(ctx, env) {
		return false, nil
	}
	words, err := respfile.Expand(args)
	if err != nil {
		return false, err
	}
	if env.Plan == "" && !slices.Contains(words, cmp.Or(c.line.output(), "a.out")) {
		return true, execTool(ctx, env, linker, append([]string{linker}, slices.DeleteFunc(words, isOwnOption)...))
	}
	if path, ok := toolchain.Find(c.name); ok && facts.Stamp(path) == facts.Stamp(c.path) {
		c.path = path // clang++ is the same file, and knows itself by its name
	}
	temp := tempdir.In(env.TempParent)
	defer temp.Remove()
	return c.takeOver(ctx, env, temp)
}

// requestFor restates clang's link as a request.
func (c *compilerCommand) requestFor(ctx context.Context, env *cli.Env, own *takeover.Link) (*linkRequest, error) {
	linker := own.Host[0]
	args, err := joinPlan(env, slices.Concat(own.Host[1:], c.wrapperOptions(own)))
	if err == nil && isStandIn(linker) {
		name := hiddenLinker(env, filepath.Base(linker))
		linker, err = clangLinker(ctx, env, c.path, append([]string{c.name}, c.args...), name)
	}
	if err != nil {
		return nil, err
	}
	req, err := linkerRequest(linker, args)
	if err != nil {
		return nil, err
	}
	req.device.BundleKind = own.BundleKind
	if strings.Contains(own.LLD, "/") { // a bare name is one that clang has not found
		req.device.LLD, _ = filepath.Abs(own.LLD) // without it, the toolchain's own is used
	}
	req.device.LinkerArgs = append(deviceLinkerArgs(own.Devices), req.device.LinkerArgs...)
	req.targets, req.namedTargetsSuffice = append(req.targets, c.namedTargets(own)...), true
	return req, nil
}

func (c *compilerCommand) namedTargets(own *takeover.Link) []bundler.Target {
	// A HIP link that names no GPU gets a default from clang. The objects know better.
	if own.BundleKind != "" && c.line.values("--offload-arch=") == nil && c.line.values("--cuda-gpu-arch=") == nil {
		return nil
	}
	var targets []bundler.Target
	for _, device := range own.Devices {
		targets = append(targets, device.Target)
	}
	for triple := range strings.SplitSeq(strings.Join(c.line.values("-fopenmp-targets="), ","), ",") {
		if strings.Contains(triple, "linux") { // a CPU
			targets = append(targets, bundler.NewTarget(triple, ""))
		}
	}
	return targets
}

// deviceLinkerArgs addresses clang's options to each GPU. Where all have the
// same, they also go to the GPUs that only the objects name.
func deviceLinkerArgs(devices []takeover.Device) []backend.Arg {
	alike := !slices.ContainsFunc(devices, func(d takeover.Device) bool { return !slices.Equal(d.LinkerArgs, devices[0].LinkerArgs) })
	var args []backend.Arg
	for _, device := range devices {
		if alike {
			device.Target.Arch = ""
		}
		for _, value := range device.LinkerArgs {
			args = append(args, backend.Arg{Triple: device.Target.Triple, Arch: device.Target.Arch, Value: value})
		}
		if alike {
			break
		}
	}
	return args
}

// wrapperOptions are what a clang that called the wrapper would pass for this line.
func (c *compilerCommand) wrapperOptions(own *takeover.Link) []string {
	var options []string
	for _, flag := range own.BundleFlags {
		options = append(options, "--"+strings.TrimLeft(flag, "-"))
	}
	if path := c.line.last("--cuda-path="); path != "" {
		options = append(options, "--cuda-path="+path)
	}
	if levels := c.line.values("-O"); levels != nil && own.BundleKind == "" { // HIP's is on lld's line
		options = append(options, "--device-compiler=-O"+levels[len(levels)-1])
	}
	if c.line.enabled("-use-spirv-backend", "-no-use-spirv-backend", false) {
		options = append(options, "--device-compiler="+bundler.AMDSPIRV().Triple+"=-use-spirv-backend")
	}
	if c.line.has("-v", "--verbose") {
		options = append(options, "--wrapper-verbose")
	}
	if c.line.values("-save-temps") != nil || c.line.values("--save-temps") != nil {
		options = append(options, "--save-temps")
	}
	return options
}
