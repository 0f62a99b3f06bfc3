package driver

import (
	"context"

	"github.com/alecthomas/kong"

	"fatlink/driver/cli"
)

// commands is the grammar of fatlink's own command line. Each command has a
// method Run(context.Context, *cli.Env) error, and may have Help() string.
type commands struct {
	Version kong.VersionFlag `help:"Print the version."`
}

func runFatlink(ctx context.Context, env *cli.Env, args []string) error {
	parser, err := kong.New(&commands{}, kong.Name("fatlink"), kong.Writers(env.Stdout, env.Stderr),
		kong.Bind(env), kong.BindTo(ctx, (*context.Context)(nil)))
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	return parsed.Run()
}
