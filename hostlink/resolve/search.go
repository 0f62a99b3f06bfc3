package resolve

import (
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/ldscript"
	"fatlink/internal/linkset"
)

// hopeless is the number of faults after which no missing library is supplied,
// which takes a listing of every directory.
const hopeless = 20

// addLibrary handles -lname. direct says that the line has it, and not a script.
func (r *resolver) addLibrary(name string, direct bool) {
	if r.ld.Rules.DropsRepeatedLibrary && r.searched[name] {
		return
	}
	r.searched[name] = true
	f := r.search(name)
	if f == nil {
		f = r.askLinker(name)
	}
	if f == nil && r.ld.Flavor != linker.Unknown && len(r.Doubts) == 0 && !r.Piped && len(r.Faults) < hopeless {
		f = r.supply(name, direct)
	}
	switch {
	case f != nil:
		if f.shared != nil {
			f.shared.Searched = true
		}
		r.addFile(f, direct)
	case r.ld.Flavor != linker.Unknown && !r.Piped: // either may bring directories of its own
		r.Faults = append(r.Faults, r.notFound(name))
	}
}

// askLinker finds -lname behind a linker whose directories cannot be known, such
// as the scripts of Spack and Nix, which add their own -L options.
func (r *resolver) askLinker(name string) *file {
	if r.ld.Flavor == linker.Unknown || len(r.Doubts) == 0 && !r.ld.IsScript() {
		return nil
	}
	args := r.line.Args("flavor", "m", "sysroot", "library-path", "Y", "nostdlib")
	if r.onlyArchives() {
		args = append(args, "-Bstatic")
	}
	for _, path := range r.ld.FilesOpenedFor(r.ctx, append(args, "-l"+name)) {
		if slices.ContainsFunc(r.fileNames(name), func(file string) bool { return strings.HasSuffix(path, "/"+file) }) {
			return r.files.existing(path)
		}
	}
	return nil
}

func (r *resolver) notFound(name string) error {
	places := slices.Concat(r.dirs, r.defaultDirs(), r.systemDirs())
	var list strings.Builder
	for i, dir := range places {
		if slices.Index(places, dir) == i {
			list.WriteString("\n    " + dir)
		}
	}
	return diag.Errorf("", "cannot find -l%s; looked for %s in:%s", name, strings.Join(r.fileNames(name), " and "), list.String()).
		WithFix("add the library's directory with -L, or install its development package")
}

// search finds -lname where the linker would, or returns nil.
func (r *resolver) search(name string) *file {
	if r.ld.Flavor == linker.Gold && strings.HasPrefix(name, ":/") {
		return r.files.existing(name[1:])
	}
	if f := r.searchIn(r.dirs, r.fileNames(name)); f != nil {
		return f
	}
	return r.searchIn(r.defaultDirs(), r.fileNames(name))
}

// searchIn prefers an earlier directory to an earlier name.
func (r *resolver) searchIn(dirs, names []string) *file {
	for _, dir := range dirs {
		for _, name := range names {
			f := r.files.existing(strings.TrimSuffix(dir, "/") + "/" + name)
			if f != nil && (!r.ld.Rules.SkipsForeign || !r.isForeign(f)) {
				return f
			}
			if f != nil && r.ld.Flavor == linker.Gold { // it gives up the whole directory
				break
			}
		}
	}
	return nil
}

func (r *resolver) fileNames(name string) []string {
	if exact, found := strings.CutPrefix(name, ":"); found {
		return []string{exact}
	}
	if r.onlyArchives() {
		return []string{"lib" + name + ".a"}
	}
	return []string{"lib" + name + ".so", "lib" + name + ".a"}
}

func (r *resolver) onlyArchives() bool {
	return r.static || r.line.OutputKind() == ldline.Relocatable || r.line.Has("omagic", "nmagic")
}

func (r *resolver) defaultDirs() []string {
	if r.line.Has("nostdlib") || r.replacedScript && r.ld.Flavor == linker.GNU {
		return nil
	}
	dirs := r.ld.DefaultDirs(r.ctx, r.line.Value("m"), multiarch(r.Machine))
	for i, dir := range dirs {
		if rest, found := strings.CutPrefix(dir, "="); found {
			dirs[i] = r.sysroot() + rest
		}
	}
	return dirs
}

