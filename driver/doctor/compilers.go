package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/toolchain"
)

func compilerSections(ctx context.Context, env *cli.Env, command []string) []section {
	for len(command) > 1 && isPrefix(filepath.Base(command[0])) {
		command = command[1:]
	}
	if len(command) > 0 {
		return []section{checkCompiler(ctx, env, command[0], command[1:])}
	}
	var sections []section
	for _, name := range installed(env, "clang", env.Clang) {
		sections = append(sections, checkCompiler(ctx, env, name, nil))
	}
	if len(sections) == 0 {
		missing := finding{fault, "clang", "none on PATH", "install clang 14 or later, or set FATLINK_CLANG"}
		sections = append(sections, section{"clang", []finding{missing}})
	}
	others := section{title: "Other compilers"}
	for _, name := range slices.Concat([]string{"gcc", "g++", "gfortran", "hipcc"}, installed(env, "flang")) {
		if path, err := toolchain.FindCompiler(name); err == nil {
			others.findings = append(others.findings, otherCompiler(ctx, name, path))
		}
	}
	if len(others.findings) > 0 {
		sections = append(sections, others)
	}
	return sections
}

// isPrefix knows the programs that a build's line may have before its compiler.
func isPrefix(name string) bool { return name == "fatlink" || toolchain.IsCompilerCache(name) }

// installed names each copy of a compiler once: the first ones, then those on PATH.
func installed(env *cli.Env, compiler string, first ...string) []string {
	names := slices.Concat(first, []string{compiler})
	for _, folder := range filepath.SplitList(env.Getenv("PATH")) {
		versioned, _ := filepath.Glob(filepath.Join(folder, compiler+"-[0-9]*"))
		for _, path := range versioned {
			names = append(names, filepath.Base(path))
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		path, err := toolchain.FindCompiler(name)
		if err != nil {
			return true
		}
		path, _ = filepath.EvalSymlinks(path)
		known := seen[path]
		seen[path] = true
		return known
	})
}

func checkCompiler(ctx context.Context, env *cli.Env, name string, options []string) section {
	path, err := toolchain.FindCompiler(name)
	if err != nil {
		return section{name, []finding{{fault, "compiler", "not found", "install it, or give its full path"}}}
	}
	clang, err := toolchain.Open(ctx, path, env.Facts)
	if errors.Is(err, toolchain.ErrNotClang) {
		return section{name, []finding{otherCompiler(ctx, name, path)}}
	}
	if err != nil {
		return section{name, []finding{{fault, "compiler", firstLine(err.Error()), "reinstall it"}}}
	}
	title := fmt.Sprintf("%s (%s, %s)", name, clang.Version, clang.Path)
	if refusal := refusalOf(ctx, path, options); refusal != "" {
		return section{title, []finding{{fault, "options", refusal, "correct the options, or the configuration file"}}}
	}
	ask := func(question string) string { return answer(ctx, path, append(slices.Clip(options), question)...) }
	return section{title, append(waysIn(name, clang, ask), openMPRuntime(clang, options, ask), deviceLinker(clang))}
}

// refusalOf is clang's first complaint about its options; empty if it has none.
func refusalOf(ctx context.Context, clang string, options []string) string {
	listing, _ := toolchain.List(ctx, clang, append(slices.Clip(options), "--version"), nil)
	for _, message := range listing.Messages {
		if _, complaint, ok := strings.Cut(message, "error: "); ok {
			return complaint
		}
	}
	return ""
}

// waysIn says whether the hook is in effect, and where it is not enough.
func waysIn(name string, clang *toolchain.Clang, ask func(string) string) []finding {
	launcher := "link with: fatlink " + name + " ..."
	if clang.Major <= toolchain.LastWithOwnOpenMPLink {
		return []finding{{note, "OpenMP, HIP", "this clang links them itself, so the hook replaces only its bundler", launcher}}
	}
	hook := finding{note, "hook", "not in effect", `add -B "$(fatlink hook)" to the link or a clang config file, or ` + launcher}
	if wrapper := ask("-print-prog-name=clang-linker-wrapper"); toolchain.IsFatlink(wrapper) {
		hook = finding{fine, "hook", "in effect: " + filepath.Dir(wrapper), ""}
	}
	if clang.Major > toolchain.LastWithOwnHIPLink {
		return []finding{hook}
	}
	return []finding{hook, {note, "HIP", "the default driver links -fgpu-rdc code itself, without the hook", launcher}}
}

func openMPRuntime(clang *toolchain.Clang, options []string, ask func(string) string) finding {
	var paths []string
	for _, folder := range append(toolchain.LibraryFolders(options), filepath.Join(clang.Dir, "../lib")) {
		path, _ := filepath.Abs(filepath.Join(folder, "libomptarget.so"))
		paths = append(paths, path)
	}
	for _, path := range append(paths, ask("-print-file-name=libomptarget.so")) {
		if filepath.IsAbs(path) && exists(path) {
			return finding{fine, "OpenMP runtime", filepath.Clean(path), ""}
		}
	}
	fix := fmt.Sprintf("install LLVM %d's offload runtime (Debian: libomp-%[1]d-dev), or give its folder with -L", clang.Major)
	if clang.Major >= 20 {
		fix = strings.Replace(fix, "libomp-", "liboffload-", 1)
	}
	return finding{note, "OpenMP runtime", "no libomptarget.so", fix}
}

func deviceLinker(clang *toolchain.Clang) finding {
	path, err := clang.Program("ld.lld")
	if err != nil {
		return finding{note, "lld", "not found, and AMD GPUs need it", fmt.Sprintf("install lld %d", clang.Major)}
	}
	return finding{fine, "lld", path, ""}
}

func otherCompiler(ctx context.Context, name, path string) finding {
	version := answer(ctx, path, "--version")
	if version == "" {
		return finding{fault, name, path + " does not run", "reinstall it"}
	}
	return finding{fine, name, fmt.Sprintf("%s; link with: fatlink %s ...", version, name), ""}
}

// answer is the first line that a tool prints; empty if it fails.
func answer(ctx context.Context, tool string, args ...string) string {
	text, err := exec.CommandContext(ctx, tool, args...).Output()
	if err != nil {
		return ""
	}
	return firstLine(string(text))
}
