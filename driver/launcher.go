package driver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/respfile"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
	"fatlink/plans"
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
	family family
}

// isLinker reports whether the command is no compiler's, as in fatlink ld -r.
func (c *compilerCommand) isLinker() bool { return toolOf(filepath.Base(c.name)) == standInName }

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
		if toolchain.IsClang(compiler) {
			return clangFamily
		}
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
	if i >= 0 && (i == 0 || !takesNextWord(c.args[i-1])) && !c.isLinker() {
		c.args[i] = "-Wl," + dryRunFlag
	}
	c.family = familyOf(c.path)
	var err error
	if slices.ContainsFunc(c.args, isPipedResponseFile) {
		if c.args, err = respfile.Expand(c.args); err != nil {
			return nil, err
		}
	}
	c.line, err = parseCompilerLine(c.args)
	return &c, err
}

// isPipedResponseFile knows a response file that has nothing left for the
// compiler once fatlink has read it, as from the shell's @<(...).
func isPipedResponseFile(arg string) bool {
	path, ok := strings.CutPrefix(arg, "@")
	if !ok {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

func (c *compilerCommand) run(ctx context.Context, env *cli.Env) error {
	if !c.isLinker() && c.line.onlyAsks() || c.family == gccFamily && !c.line.links() {
		return c.start(ctx, env, execTool, c.args)
	}
	temp := tempdir.In(env.TempParent)
	defer temp.Remove()
	return c.runIn(ctx, env, temp)
}

type starter func(ctx context.Context, env *cli.Env, path string, argv []string) error

// runIn runs the command, with temp for whatever files that needs.
func (c *compilerCommand) runIn(ctx context.Context, env *cli.Env, temp *tempdir.Dir) error {
	if c.isLinker() {
		return belowCompiler(func(ctx context.Context, env *cli.Env, args []string) error {
			return linkWith(ctx, env, c.path, args)
		})(ctx, env, c.args)
	}
	caller := ""
	if c.family == clangFamily {
		caller = c.path
	}
	if err := errors.Join(os.Setenv(toolchain.CallerVariable, caller), os.Setenv(plans.SavedMakeFlags, os.Getenv("MAKEFLAGS"))); err != nil {
		return err
	}
	if c.line.links() && (c.family == clangFamily || toolchain.IsFlang(c.path)) {
		c.line = c.line.asRunBy(ctx, env, c.path, c.name)
	}
	if c.usesFirstWrapper(ctx, env) {
		return diag.Errorf(c.name, "%s has a container format of its own in clang 14, which fatlink does not read", firstWrapperFlag).
			WithFix("compile and link without that option")
	}
	if c.mayLinkOffloadItself(ctx, env) {
		if done, err := c.takeOver(ctx, env, temp); done || err != nil {
			return err
		}
	}
	hook, err := c.hook(ctx, env, temp)
	if err != nil {
		return err
	}
	if temp.Used() {
		return c.runWithHook(ctx, env, runTool, hook)
	}
	return c.runWithHook(ctx, env, execTool, hook)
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
