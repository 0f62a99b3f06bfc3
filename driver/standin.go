package driver

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/respfile"
	"fatlink/internal/toolchain"
)

// depthVariable counts the links of fatlink's that enclose a process.
const depthVariable = "FATLINK_DEPTH"

// maxDepth is more than any real nesting, such as gcc's LTO within a link.
const maxDepth = 8

// belowCompiler prepares a program that a compiler runs as its link step.
func belowCompiler(run program) program {
	return func(ctx context.Context, env *cli.Env, args []string) error {
		stopWithCompiler()
		depth, _ := strconv.Atoi(env.Getenv(depthVariable))
		if depth >= maxDepth {
			return diag.Errorf("", "the linker that fatlink runs calls fatlink again").
				WithFix("set FATLINK_LD to the real linker, and have any script named ld run ld.fatlink")
		}
		if err := os.Setenv(depthVariable, strconv.Itoa(depth+1)); err != nil {
			return err
		}
		// A compiler that a device link runs must find the real tools.
		if folders := filepath.SplitList(env.Getenv("COMPILER_PATH")); len(folders) > 0 {
			if err := os.Setenv("COMPILER_PATH", strings.Join(slices.DeleteFunc(folders, isHookFolder), ":")); err != nil {
				return err
			}
		}
		args, err := joinPlan(env, args)
		if err != nil {
			return err
		}
		return run(ctx, env, args)
	}
}

// stopWithCompiler ends the link if its compiler is killed, which passes no signal on.
func stopWithCompiler() {
	parent, _ := toolchain.Parent()
	if _, ok := toolchain.CallingDriver(); ok {
		stopWithParent()
	} else if filepath.Base(parent.Path) == collectName {
		if gcc, ok := parent.Parent(); ok {
			go stopWith(gcc.PID)
		}
	}
}

// standIn returns the program that stands in for the linker of that name.
func standIn(name string) program {
	return func(ctx context.Context, env *cli.Env, args []string) error {
		if parent, _ := toolchain.Parent(); parent.IsLinkerWrapper() {
			// LLVM's wrapper has registered its own choice of images. Start from what it was given.
			return runWrapper(ctx, env, parent.Args()[1:])
		}
		linker, err := linkerBehind(ctx, env, name)
		if err != nil {
			return err
		}
		args = slices.DeleteFunc(args, searchesHook)
		if done, err := takeOverFromBelow(ctx, env, linker, args); done || err != nil {
			return err
		}
		return linkWith(ctx, env, linker, args)
	}
}

// searchesHook knows the library folder that gcc makes of the launcher's -B.
func searchesHook(arg string) bool {
	folder, ok := strings.CutPrefix(arg, "-L")
	return ok && isHookFolder(folder)
}

// runCollect stands in for gcc's collect2, which for ELF only picks the linker
// and keeps the options of LTO from it.
func runCollect(ctx context.Context, env *cli.Env, args []string) error {
	line, err := parseCompilerLine(args)
	if err != nil {
		return err
	}
	gcc, _ := toolchain.Find(env.Getenv("COLLECT_GCC"))
	name := cmp.Or(line.linker(), "ld")
	linker, err := toolchain.ProgramPath(ctx, env.Facts, gcc, []string{gcc}, name)
	if err == nil && !filepath.IsAbs(linker) {
		linker, err = gccLinker(env, name)
	}
	if err != nil {
		return err
	}
	var kept []string
	for _, item := range line.items {
		if name, _, _ := strings.Cut(item.word, "="); !searchesHook(item.word) &&
			name != "-fuse-ld" && name != "-fno-lto" && !strings.HasPrefix(name, "-flto") {
			kept = append(kept, item.words()...)
		}
	}
	return linkWith(ctx, env, linker, kept)
}

// linkWith does a link that was meant for the linker alone.
func linkWith(ctx context.Context, env *cli.Env, linker string, args []string) error {
	req, err := linkerRequest(linker, args)
	if err != nil {
		return err
	}
	req.standsInForLinker = true
	return link(ctx, env, req)
}

// linkerRequest reads a linker's line. Of the wrapper's options it takes those
// that no linker has: -mllvm, say, is here for the host's lld.
func linkerRequest(linker string, args []string) (*linkRequest, error) {
	words, err := respfile.Expand(args)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isOwnOption(word) })
	req, err := parseWrapperArgs(append(own, "--linker-path="+linker))
	if err != nil {
		return nil, err
	}
	req.args = slices.DeleteFunc(words, isOwnOption)
	return req, nil
}

func isOwnOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	switch name {
	case dryRunFlag, "--save-temps", "--allow-missing-targets", "--should-extract", "--cuda-path", "--opt-level",
		"--offload-opt", "--embed-bitcode", "--compress", "--compression-level":
		return name != "--save-temps" || word == name
	}
	return strings.HasPrefix(name, "--wrapper-") || strings.HasPrefix(name, "--device-")
}
