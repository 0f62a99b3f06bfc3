// Package cli holds what every command shares: the standard streams, the
// settings from the environment, and the look of messages.
package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/facts"
	"fatlink/internal/respfile"
	"fatlink/internal/tempdir"
)

// Env is one run's surroundings.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string

	CacheDir    string      // FATLINK_CACHE, absolute; empty when off or there is no home
	Facts       facts.Store // kept even when the cache is off
	Jobs        int         // FATLINK_JOBS; 0 leaves it to the runner
	Dispatch    []string    // FATLINK_DISPATCH, as words
	PartialLink bool        // FATLINK_MEMBERS=partial-link
	Clang       string      // FATLINK_CLANG
	Linker      string      // FATLINK_LD
	Explain     bool        // FATLINK_EXPLAIN
	Trace       string      // FATLINK_TRACE
	TempParent  string      // FATLINK_TMPDIR

	// Plan is tree, json or dot while fatlink plan runs a link, which then
	// prints its graph in that form and writes nothing.
	Plan string
	// MustReturn is set by a caller that has files to remove afterwards.
	MustReturn bool
}

// MayExec reports whether the process may be replaced by another program.
func (e *Env) MayExec() bool {
	return !e.MustReturn && e.Stdin == os.Stdin && e.Stdout == os.Stdout && e.Stderr == os.Stderr
}

// Load fills in the settings through Getenv, and reports every bad one.
func (e *Env) Load() error {
	e.Dispatch = respfile.Split(e.Getenv("FATLINK_DISPATCH"))
	e.Clang = e.Getenv("FATLINK_CLANG")
	e.Linker = e.Getenv("FATLINK_LD")
	e.Trace = e.Getenv("FATLINK_TRACE")
	e.TempParent = e.Getenv("FATLINK_TMPDIR")
	e.loadCache()
	return errors.Join(e.loadJobs(), e.loadMembers(), e.loadExplain())
}

func (e *Env) loadCache() {
	setting := e.Getenv("FATLINK_CACHE")
	off := strings.EqualFold(setting, "off")
	dir := setting
	if off || setting == "" {
		dir = e.defaultCacheDir()
	}
	if dir == "" {
		return
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return
	}
	e.Facts = facts.Store{Dir: filepath.Join(dir, "facts")}
	if !off {
		e.CacheDir = dir
	}
}

// defaultCacheDir follows the XDG base directory rules, which ignore relative paths.
func (e *Env) defaultCacheDir() string {
	if dir := e.Getenv("XDG_CACHE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "fatlink")
	}
	// A home that does not exist is not ours to create.
	home := e.Getenv("HOME")
	if _, err := os.Stat(home); err != nil || !filepath.IsAbs(home) {
		return ""
	}
	return filepath.Join(home, ".cache", "fatlink")
}

func (e *Env) loadJobs() error {
	setting := e.Getenv("FATLINK_JOBS")
	if setting == "" {
		return nil
	}
	jobs, err := strconv.Atoi(setting)
	if err != nil || jobs < 1 {
		return badSetting("FATLINK_JOBS", setting, "a number from 1 up")
	}
	e.Jobs = jobs
	return nil
}

func (e *Env) loadMembers() error {
	switch setting := e.Getenv("FATLINK_MEMBERS"); setting {
	case "", "auto":
	case "partial-link":
		e.PartialLink = true
	default:
		return badSetting("FATLINK_MEMBERS", setting, "auto or partial-link")
	}
	return nil
}

func (e *Env) loadExplain() error {
	switch setting := e.Getenv("FATLINK_EXPLAIN"); strings.ToLower(setting) {
	case "", "0", "false", "no", "off":
	case "1", "true", "yes", "on":
		e.Explain = true
	default:
		return badSetting("FATLINK_EXPLAIN", setting, "1 or 0")
	}
	return nil
}

func badSetting(name, value, wanted string) error {
	return diag.Errorf(name, "%q is not a valid setting", value).WithFix("set it to %s, or unset it", wanted)
}

// TempDir is the folder for the intermediate files of the link that writes
// output. The caller defers Remove.
func (e *Env) TempDir(output string, saveTemps bool) *tempdir.Dir {
	switch {
	case saveTemps:
		return tempdir.Kept(filepath.Base(output) + ".fatlink")
	case e.TempParent != "" || len(e.Dispatch) == 0:
		return tempdir.In(e.TempParent)
	case output == os.DevNull || output == "-":
		return tempdir.In(".")
	default:
		// A cluster's nodes see the build tree, but not this machine's /tmp.
		return tempdir.In(filepath.Dir(output))
	}
}
