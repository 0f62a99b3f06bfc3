package resolve

import (
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Supplied is a library for a -l that would stop the linker with "cannot find".
//
// Container images often hold a library's runtime package without its
// development link, and lld and mold search no directory of their own.
type Supplied struct {
	Name string // what follows -l
	Item int    // index of the -l on the line
	// Sought is set if the -l is in a script instead: a file name that would satisfy it.
	Sought string
	Path   string
	Why    string
}

// supply looks for a library in the ways that no linker does.
func (r *resolver) supply(name string, direct bool) *file {
	f, why := r.searchIn(r.systemDirs(), r.fileNames(name)), "is in the target's default directories"
	if dirs := slices.Concat(r.dirs, r.defaultDirs(), r.systemDirs()); !r.onlyArchives() && !strings.HasPrefix(name, ":") {
		if f == nil {
			f, why = r.onlyVersion(dirs, "lib"+name+".so."), "is the only version installed"
		}
		if f == nil {
			f, why = r.muslLibc(dirs, name), "holds it on musl"
		}
	}
	if f == nil || r.isForeign(f) || f.shared != nil && r.onlyArchives() {
		return nil
	}
	supplied := Supplied{Name: name, Item: r.item, Path: f.data.Name(), Why: why}
	if !direct {
		supplied.Sought = r.fileNames(name)[0]
	}
	r.Supplied = append(r.Supplied, supplied)
	return f
}

// systemDirs are where the target's distribution keeps libraries.
func (r *resolver) systemDirs() []string {
	if r.line.Has("nostdlib") || r.Machine.Machine != elf.EM_X86_64 && r.Machine.Machine != elf.EM_AARCH64 {
		return nil
	}
	triple := multiarch(r.Machine)
	if r.isMusl() { // glibc's directories hold nothing that a musl program can use
		triple = strings.TrimSuffix(triple, "gnu") + "musl"
	}
	dirs := []string{
		"/usr/local/lib/" + triple, "/lib/" + triple, "/usr/lib/" + triple,
		"/usr/local/lib64", "/lib64", "/usr/lib64", "/usr/local/lib", "/lib", "/usr/lib", "/usr/" + triple + "/lib",
	}
	for i := range dirs {
		dirs[i] = r.sysroot() + dirs[i]
	}
	return dirs
}

func (r *resolver) isMusl() bool {
	return strings.HasPrefix(filepath.Base(r.line.Value("dynamic-linker")), "ld-musl-")
}

// onlyVersion finds prefix+N if every such file in dirs has the same soname:
// libx.so.1 and libx.so.1.2.3 are one version, and libx.so.2 is another.
func (r *resolver) onlyVersion(dirs []string, prefix string) *file {
	var found *file
	for _, f := range r.sharedWithPrefix(dirs, prefix) {
		if strings.Trim(strings.TrimPrefix(filepath.Base(f.data.Name()), prefix), "0123456789.") != "" {
			continue
		}
		if found == nil {
			found = f
		} else if f.shared.Soname() != found.shared.Soname() {
			return nil
		}
	}
	return found
}

// muslLibc finds musl's one library, for the names that glibc keeps apart.
func (r *resolver) muslLibc(dirs []string, name string) *file {
	if !slices.Contains([]string{"c", "m", "pthread", "rt", "dl", "resolv", "util", "crypt", "nsl"}, name) {
		return nil
	}
	// A glibc system can have musl installed beside it.
	if r.line.Has("dynamic-linker") && !r.isMusl() || !r.isMusl() && len(r.sharedWithPrefix(dirs, "libc.so.6")) > 0 {
		return nil
	}
	return cmp.Or(slices.Concat(r.sharedWithPrefix(dirs, "libc.musl-"), r.sharedWithPrefix(dirs, "ld-musl-"))...)
}

func (r *resolver) sharedWithPrefix(dirs []string, prefix string) []*file {
	var found []*file
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // a directory that cannot be read holds nothing
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), prefix) {
				continue
			}
			if f := r.files.existing(dir + "/" + entry.Name()); f != nil && f.shared != nil && !r.isForeign(f) {
				found = append(found, f)
			}
		}
	}
	return found
}
