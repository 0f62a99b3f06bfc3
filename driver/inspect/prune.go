package inspect

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"fatlink/bundler"
	"fatlink/bundler/prune"
	"fatlink/driver/cli"
	"fatlink/internal/bytesize"
	"fatlink/internal/outfile"
)

// PruneCmd is fatlink prune.
type PruneCmd struct {
	File       string   `arg:"" help:"A bundle, object, archive, executable or shared library."`
	Keep       []string `required:"" placeholder:"TARGET" help:"The devices to keep code for: gfx90a, gfx942:xnack+, sm_90, or a triple."`
	Output     string   `short:"o" placeholder:"FILE" help:"Where to write; - is standard output."`
	InPlace    bool     `help:"Replace the file."`
	AllowEmpty bool     `help:"Go on even if a container is left with no device code."`
}

// Help is the command's details.
func (PruneCmd) Help() string {
	return `Keeps every image that one of the devices can run, such as gfx9-generic for gfx906, or sm_80 and older PTX for sm_86. The code that is kept does not change. A linked HIP or CUDA file keeps its addresses, and loses the pages that fall free.

Examples:
  fatlink prune --keep gfx90a -o librocrand-gfx90a.so librocrand.so.1
  fatlink prune --keep gfx942:xnack-,sm_90 --in-place libfft.a`
}

// Run writes the pruned file, and says what was saved.
func (c *PruneCmd) Run(ctx context.Context, env *cli.Env) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	data, err := bundler.Open(c.File)
	if err != nil {
		return err
	}
	defer data.Close()
	output, err := c.outputPath(data)
	if err != nil {
		return err
	}
	status := newProgress(env.Stderr, env.IsTerminal(env.Stderr))
	defer status.erase()
	options.Progress = func(done, total int64) { status.show("pruning: %d%%", 100*done/max(total, 1)) }
	result, err := prune.File(ctx, data, options)
	if err != nil {
		return err
	}
	counter := countingWriter{status: status}
	if err := c.write(ctx, env, output, data, result, &counter); err != nil {
		return err
	}
	status.erase()
	return c.report(env, output, counter.size, result)
}

func (c *PruneCmd) report(env *cli.Env, output string, size int64, result *prune.Result) error {
	for _, device := range result.Unmatched {
		env.Warnf("%s has no code for %s", c.File, device)
	}
	if result.Stuck > 0 {
		env.Warnf("%s keeps %s for other targets, since linked OpenMP images cannot be dropped", c.File, plural(result.Stuck, "image"))
	}
	if result.Crowded > 0 {
		env.Warnf("%s keeps %s for other targets, since the rest would take more room when packed again", c.File, plural(result.Crowded, "image"))
	}
	messages := env.Stdout
	if output == outfile.Stdout {
		messages = env.Stderr
	}
	_, err := fmt.Fprintf(messages, "%s: kept %d of %s; saved %d bytes (%s to %s)\n", printable(output), result.Kept,
		plural(result.Kept+result.Dropped, "image"), result.InputSize-size, bytesize.Format(result.InputSize), bytesize.Format(size))
	return err
}

func (c *PruneCmd) options() (prune.Options, error) {
	options := prune.Options{AllowEmpty: c.AllowEmpty}
	if c.InPlace == (c.Output != "") {
		return options, cli.Usagef("give either -o FILE or --in-place")
	}
	if len(c.Keep) == 0 {
		return options, cli.Usagef("--keep names no target")
	}
	for _, name := range c.Keep {
		device, err := prune.ParseDevice(name)
		if err != nil {
			return options, cli.Usagef("--keep: %v", err)
		}
		options.Keep = append(options.Keep, device)
	}
	return options, nil
}

func (c *PruneCmd) outputPath(input bundler.Data) (string, error) {
	if c.InPlace {
		if input.Info() == nil {
			return "", cli.Usagef("%s is no regular file, so --in-place cannot replace it", c.File)
		}
		return c.File, nil
	}
	existing, _ := os.Stat(c.Output) // creating the output reports any fault
	isOutput := func(m bundler.Member) bool { return os.SameFile(existing, m.Data.Info()) }
	if isOutput(bundler.Member{Data: input}) {
		return "", cli.Usagef("%s is the input; to replace it, use --in-place", c.Output)
	}
	members, err := bundler.Members(input)
	if err == nil && slices.ContainsFunc(members, isOutput) {
		return "", cli.Usagef("%s is a member of the thin archive %s; name another output", c.Output, c.File)
	}
	return c.Output, err
}

// write gives the output the input's permissions.
func (c *PruneCmd) write(ctx context.Context, env *cli.Env, path string, input bundler.Data, result *prune.Result, counter *countingWriter) error {
	options := outfile.Options{Stdout: env.Stdout, InPlace: c.InPlace}
	if info := input.Info(); info != nil {
		options.Mode = info.Mode().Perm()
	}
	return outfile.Write(ctx, path, options, func(w io.Writer) error {
		counter.to = w
		if err := result.Write(counter); err != nil {
			return err
		}
		input.Close() // Windows replaces no open file
		return input.Unchanged()
	})
}

type countingWriter struct {
	to     io.Writer
	size   int64
	status *progress
}

func (c *countingWriter) add(n int64) {
	if c.size += n; c.status != nil {
		c.status.show("writing: %s", bytesize.Format(c.size))
	}
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.add(int64(n))
	return n, err
}

// ReadFrom keeps the kernel's copy within reach.
func (c *countingWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(c.to, r)
	c.add(n)
	return n, err
}
