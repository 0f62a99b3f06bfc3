package driver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"fatlink/driver/cli"
	"fatlink/internal/outfile"
	"fatlink/plans"
)

// isWatched reports whether the user wants to see the link's steps, even if there is only one.
func (req *linkRequest) isWatched(env *cli.Env) bool {
	return req.dryRun || req.verbose || req.traceFile != "" || env.Explain || env.Trace != "" || env.Plan != ""
}

// run executes the graph that grows from first, or shows it.
func (l *linking) run(ctx context.Context, first *plans.Action) error {
	env, req := l.env, l.req
	cache, err := openCache(env)
	if err != nil {
		return err
	}
	tempDir, err := l.host.Dir.Path()
	if err != nil {
		return err
	}
	subject, _ := filepath.Abs(l.host.Line.Output()) // without it, only the explanations are poorer
	runner := plans.Runner{
		Jobs: cmp.Or(env.Jobs, req.jobs), Stdin: env.Stdin, Stdout: env.Stdout, Stderr: env.Stderr, Colours: env.Colours(env.Stderr),
		DryRun: req.dryRun || env.Plan != "", Quiet: env.Plan != "", Verbose: req.verbose, Explain: env.Explain && env.Plan == "",
		Cache: cache, Facts: env.Facts, Subject: subject, Dispatch: env.Dispatch, TempDir: tempDir,
	}
	graph, err := runner.Run(ctx, first)
	if trace := cmp.Or(req.traceFile, env.Trace); trace != "" && ctx.Err() == nil {
		err = errors.Join(err, outfile.Write(ctx, trace, outfile.Options{}, graph.WriteTrace))
	}
	if err != nil || env.Plan == "" {
		return err
	}
	return planWriter(graph, env.Plan)(env.Stdout)
}

func planWriter(graph *plans.Graph, format string) func(io.Writer) error {
	switch format {
	case "json":
		return graph.WriteJSON
	case "dot":
		return graph.WriteDOT
	}
	return graph.WriteTree
}
