package driver

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/facts"
	"fatlink/internal/toolchain"
)

// hookNames are the links of a hook folder.
func hookNames() []string {
	return []string{wrapperName, bundlerName, packagerName, oldPackagerName, standInName}
}

// linkerNames are the further links of the launcher's own folder, through which
// -B catches links that clang does not take for offloading, and all of gcc's.
func linkerNames() []string {
	return []string{"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "ld.wild"}
}

type hookCmd struct {
	Dir string `arg:"" optional:"" help:"The folder to fill. The default is one in the cache."`
}

func (hookCmd) Help() string {
	return `The links lead to this binary, and are named after LLVM's offload tools and ld.fatlink. Links from an earlier run are brought up to date; no other file is replaced.

Examples:

  clang -B "$(fatlink hook)" -fopenmp --offload-arch=gfx90a main.o -L. -lfft
  clang --ld-path="$(fatlink hook)/ld.fatlink" main.o libk.a -lamdhip64`
}

func (c *hookCmd) Run(env *cli.Env) error {
	folder, err := c.make(env)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(env.Stdout, folder)
	return err
}

func (c *hookCmd) make(env *cli.Env) (string, error) {
	if c.Dir != "" {
		folder, err := filepath.Abs(c.Dir)
		if err != nil {
			return "", err
		}
		return folder, fillHook(folder, hookNames())
	}
	if folder, ok := cachedHook(env, "hook", hookNames()); ok {
		return folder, nil
	}
	// The folder must outlive this run, so it needs a name that the next run finds.
	folder := filepath.Join(os.TempDir(), ownName("fatlink-hook"))
	if !makePrivate(folder) {
		return "", diag.Errorf("", "neither the cache nor %s can hold a hook folder", os.TempDir()).
			WithFix("name a folder: fatlink hook DIR")
	}
	return folder, fillHook(folder, hookNames())
}

// cachedHook keeps a folder of links in the cache, if that can be written.
func cachedHook(env *cli.Env, kind string, names []string) (string, bool) {
	if env.Facts.Dir == "" {
		return "", false
	}
	cache := filepath.Dir(env.Facts.Dir)
	folder := filepath.Join(cache, "hooks", ownName(kind))
	return folder, facts.MakeFolder(cache, filepath.Dir(folder)) == nil && makePrivate(folder) && fillHook(folder, names) == nil
}

// makePrivate makes a folder, and refuses one in which others could put programs.
func makePrivate(folder string) bool {
	_ = os.Mkdir(folder, 0o700)
	info, err := os.Lstat(folder)
	return err == nil && info.IsDir() && isPrivate(info)
}

// ownName differs for each user and each installed copy of fatlink, so that
// copies which share a cache never turn each other's links.
func ownName(kind string) string {
	self, _ := os.Executable()
	sum := sha256.Sum256(fmt.Append(nil, os.Geteuid(), self))
	return fmt.Sprintf("%s-%x", kind, sum[:6])
}

// fillHook points the names in folder at this binary. Others may be doing the
// same, or running the links, meanwhile.
func fillHook(folder string, names []string) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find fatlink's own file: %w", err)
	}
	stale := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		target, _ := os.Readlink(filepath.Join(folder, name))
		return target == self
	})
	if len(stale) == 0 {
		return nil
	}
	for _, name := range stale {
		if path := filepath.Join(folder, name); !mayReplace(path) {
			return diag.Errorf(path, "exists, and is not a link to fatlink").WithFix("give the hook a folder of its own")
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return diag.File(folder, "make the hook folder", err)
	}
	for _, name := range stale {
		if err := relink(self, filepath.Join(folder, name)); err != nil {
			return diag.File(folder, "fill the hook folder", err)
		}
	}
	return nil
}

// mayReplace reports whether path is free, or a link that a copy of fatlink made.
func mayReplace(path string) bool {
	// The stand-in's link is turned last, so it must be read first.
	earlier, _ := os.Readlink(filepath.Join(filepath.Dir(path), standInName))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return true
	}
	target, err := os.Readlink(path)
	return err == nil && (target == earlier || toolchain.IsFatlink(path))
}

// relink makes path a link to target, with no moment at which it is missing.
func relink(target, path string) error {
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	staged := filepath.Join(staging, "link")
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// isHookFolder reports whether fatlink hook, or the launcher, filled the folder.
func isHookFolder(folder string) bool {
	return toolchain.IsFatlink(filepath.Join(folder, standInName))
}
