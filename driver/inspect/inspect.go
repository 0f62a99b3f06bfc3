// Package inspect is the commands that look into fat binaries and slim them
// down: fatlink inspect and fatlink prune.
package inspect

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"fatlink/bundler"
	"fatlink/driver/cli"
)

// Cmd is fatlink inspect.
type Cmd struct {
	Files      []string `arg:"" name:"file" help:"A bundle, object, archive, executable or shared library."`
	Images     bool     `short:"i" help:"List each image."`
	Kernels    bool     `short:"k" help:"List each image with its kernels. This reads the images."`
	Attributes bool     `short:"a" help:"List the AArch64 build attributes and feature marks."`
	JSON       bool     `name:"json" help:"Print JSON, with every image."`
}

// Help is the command's details.
func (Cmd) Help() string {
	return `Prints one summary of all files: each target's number of images, size and share. It reads offload bundles, OffloadBinaries and CUDA fat binaries, compressed or not.

Examples:
  fatlink inspect librocrand.so.1
  fatlink inspect --kernels libfft.a
  fatlink inspect --json app | jq -r '.targets[].arch'`
}

// Run prints the files that can be read, and reports the others.
func (c *Cmd) Run(ctx context.Context, env *cli.Env) error {
	r := report{Schema: schemaVersion, Files: []fileReport{}}
	var failures []error
	for _, path := range c.Files {
		file, err := c.read(ctx, path)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			failures = append(failures, err)
		default:
			r.Files = append(r.Files, file)
		}
	}
	if len(r.Files) > 0 {
		r.Targets = summarize(r.Files)
		failures = append(failures, c.print(env, r))
	}
	return errors.Join(failures...)
}

func (c *Cmd) read(ctx context.Context, path string) (fileReport, error) {
	data, err := bundler.Open(path)
	if err != nil {
		return fileReport{}, err
	}
	defer data.Close()
	return readFile(ctx, data, depth{formats: c.Images || c.Kernels || c.JSON, kernels: c.Kernels, attributes: c.Attributes})
}

func (c *Cmd) print(env *cli.Env, r report) error {
	w := bufio.NewWriter(env.Stdout)
	if c.JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return cmp.Or(encoder.Encode(r), w.Flush())
	}
	p := printer{Writer: w, env: env}
	for _, file := range r.Files {
		if c.Images || c.Kernels {
			p.images(file)
		}
		if c.Attributes {
			p.attributes(file)
		}
	}
	p.summary(r)
	return w.Flush()
}
