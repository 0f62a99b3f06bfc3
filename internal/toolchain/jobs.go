package toolchain

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"fatlink/internal/diag"
)

// Listing is what clang -### prints.
type Listing struct {
	Jobs     [][]string // each a tool and its arguments, in running order
	Configs  []string   // the configuration files that were read
	Messages []string   // the driver's own warnings and errors
	Failed   bool
}

func (c *Clang) list(ctx context.Context, args []string) (Listing, error) {
	listing, err := List(ctx, c.Path, args, nil)
	if err == nil && listing.Failed {
		err = diag.Errorf(c.Path, "refuses the options %s\n%s", strings.Join(args, " "), strings.Join(listing.Messages, "\n"))
	}
	return listing, err
}

// List runs a compiler with -###, and with further NAME=value settings in its
// environment. A refused line is a Failed listing, not an error.
func List(ctx context.Context, compiler string, args, settings []string) (Listing, error) {
	cmd := exec.CommandContext(ctx, compiler, append([]string{"-###"}, args...)...)
	cmd.Env = append(cmd.Environ(), settings...)
	text, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return Listing{}, ctx.Err()
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Listing{}, diag.File(compiler, "run", err)
	}
	listing := ParseListing(string(text))
	listing.Failed = listing.Failed || err != nil
	return listing, nil
}

// ParseListing reads the output of -###. A job is a line of quoted words after
// one space; a word may hold line breaks.
func ParseListing(text string) Listing {
	var listing Listing
	for text != "" {
		if strings.HasPrefix(text, ` "`) {
			var job []string
			job, text = parseJob(text)
			listing.Jobs = append(listing.Jobs, job)
			continue
		}
		var line string
		line, text, _ = strings.Cut(text, "\n")
		has := func(part string) bool { return strings.Contains(line, part) }
		if config := field(line, "Configuration file: "); config != "" {
			listing.Configs = append(listing.Configs, config)
		} else if slices.ContainsFunc([]string{"error: ", "warning: ", "note: "}, has) {
			listing.Messages = append(listing.Messages, line)
			// clang 14 exits 0 from -### whatever it found.
			listing.Failed = listing.Failed || has("error: ")
		}
	}
	return listing
}

func parseJob(text string) (job []string, rest string) {
	for strings.HasPrefix(text, ` "`) {
		var word []byte
		i := len(` "`)
		for ; i < len(text) && text[i] != '"'; i++ {
			if text[i] == '\\' && i+1 < len(text) {
				i++
			}
			word = append(word, text[i])
		}
		job, text = append(job, string(word)), text[min(i+1, len(text)):]
	}
	_, rest, _ = strings.Cut(text, "\n")
	return job, rest
}
