package driver

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"fatlink/driver/cli"
	"fatlink/internal/bytesize"
	"fatlink/internal/diag"
	"fatlink/plans"
)

// openCache returns the cache that links use, or nil if it is off.
func openCache(env *cli.Env) (*plans.Cache, error) { return openCacheIn(env, env.CacheDir) }

func openCacheIn(env *cli.Env, dir string) (*plans.Cache, error) {
	const name = "FATLINK_CACHE_SIZE"
	setting := env.Getenv(name)
	maxBytes, ok := bytesize.Parse(setting)
	if !ok && setting != "" {
		return nil, diag.Errorf(name, "%q is not a valid setting", setting).WithFix("set it to a size such as 500M or 20G, or unset it")
	}
	return plans.OpenCache(dir, maxBytes), nil
}

// openCacheFolder finds the folder even when the cache is off, since facts are still kept there.
func openCacheFolder(env *cli.Env) (*plans.Cache, error) {
	if env.Facts.Dir == "" {
		return nil, diag.Errorf("", "there is no cache, because there is no home folder").WithFix("set FATLINK_CACHE to a folder")
	}
	return openCacheIn(env, filepath.Dir(env.Facts.Dir))
}

type cacheCmd struct {
	Stats cacheStatsCmd `cmd:"" default:"withargs" help:"Show the cache's size, hits and the time saved."`
	Clean cacheCleanCmd `cmd:"" help:"Empty the cache, and reset its counts."`
}

func (cacheCmd) Help() string {
	return `The results of device links are kept in $FATLINK_CACHE, by default ~/.cache/fatlink. Past $FATLINK_CACHE_SIZE, by default 10G, the least recently used are removed.

Examples:

  fatlink cache
  fatlink cache --json
  fatlink cache clean`
}

type cacheStatsCmd struct {
	JSON bool `help:"Print JSON."`
}

func (c cacheStatsCmd) Run(env *cli.Env) error {
	cache, err := openCacheFolder(env)
	if err != nil {
		return err
	}
	stats, on := cache.Stats(), env.CacheDir != ""
	if c.JSON {
		encoder := json.NewEncoder(env.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(map[string]any{
			"folder": stats.Dir, "enabled": on, "shared": stats.Shared,
			"entries": stats.Entries, "bytes": stats.Bytes, "max_bytes": stats.MaxBytes,
			"hits": stats.Hits, "misses": stats.Misses, "seconds_saved": stats.Saved.Seconds(),
		})
	}
	return writeCacheStats(env.Stdout, stats, on)
}

func writeCacheStats(w io.Writer, stats plans.CacheStats, on bool) error {
	folder := stats.Dir
	switch {
	case !on:
		folder += " (off: only probed facts are kept)"
	case stats.Shared:
		folder += " (shared with its group)"
	}
	hits := fmt.Sprint(stats.Hits)
	if asked := stats.Hits + stats.Misses; asked > 0 {
		hits += fmt.Sprintf(" (%d%%)", 100*stats.Hits/asked)
	}
	precision := time.Millisecond
	if stats.Saved > time.Minute {
		precision = time.Second
	}
	_, err := fmt.Fprintf(w, "folder      %s\nsize        %s of %s\nentries     %d\nhits        %s\nmisses      %d\ntime saved  %s\n",
		folder, bytesize.Format(stats.Bytes), bytesize.Format(stats.MaxBytes), stats.Entries, hits, stats.Misses, stats.Saved.Round(precision))
	return err
}

type cacheCleanCmd struct{}

func (cacheCleanCmd) Run(env *cli.Env) error {
	cache, err := openCacheFolder(env)
	if err != nil {
		return err
	}
	freed, err := cache.Clean()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(env.Stdout, "freed %s\n", bytesize.Format(freed))
	return err
}
