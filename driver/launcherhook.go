package driver

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
)

// hook returns the launcher's own folder, in which fatlink answers to the name
// of every link step that the compiler may look for.
func (c *compilerCommand) hook(ctx context.Context, env *cli.Env, temp *tempdir.Dir) (string, error) {
	names := append(linkerNames(), hookNames()...)
	if linker := c.line.linker(); filepath.Base(linker) == linker && toolOf(linker) == standInName && !slices.Contains(names, linker) {
		names = append(names, linker) // as for -fuse-ld=lld-19
	}
	// Any gcc may be inside a wrapper. Without its plugin, gcc's LTO needs the real collect2.
	if c.family != otherFamily || c.line.has("-fno-use-linker-plugin") {
		hook, err := privateHook(env, temp, "launcher", names)
		if err != nil || !c.hasFixedLinker(ctx, env, hook) {
			return hook, err
		}
	}
	return privateHook(env, temp, collectName, append(names, collectName))
}

// hasFixedLinker reports whether the compiler is a gcc that was configured
// --with-ld, as Spack's are, and so would not look for ld in the hook folder.
func (c *compilerCommand) hasFixedLinker(ctx context.Context, env *cli.Env, hook string) bool {
	if c.family != gccFamily {
		return false
	}
	path, err := toolchain.ProgramPath(ctx, env.Facts, c.path, []string{c.name, "-B" + hook + "/"}, "ld")
	return err == nil && !isStandIn(path)
}

// privateHook returns a folder in which fatlink answers to the names.
func privateHook(env *cli.Env, temp *tempdir.Dir, kind string, names []string) (string, error) {
	if hook, ok := cachedHook(env, kind, names); ok {
		return hook, nil
	}
	hook, err := temp.Sub(kind)
	if err != nil {
		return "", err
	}
	return hook, fillHook(hook, names)
}

func (c *compilerCommand) runWithHook(ctx context.Context, env *cli.Env, start starter, hook string) error {
	args := c.args
	if c.line.links() {
		args = appendOptions(args, c.linkerOverride(hook)...)
	}
	if c.family != otherFamily {
		return c.start(ctx, env, start, slices.Insert(args, 0, "-B"+hook+"/")) // first, to win over the user's
	}
	// This reaches gcc or clang through any wrapper, and cannot be refused.
	if err := os.Setenv("COMPILER_PATH", strings.TrimSuffix(hook+":"+env.Getenv("COMPILER_PATH"), ":")); err != nil {
		return err
	}
	// A -B wins over it, and shows where on the line the compiler's own options are.
	if at := slices.IndexFunc(args, mayHoldToolFolder); at >= 0 && slices.ContainsFunc(c.line.toolFolders(), holdsLinker) {
		args = slices.Insert(args, at, "-B"+hook+"/")
	}
	return c.start(ctx, env, start, args)
}

func mayHoldToolFolder(arg string) bool {
	_, ok := item{word: arg}.toolFolder()
	return ok || strings.HasPrefix(arg, "@")
}

func holdsLinker(folder string) bool {
	return slices.ContainsFunc(linkerNames(), func(name string) bool {
		_, ok := toolchain.FindIn(folder, name)
		return ok
	})
}

// linkerOverride brings back to the hook a link that would pass it by: one whose
// linker is named by its path, or may lie in a configuration file's -B, which
// comes before any on the line. The stand-in then finds that choice for itself.
func (c *compilerCommand) linkerOverride(hook string) []string {
	linker, hasPath := c.line.linker(), c.line.last("--ld-path=") != ""
	switch {
	case linker != "" && hasPath || filepath.IsAbs(linker):
	case !hasPath && splitCompilerLine(c.line.setup.Options).toolFolders() != nil:
		usual := filepath.Base(c.line.setup.Linker)
		linker = cmp.Or(linker, usual[strings.LastIndexByte(usual, '-')+1:])
	default:
		return nil
	}
	name := filepath.Base(linker)
	if !slices.Contains(linkerNames(), name) {
		name = standInName // but keep a usual name, since clang treats ld.lld specially
	}
	path := filepath.Join(hook, name)
	switch {
	case c.family == clangFamily: // a precompiled header's line looks like a link
		return []string{"--start-no-unused-arguments", "--ld-path=" + path, "--end-no-unused-arguments"}
	case hasPath:
		return []string{"--ld-path=" + path}
	}
	return []string{"-fuse-ld=" + path} // flang has no --ld-path
}
