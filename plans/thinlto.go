package plans

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/facts"
)

// lld believes whatever is in its ThinLTO cache, and fails if it cannot write
// there. This file holds that folder to the rules of the rest of the cache.

// thinLTOFact lists the folder's files as lld left them, a name and a stamp to a line.
const thinLTOFact = "thinlto-files"

// executeWithThinLTO runs a command, without lld's cache if that is of no use.
func (j *Job) executeWithThinLTO(ctx context.Context, command *Command) (result, error) {
	cache := j.run.cache
	if cache == nil || !slices.ContainsFunc(command.Args, cache.namesThinLTO) {
		return j.execute(ctx, command)
	}
	if cache.thinLTOReady() {
		cache.usedThinLTO.Store(true)
		done, err := j.execute(ctx, command)
		if _, refused := errors.AsType[*ExitError](err); !refused || !cache.blamesThinLTO(done.Stderr) {
			return done, err
		}
	}
	j.Notef("ran without %s, which cannot be used", cache.ThinLTODir())
	without := *command
	without.Args = slices.DeleteFunc(slices.Clone(command.Args), cache.namesThinLTO)
	return j.execute(ctx, &without)
}

func (c *Cache) namesThinLTO(arg string) bool {
	dir, ok := strings.CutPrefix(arg, "--thinlto-cache-dir=")
	return ok && dir == c.ThinLTODir()
}

// blamesThinLTO errs towards yes, since lld does not say which disk is full.
func (c *Cache) blamesThinLTO(stderr []byte) bool {
	signs := []string{c.ThinLTODir(), "cache directory", "No space left", "quota exceeded", "Can't get a temporary file"}
	return slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(stderr, []byte(sign)) })
}

// prepareThinLTO makes the folder, and removes what has been written to since lld made it.
func (c *cacheRun) prepareThinLTO() bool {
	dir := c.ThinLTODir()
	if facts.MakeFolder(c.dir, dir) != nil {
		return false
	}
	if info, err := os.Stat(dir); err != nil || !c.trusts(info) {
		return false
	}
	listed, _ := c.facts.Get(thinLTOFact, nil)
	for line := range strings.Lines(string(listed)) {
		name, stamp, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if path := filepath.Join(dir, name); facts.Stamp(path) != stamp && remove(path) != nil {
			return false
		}
	}
	return true
}

func (c *cacheRun) listThinLTO() {
	var list []byte
	entries, _ := os.ReadDir(c.ThinLTODir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "llvmcache-") {
			list = append(list, entry.Name()+" "+facts.StampOf(info)+"\n"...)
		}
	}
	c.facts.Put(thinLTOFact, nil, list)
}
