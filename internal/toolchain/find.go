package toolchain

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/diag"
)

// IsFatlink reports whether path leads to this program, or to another
// installation of it, under whatever name.
func IsFatlink(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if self, err := os.Executable(); err == nil {
		if own, err := os.Stat(self); err == nil && os.SameFile(info, own) {
			return true
		}
	}
	return realName(path) == "fatlink"
}

// Find looks for a program as a shell would, but passes over fatlink's stand-ins.
func Find(name string) (string, bool) {
	return FindIn(os.Getenv("PATH"), name)
}

// FindIn is Find with a list of folders in PATH's form.
func FindIn(folders, name string) (string, bool) {
	return search(folders, name, IsFatlink)
}

// FindCompiler is Find that also looks behind links such as /usr/lib/ccache/clang.
func FindCompiler(name string) (string, error) {
	if IsCompilerCache(realName(name)) && strings.ContainsRune(name, filepath.Separator) {
		name = filepath.Base(name)
	}
	path, ok := search(os.Getenv("PATH"), name, func(path string) bool {
		return IsCompilerCache(realName(path)) || IsFatlink(path)
	})
	if !ok {
		return "", diag.Errorf(name, "there is no such compiler").WithFix("install it, or give its full path")
	}
	return path, nil
}

// LibraryFolders lists the values of -L among a compiler's or linker's arguments.
func LibraryFolders(args []string) []string {
	var folders []string
	for i, arg := range args {
		if folder, ok := strings.CutPrefix(arg, "-L"); ok && folder != "" {
			folders = append(folders, folder)
		} else if ok && i+1 < len(args) {
			folders = append(folders, args[i+1])
		}
	}
	return folders
}

// IsCompilerCache reports whether name is that of a program that goes in front of a compiler.
func IsCompilerCache(name string) bool {
	return slices.Contains([]string{"ccache", "sccache", "buildcache", "distcc", "icecc"}, name)
}

func search(folders, name string, skip func(path string) bool) (string, bool) {
	usable := func(path string) bool {
		_, err := exec.LookPath(path)
		return err == nil && !skip(path)
	}
	if strings.ContainsRune(name, filepath.Separator) {
		return name, usable(name)
	}
	for _, folder := range filepath.SplitList(folders) {
		// Not Join, which would drop "." and resolve ".." without regard to links.
		path := strings.TrimSuffix(cmp.Or(folder, "."), "/") + string(filepath.Separator) + name
		if usable(path) {
			return path, true
		}
	}
	return "", false
}

func realPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// realName is the name of the file that path leads to; empty if there is none.
func realName(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	return filepath.Base(resolved)
}

// IsClang reports whether path leads to clang's own binary, under whatever name.
func IsClang(path string) bool { return isClangName(realName(path)) }

// IsFlang is IsClang for flang, which shares clang's driver and not all of its options.
func IsFlang(path string) bool { return isFlangName(realName(path)) }

func isFlangName(name string) bool {
	return slices.Contains([]string{"flang", "flang-new"}, Unversioned(name))
}

// isClangName accepts the names of clang's own binary: clang, clang++, clang-22.
func isClangName(name string) bool {
	return slices.Contains([]string{"clang", "clang++"}, Unversioned(name))
}

// Unversioned drops a program's version and .exe suffixes: ld.lld-19 is ld.lld.
func Unversioned(name string) string {
	name = strings.TrimSuffix(name, ".exe")
	if stem, ok := strings.CutSuffix(strings.TrimRight(name, "0123456789."), "-"); ok {
		return stem
	}
	return name
}