// sysroot is the prefix that "=" stands for.
func (r *resolver) sysroot() string {
	root := r.Sysroot
	if root == "" {
		root = r.ld.BuiltinSysroot(r.ctx)
	}
	return strings.TrimSuffix(root, "/")
}

func (r *resolver) expandSysroot(path string) string {
	if rest, found := strings.CutPrefix(path, "="); found && r.ld.Rules.ExpandsEquals {
		if r.ld.Flavor == linker.LLD { // it joins paths where the others join strings
			return filepath.Join(r.Sysroot, rest)
		}
		return r.sysroot() + rest
	}
	if rest, found := strings.CutPrefix(path, "$SYSROOT"); found && r.ld.Rules.ExpandsSysrootVariable {
		return r.sysroot() + rest
	}
	return path
}

// isForeign reports whether a candidate is for another machine. An archive's
// first member speaks for it, and a script's OUTPUT_FORMAT.
func (r *resolver) isForeign(f *file) bool {
	var header elfobj.Header
	switch {
	case f.shared != nil:
		header = f.shared.ELF.Header
	case f.object != nil && f.object.ELF != nil:
		header = f.object.ELF.Header
	case f.archive != nil && !f.archive.File.Empty():
		header = machineOfFirstMember(f.archive)
	case f.isScript():
		commands := f.script().commands // a fault is reported if the script is used
		if i := slices.IndexFunc(commands, func(c ldscript.Command) bool { return c.Verb == ldscript.OutputFormat }); i >= 0 {
			header = machineNamed(commands[i].Name)
		}
	}
	return header.Machine != elf.EM_NONE && r.Machine.Machine != elf.EM_NONE && !header.SameMachine(r.Machine)
}

func machineOfFirstMember(archive *linkset.Archive) elfobj.Header {
	first, err := archive.File.First()
	if err != nil {
		return elfobj.Header{}
	}
	data, err := archive.File.Open(first)
	if err != nil {
		return elfobj.Header{}
	}
	header, _ := elfobj.ReadHeader(data) // what is not ELF is for no machine in particular
	return header
}

// machineNamed reads the value of -m or OUTPUT_FORMAT.
func machineNamed(name string) elfobj.Header {
	header := elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian}
	switch name {
	case "elf_x86_64", "elf64-x86-64":
		header.Machine = elf.EM_X86_64
	case "elf32_x86_64", "elf32-x86-64":
		header.Machine, header.Class = elf.EM_X86_64, elf.ELFCLASS32
	case "elf_i386", "elf32-i386":
		header.Machine, header.Class = elf.EM_386, elf.ELFCLASS32
	case "aarch64linux", "aarch64elf", "elf64-littleaarch64":
		header.Machine = elf.EM_AARCH64
	case "aarch64linuxb", "aarch64elfb", "elf64-bigaarch64":
		header.Machine, header.Order = elf.EM_AARCH64, binary.BigEndian
	case "armelf_linux_eabi", "elf32-littlearm":
		header.Machine, header.Class = elf.EM_ARM, elf.ELFCLASS32
	case "elf64lppc", "elf64-powerpcle":
		header.Machine = elf.EM_PPC64
	case "elf64lriscv", "elf64-littleriscv":
		header.Machine = elf.EM_RISCV
	}
	return header
}

func multiarch(machine elfobj.Header) string {
	if machine.Machine == elf.EM_AARCH64 {
		return "aarch64-linux-gnu"
	}
	return "x86_64-linux-gnu"
}

// StartFile finds one of the compiler's start files, beside those that the line
// names or in a -L directory. It returns "" if there is none.
func (res *Result) StartFile(name string) string {
	r := res.resolver
	var dirs []string
	for _, path := range r.line.Values(ldline.File) {
		if strings.HasPrefix(filepath.Base(path), "crt") {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	if f := r.searchIn(append(dirs, r.dirs...), []string{name}); f != nil {
		return f.data.Name()
	}
	return ""
}

// Libraries resolves -l names as a dynamic link would, leaving out those that
// are missing. It serves a device link whose host link, being -r, names none.
func (res *Result) Libraries(names ...string) []linkset.Input {
	r := *res.resolver
	r.Result = &Result{Machine: res.Machine, Sysroot: res.Sysroot}
	r.line, r.mode, r.searched = &ldline.Line{}, mode{}, map[string]bool{}
	for _, name := range names {
		r.addLibrary(name, false)
	}
	return r.Inputs
}
