package driver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"fatlink/driver/cli"
	"fatlink/driver/containers"
	"fatlink/driver/inspect"
	"fatlink/internal/version"
)

// commands is the grammar of fatlink's own command line. Each command has a
// method Run(context.Context, *cli.Env) error, and may have Help() string.
type commands struct {
	Hook hookCmd `cmd:"" group:"Linking" help:"Make a folder of links for clang's -B, and print it."`
	Plan planCmd `cmd:"" group:"Linking" help:"Show what a link would do, and why, without doing it."`

	Bounds boundsCmd `cmd:"" group:"Linking" help:"Check that CHERI capabilities can bound a linked file's ranges exactly."`

	Bundle   containers.BundleCmd   `cmd:"" group:"Containers" help:"Join one file for each target into a container."`
	Unbundle containers.UnbundleCmd `cmd:"" group:"Containers" help:"Extract the device code of containers, objects, archives and linked files."`
	Inspect  inspect.Cmd            `cmd:"" group:"Containers" help:"Show the device code in files, by target."`
	Prune    inspect.PruneCmd       `cmd:"" group:"Containers" help:"Drop the device code of other targets from a file."`

	Cache      cacheCmd      `cmd:"" group:"Set-up" help:"Show the cache's statistics, or clean it."`
	Doctor     doctorCmd     `cmd:"" group:"Set-up" help:"Check the compilers, linkers, runtimes and cache."`
	Completion completionCmd `cmd:"" group:"Set-up" help:"Print a completion script for bash, zsh or fish."`

	Version kong.VersionFlag `help:"Print the version."`
}

const description = `The link step of clang's offloading, and the tools for its containers.

To link, put fatlink in front of the compiler, or give clang the hook folder:

  fatlink clang -fopenmp --offload-arch=gfx90a main.o -L. -lfft -o app
  fatlink gfortran main.o libkernels.a -lomp -lomptarget -o app
  clang -B "$(fatlink hook)" -fopenmp --offload-arch=sm_80 main.o libfft.a

Settings:

  FATLINK_CACHE=DIR|off              where device links are kept
  FATLINK_CACHE_SIZE=10G             the most that the cache may hold
  FATLINK_JOBS=N                     how many actions run at once
  FATLINK_DISPATCH='srun -n1'        run device links through this prefix
  FATLINK_MEMBERS=auto|partial-link  how archive members are chosen
  FATLINK_CLANG=PATH                 the clang for device links
  FATLINK_EXPLAIN=1                  say why each member was taken
  FATLINK_TRACE=FILE                 write a trace for Perfetto

The exit status is 0 for success, 1 for bad input or a failed check, and 2 for wrong usage. A failed compiler's or linker's status passes through.`

// runFatlink is the program under its own name. A launcher's line never reaches
// kong, which would cost a link more than the rest of start-up.
func runFatlink(ctx context.Context, env *cli.Env, args []string) error {
	switch {
	case len(args) == 0:
		return errors.Join(runCommand(ctx, env, []string{"--help"}), cli.Status(statusUsage))
	case args[0] == "help":
		return runCommand(ctx, env, append(args[1:], "--help"))
	case args[0] == completeWord:
		return printCompletions(env, args[1:])
	case args[0] == "--" && len(args) > 1:
		return launch(ctx, env, args[1:])
	case args[0] == dryRunFlag && len(args) > 1 && !slices.Contains(commandNames(), args[1]):
		return launch(ctx, env, appendOptions(args[1:], dryRunFlag))
	case strings.HasPrefix(args[0], "-") || slices.Contains(commandNames(), args[0]):
		return runCommand(ctx, env, args)
	}
	return launch(ctx, env, args)
}

func commandNames() []string {
	var names []string
	for field := range reflect.TypeFor[commands]().Fields() {
		if _, ok := field.Tag.Lookup("cmd"); ok {
			names = append(names, strings.ToLower(field.Name))
		}
	}
	return names
}

func newParser(env *cli.Env, options ...kong.Option) (*kong.Kong, error) {
	return kong.New(&commands{}, append(options,
		kong.Name("fatlink"), kong.Description(description), kong.Vars{"version": "fatlink " + version.String()},
		kong.Writers(env.Stdout, env.Stderr), kong.Bind(env),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 110}))...)
}

func runCommand(ctx context.Context, env *cli.Env, args []string) error {
	answered := false // by --help or --version, after which kong would exit
	parser, err := newParser(env, kong.Exit(func(int) { answered = true }), kong.BindTo(ctx, (*context.Context)(nil)))
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	switch {
	case answered:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return err
	case err != nil:
		topic := "fatlink"
		if slices.Contains(commandNames(), args[0]) {
			topic += " " + args[0]
		}
		return cli.Usagef("%v%s\n  see: %s --help", err, suggestion(parser.Model.Node, args, err), topic)
	}
	return parsed.Run()
}

// suggestion adds what kong's complaint lacks: the command or value that a word may be a slip for.
func suggestion(grammar *kong.Node, args []string, complaint error) string {
	text := complaint.Error()
	for i, word := range args {
		if strings.Contains(text, "did you mean") || !strings.HasSuffix(text, " "+word) && !strings.HasSuffix(text, ` "`+word+`"`) {
			continue
		}
		if nearest, ok := nearestWord(word, candidates(grammar, args[:i], word)); ok {
			return fmt.Sprintf(", did you mean %q?", nearest)
		}
	}
	return ""
}

// unknownCommand is the error for a first word that is neither a command nor a program.
func unknownCommand(word string) error {
	advice := "see: fatlink --help"
	if familyOf(word) != otherFamily {
		advice = "fatlink doctor lists the compilers on PATH"
	} else if nearest, ok := nearestWord(word, append(commandNames(), "help", "--version")); ok {
		advice = fmt.Sprintf("did you mean %q?", nearest)
	}
	return cli.Usagef("%q is neither a command nor a compiler that can be run\n  %s", word, advice)
}

// nearestWord returns the choice that word is likeliest to be a slip for.
func nearestWord(word string, choices []string) (string, bool) {
	if len(choices) == 0 {
		return "", false
	}
	nearest := slices.MinFunc(choices, func(a, b string) int { return editDistance(word, a) - editDistance(word, b) })
	return nearest, nearest != word && editDistance(word, nearest) <= 2
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// afterDashes drops the "--" that kong leaves before a compiler's command.
func afterDashes(words []string) []string {
	if len(words) > 0 && words[0] == "--" {
		return words[1:]
	}
	return words
}
