package driver

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
)

// dryRunFlag is the one option of its own that the launcher takes, before or after the compiler.
const dryRunFlag = "--dry-run"

// compilerCommand is what follows "fatlink" on a launcher's line.
type compilerCommand struct {
	prefix []string // ccache and its like, by their paths
	name   string   // as the user spelt it
	path   string
	args   []string
	line   compilerLine

	isClang bool // and no wrapper around it
}

// family is as much as a compiler's name says about the options that it takes.
type family int

const (
	otherFamily family = iota // wrappers such as mpicc and hipcc, flang, and the rest
	clangFamily
	gccFamily
)

func familyOf(compiler string) family {
	name := toolchain.Unversioned(filepath.Base(compiler))
	switch name[strings.LastIndexByte(name, '-')+1:] {
	case "clang", "clang++", "amdclang", "amdclang++":
		return clangFamily
	case "gcc", "g++", "gfortran", "cc", "c++":
		return gccFamily
	}
	return otherFamily
}

// launch runs a compiler with fatlink as its link step.
func launch(ctx context.Context, env *cli.Env, words []string) error {
	command, err := parseCompilerCommand(words)
	if err != nil {
		return err
	}
	return command.run(ctx, env)
}

func parseCompilerCommand(words []string) (*compilerCommand, error) {
	var c compilerCommand
	for ; ; words = words[1:] {
		if len(words) > 1 && filepath.Base(words[0]) == "fatlink" {
			continue
		}
		path, ok := toolchain.Find(words[0])
		if !ok {
			return nil, unknownCommand(words[0])
		}
		if len(words) == 1 || !toolchain.IsCompilerCache(filepath.Base(path)) || strings.HasPrefix(words[1], "-") {
			c.name, c.path, c.args = words[0], path, words[1:]
			break
		}
		c.prefix = append(c.prefix, path)
	}
	i := slices.Index(c.args, dryRunFlag)
	if i >= 0 && (i == 0 || !takesNextWord(c.args[i-1])) && toolOf(filepath.Base(c.name)) != standInName {
		c.args[i] = "-Wl," + dryRunFlag
	}
	c.isClang = familyOf(c.name) == clangFamily
	var err error
	c.line, err = parseCompilerLine(c.args)
	return &c, err
}

func (c *compilerCommand) run(ctx context.Context, env *cli.Env) error {
	if toolOf(filepath.Base(c.name)) == standInName { // fatlink ld -r ...
		return belowCompiler(func(ctx context.Context, env *cli.Env, args []string) error {
			return linkWith(ctx, env, c.path, args)
		})(ctx, env, c.args)
	}
	if c.line.onlyAsks() || familyOf(c.name) == gccFamily && !c.line.links() {
		return c.start(ctx, env, execTool, c.args)
	}
	temp := tempdir.In(env.TempParent)
	defer temp.Remove()
	return c.runIn(ctx, env, temp)
}

type starter func(ctx context.Context, env *cli.Env, path string, argv []string) error

// runIn runs the command, with temp for whatever files that needs.
func (c *compilerCommand) runIn(ctx context.Context, env *cli.Env, temp *tempdir.Dir) error {
	caller := ""
	if c.isClang {
		caller = c.path
	}
	if err := os.Setenv(toolchain.CallerVariable, caller); err != nil {
		return err
	}
	if c.mayLinkOffloadItself(ctx, env) {
		if done, err := c.takeOver(ctx, env, temp); done || err != nil {
			return err
		}
	}
	hook, err := privateHook(env, temp, "launcher", append(linkerNames(), hookNames()...))
	if err == nil && c.hasFixedLinker(ctx, env, hook) {
		hook, err = privateHook(env, temp, "collect2", []string{collectName, standInName})
	}
	if err != nil {
		return err
	}
	if temp.Used() {
		return c.runWithHook(ctx, env, runTool, hook)
	}
	return c.runWithHook(ctx, env, execTool, hook)
}

// hasFixedLinker reports whether the compiler is a gcc that was configured
// --with-ld, as Spack's are, and so would not look for ld in the hook folder.
func (c *compilerCommand) hasFixedLinker(ctx context.Context, env *cli.Env, hook string) bool {
	if familyOf(c.name) != gccFamily {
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
	if familyOf(c.name) != otherFamily {
		return c.start(ctx, env, start, append([]string{"-B" + hook + "/"}, args...)) // first, to win over the user's
	}
	// This reaches gcc or clang through any wrapper, and cannot be refused.
	if err := os.Setenv("COMPILER_PATH", strings.TrimSuffix(hook+":"+env.Getenv("COMPILER_PATH"), ":")); err != nil {
		return err
	}
	return c.start(ctx, env, start, args)
}

// linkerOverride brings back to the hook a link whose choice of linker would pass
// it by. The stand-in then finds that choice on clang's command line.
func (c *compilerCommand) linkerOverride(hook string) []string {
	linker := c.line.linker()
	if linker == "" || slices.Contains(linkerNames(), linker) && c.line.last("--ld-path=") == "" {
		return nil
	}
	name := filepath.Base(linker)
	if !slices.Contains(linkerNames(), name) {
		name = standInName // but keep a usual name, since clang treats ld.lld specially
	}
	return []string{"--ld-path=" + filepath.Join(hook, name)}
}

func (c *compilerCommand) start(ctx context.Context, env *cli.Env, start starter, args []string) error {
	argv := slices.Concat(c.prefix, []string{c.name}, args)
	if len(c.prefix) > 0 {
		return start(ctx, env, c.prefix[0], argv)
	}
	return start(ctx, env, c.path, argv)
}

// appendOptions adds options to a compiler's arguments, where they still count as options.
func appendOptions(args []string, options ...string) []string {
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	return slices.Concat(args[:end], options, args[end:])
}
