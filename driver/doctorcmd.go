package driver

import (
	"context"

	"fatlink/driver/cli"
	"fatlink/driver/doctor"
)

type doctorCmd struct {
	Command []string `arg:"" optional:"" passthrough:"partial" help:"Check only this compiler, with these options."`
}

func (doctorCmd) Help() string {
	return `A fault stops links that fatlink should serve, and gives exit status 1. A note marks what only some programs need. Give a compiler with your build's options to see whether they put the hook in effect.

Examples:

  fatlink doctor
  fatlink doctor clang-22 --config=offload.cfg`
}

func (c *doctorCmd) Run(ctx context.Context, env *cli.Env) error {
	cache, err := openCacheFolder(env)
	if err != nil && env.Facts.Dir != "" {
		return err
	}
	return doctor.Check(ctx, env, afterDashes(c.Command), cache)
}
