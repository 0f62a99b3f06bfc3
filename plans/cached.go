package plans

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"fatlink/internal/facts"
)

// cacheRun is one run's use of a cache.
type cacheRun struct {
	*Cache
	facts    facts.Store
	tempDir  string
	digester digester
	tools    memo[toolIdentity]
	history  func() *history
	// foreseen maps each output that a dry run leaves unwritten to its digest, or to nil.
	foreseen sync.Map

	hits, misses, saved, added atomic.Int64

	thinLTOReady func() bool
	usedThinLTO  atomic.Bool // so the cache has grown by more than was added
}

func newCacheRun(r *Runner) *cacheRun {
	if r.Cache == nil {
		return nil
	}
	c := &cacheRun{
		Cache: r.Cache, facts: r.Facts, tempDir: filepath.Clean(r.TempDir),
		digester: digester{facts: r.Facts, now: time.Now},
		history:  sync.OnceValue(func() *history { return loadHistory(r.Facts, r.subject()) }),
	}
	c.thinLTOReady = sync.OnceValue(c.prepareThinLTO)
	return c
}

// close books the run, and trims the cache if it has outgrown its cap.
func (c *cacheRun) close() {
	tally := ledger{Hits: c.hits.Load(), Misses: c.misses.Load(), Saved: time.Duration(c.saved.Load()), Stored: c.added.Load()}
	if tally.Hits+tally.Misses > 0 {
		c.history().save()
	}
	if c.usedThinLTO.Load() {
		c.listThinLTO()
	}
	if tally.Hits+tally.Misses > 0 || c.usedThinLTO.Load() {
		c.book(tally, c.usedThinLTO.Load())
	}
}

// answer is what the cache has for a command.
type answer struct {
	key     *key // nil if the result cannot be kept
	hit     bool // the outputs have been restored
	printed Output
}

// obtain gets a command's result from the cache, from its pool, or else by running it.
func (j *Job) obtain(ctx context.Context, command *Command) (Output, error) {
	var cached answer
	var done *result
	if j.pooled != nil && command == j.action.Command {
		cached, done = j.pooled.answer, j.pooled.made
	} else {
		cached = j.askCache(command)
	}
	if cached.hit {
		return cached.printed, nil
	}
	if done == nil {
		ran, err := j.executeWithThinLTO(ctx, command)
		if err == nil && command.Finish != nil {
			err = command.Finish()
		}
		if err != nil {
			return ran.Output, err
		}
		done = &ran
	}
	if cached.key != nil {
		j.keep(cached.key, command, *done)
	}
	return done.Output, nil
}

func (j *Job) askCache(command *Command) answer {
	cache := j.run.cache
	if cache == nil || command.Files == nil {
		return answer{}
	}
	k := j.keyFor(command)
	if k == nil {
		return answer{}
	}
	cache.history().record(j.action.Name, k)
	done, err := cache.restore(k.name, command.Files.Outputs)
	if err != nil {
		cache.misses.Add(1)
		j.usedCache(cacheMiss, "ran because "+j.whyMissed(k, err))
		return answer{key: k}
	}
	cache.hits.Add(1)
	cache.saved.Add(int64(done.took))
	j.announce(command, "  # cached")
	j.usedCache(cacheHit, "cached, which saved "+done.took.Round(time.Millisecond).String())
	return answer{key: k, hit: true, printed: k.concrete(done.Output)}
}

// keyFor returns nil if there can be no key. The tool is left to report the cause, if it is a fault.
func (j *Job) keyFor(command *Command) *key {
	k, err := j.run.cache.makeKey(command)
	switch {
	case err == nil:
	case j.run.DryRun && (errors.Is(err, errUnforeseen) || errors.Is(err, fs.ErrNotExist)):
		j.Notef("the cache cannot be asked until its inputs are made")
	default:
		j.Notef("cannot be cached: %v", err)
	}
	return k
}

func (j *Job) whyMissed(k *key, err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return j.run.cache.history().changes(j.action.Name, k)
	}
	return err.Error()
}

// usedCache lets one miss outweigh an action's hits.
func (j *Job) usedCache(use cacheUse, note string) {
	j.Notef("%s", note)
	j.update(func() {
		if j.outcome.cache != cacheMiss {
			j.outcome.cache = use
		}
	})
}

// keep stores a result, unless it may have been made from other bytes than the key names.
func (j *Job) keep(k *key, command *Command, done result) {
	for _, file := range k.files {
		if !file.stillHolds() {
			j.Notef("not kept in the cache: %s changed meanwhile", newPathReplacer(command.Rename).replace(file.path))
			return
		}
	}
	if incomplete := command.Files.Incomplete; incomplete != nil {
		if err := incomplete(); err != nil {
			j.Notef("not kept in the cache: %v", err)
			return
		}
	}
	if prefix := j.run.prefix(command); len(prefix) > 0 {
		done.Stderr = withoutLinesFrom(filepath.Base(prefix[0]), done.Stderr)
	}
	done.Output = k.abstract(done.Output)
	size, err := j.run.cache.store(k.name, done, command.Files.Outputs)
	if err != nil {
		j.Notef("not kept in the cache: %v", err)
	}
	j.run.cache.added.Add(size)
}

// withoutLinesFrom drops a dispatcher's own remarks, such as "srun: job 7 queued".
func withoutLinesFrom(program string, text []byte) (kept []byte) {
	for line := range bytes.Lines(text) {
		if !bytes.HasPrefix(line, []byte(program+": ")) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// foresee finds out, for a dry run, whether the cache would serve a command. The
// outputs of one that it would are known, so their users can be foreseen in turn.
func (j *Job) foresee(command *Command) {
	cache := j.run.cache
	if cache == nil || command.Files == nil {
		return
	}
	k := j.keyFor(command)
	for _, output := range command.Files.Outputs {
		cache.foreseen.Store(output, nil)
	}
	if k == nil {
		return
	}
	digests, err := cache.foresee(k.name, len(command.Files.Outputs))
	if err != nil {
		j.usedCache(cacheMiss, "would run because "+j.whyMissed(k, err))
		return
	}
	j.update(func() { j.outcome.cache = cacheHit })
	for i, output := range command.Files.Outputs {
		cache.foreseen.Store(output, digests[i])
	}
}
