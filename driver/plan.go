package driver

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/respfile"
	"fatlink/internal/tempdir"
)

// planVariable tells a link below fatlink plan to print its graph instead. Its
// words are the format, the decoy and the true output. The compiler is told to
// write the decoy, because it deletes its output when a link fails.
const planVariable = "FATLINK_PLAN"

type planCmd struct {
	Format  string   `short:"f" enum:"tree,json,dot" default:"tree" help:"One of tree, json and dot."`
	Command []string `arg:"" passthrough:"partial" help:"The compiler and its arguments."`
}

func (planCmd) Help() string {
	return `The plan has the archive members that are taken, with the reason for each, every command, and whether the cache would serve it. Sources on the line are compiled in a temporary folder. The output is left alone.

Examples:

  fatlink plan -- clang -fopenmp --offload-arch=gfx90a main.o -L. -lfft
  fatlink plan --format dot -- gcc main.o libk.a -lamdhip64 | dot -Tsvg > link.svg`
}

func (c *planCmd) Run(ctx context.Context, env *cli.Env) error {
	words := afterDashes(c.Command)
	if len(words) == 0 {
		return cli.Usagef("plan needs a compiler and its arguments\n  see: fatlink plan --help")
	}
	command, err := parseCompilerCommand(words)
	if err != nil {
		return err
	}
	if line := command.line; !command.isLinker() && (line.onlyAsks() || !line.links() || line.has("-###")) {
		return cli.Usagef("this command does not link, so it has no plan")
	}
	temp := tempdir.In(env.TempParent)
	defer temp.Remove()
	decoy, err := temp.File("output")
	if err != nil {
		return err
	}
	output := cmp.Or(command.line.output(), "a.out")
	if err := os.Setenv(planVariable, string(respfile.Format([]string{c.Format, decoy, output}))); err != nil {
		return err
	}
	if err := command.divert(temp, decoy); err != nil {
		return err
	}
	if err := command.runIn(ctx, env, temp); err != nil {
		return err
	}
	if _, err := os.Stat(decoy); err == nil {
		return diag.Errorf(command.name, "made its output without fatlink's link step").
			WithFix("if the command is a link, see what fatlink doctor says of this compiler")
	}
	return nil
}

// divert makes the command write to decoy, and nothing beside it.
func (c *compilerCommand) divert(temp *tempdir.Dir, decoy string) error {
	var args []string
	for _, item := range c.line.items {
		switch {
		case item.word == "--coverage" || item.word == "-coverage":
			args = append(args, "-fprofile-arcs") // the same code and libraries, but no notes file
		case !item.writesFile():
			args = append(args, item.words()...)
		}
	}
	args = appendOptions(args, "-o", decoy)
	var err error
	if c.line, err = parseCompilerLine(args); err != nil {
		return err
	}
	if !slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "@") }) {
		c.args = args
		return nil
	}
	file, err := temp.File("arguments") // expanded, the line may be too long to run
	if err != nil {
		return err
	}
	c.args = []string{"@" + file}
	return os.WriteFile(file, respfile.Format(args), 0o600)
}

// writesFile reports whether an option only names or asks for a file that the compiler writes.
func (o item) writesFile() bool {
	if o.isOutput() || slices.Contains([]string{"-MD", "-MMD", "-MP", "-ftest-coverage", "-fstack-usage"}, o.word) {
		return true
	}
	return slices.ContainsFunc([]string{
		"-MF", "-MT", "-MQ", "-MJ", "-Wp,-MD", "-Wp,-MMD", "-save-temps", "--save-temps", "-gsplit-dwarf", "-ftime-trace",
		"-fsave-optimization-record", "-foptimization-record-file", "--serialize-diagnostics", "-fdump-",
	}, func(prefix string) bool { return !o.input && strings.HasPrefix(o.word, prefix) })
}

// joinPlan turns a link into a plan if it is the one that fatlink plan is asking
// about, and returns its arguments. Links that are part of a compilation still run.
func joinPlan(env *cli.Env, args []string) ([]string, error) {
	setting := respfile.Split(env.Getenv(planVariable))
	if len(setting) != 3 {
		return args, nil
	}
	format, decoy, output := setting[0], setting[1], setting[2]
	args, err := respfile.Expand(args)
	if i := slices.Index(args, decoy); i >= 0 {
		env.Plan, args[i] = format, output
	}
	return args, err
}
