// Package resolve turns a link line into the files that the linker will open,
// in the order in which it will open them.
//
// The real linker's answer always wins, so this package only follows it. What
// it cannot find or read it records and passes over: whether that is an error
// depends on whether the link turns out to carry device code.
package resolve

import (
	"cmp"
	"context"
	"debug/elf"
	"os"
	"slices"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/ldscript"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// Result is a resolved line.
type Result struct {
	Inputs []linkset.Input
	// Machine is the header of a file for the link's machine; zero if nothing tells.
	Machine elfobj.Header
	Sysroot string
	// ScriptEntry is the entry symbol that a script sets.
	ScriptEntry string
	// Aliases are those of --defsym and of scripts, in order.
	Aliases []linkset.Alias

	// Supplied are the libraries that the linker would not find, and fatlink did.
	Supplied []Supplied
	// Faults are inputs that are missing or damaged.
	Faults []error
	// Doubts are constructs whose effect on the inputs fatlink cannot vouch for.
	Doubts []string
	// Piped says that the linker will read a script from a pipe, which fatlink has not seen.
	Piped bool
	// MarkedScripts are the scripts that start with a byte order mark.
	MarkedScripts []string

	resolver *resolver
}

// mode is the state that options set for the inputs after them.
type mode struct {
	static, whole, asNeeded, raw bool
}

type resolver struct {
	ctx  context.Context //nolint:containedctx // a resolver lives for one call
	ld   *linker.Linker
	line *ldline.Line
	*Result
	files *files
	dirs  []string // every -L, then each SEARCH_DIR as it is met
	// replacedScript says that a -T script has taken the default directories away.
	replacedScript bool

	mode
	saved      []mode
	item       int
	groupDepth int
	groups     int
	lazy       []*linkset.Object // since --start-lib
	inLib      bool
	searched   map[string]bool
	dependent  map[string]bool // the libraries that objects have asked for
	scripts    scriptStack
	remaps     []remap
	fatal      error
}

// Inputs resolves a line. It fails only where the linker might never finish.
func Inputs(ctx context.Context, ld *linker.Linker, line *ldline.Line, store facts.Store) (*Result, error) {
	r := &resolver{
		ctx: ctx, ld: ld, line: line, Result: &Result{},
		files: newFiles(ld.Rules.ReadsMembers, store), searched: map[string]bool{}, dependent: map[string]bool{},
	}
	r.resolver = r
	if line.IsQuery() { // the linker will open nothing
		return r.Result, nil
	}
	if err := r.files.openAll(ctx, line.Values(ldline.File)); err != nil {
		return nil, err
	}
	r.Machine = r.findMachine()
	r.Sysroot = line.Value("sysroot")
	for _, item := range line.Items {
		switch item.Name {
		case "library-path":
			r.dirs = append(r.dirs, r.expandSysroot(item.Value))
		case "script":
			r.previewMainScript(item.Value)
		}
	}
	if line.Has("default-script") && !line.Has("script") {
		r.previewMainScript(line.Value("default-script"))
	}
	r.static = r.startsStatic()
	for _, item := range line.Items {
		if ld.Flavor == linker.LLD { // where the option holds for the files before it too
			r.addRemaps(item)
		}
	}
	for i, item := range line.Items {
		r.item = i
		if r.apply(item); r.fatal != nil {
			return nil, r.fatal
		}
	}
	r.endLib()
	var plain []*linkset.Object
	for _, input := range r.Inputs {
		if input.Object != nil {
			plain = append(plain, input.Object)
		}
	}
	r.AddDependentLibraries(plain)
	for _, input := range r.Inputs { // a link may have nothing but archives, and no -m
		if archive := input.Archive; r.Machine.Machine == elf.EM_NONE && archive != nil && archive.File != nil && !archive.File.Empty() {
			r.Machine = machineOfFirstMember(archive)
		}
	}
	slices.SortStableFunc(r.Inputs, func(a, b linkset.Input) int { return r.phase(a) - r.phase(b) })
	return r.Result, ctx.Err()
}

// phase says when the linker acts on an input: before the files, in its place
// among them, or after them all. Only GNU ld leaves --defsym where it stands.
func (r *resolver) phase(input linkset.Input) int {
	switch {
	case input.Names == nil || r.ld.Flavor == linker.GNU:
		return 0
	case r.ld.Flavor == linker.LLD:
		return 1
	case input.Names.Source == "--defsym":
		return -1
	}
	return 0
}

func (r *resolver) startsStatic() bool {
	rules := r.ld.Rules
	if last := r.line.Last("static", "Bstatic", "Bdynamic"); rules.LastModeIsGlobal && last != nil {
		return last.Name != "Bdynamic"
	}
	return rules.StaticIsGlobal && r.line.Has("static")
}

func (r *resolver) apply(item ldline.Item) {
	if r.applyMode(item) {
		return
	}
	switch item.Name {
	case ldline.File:
		r.addArgument(item.Value)
	case "library":
		r.addLibrary(item.Value, true)
	case "script":
		r.addScript(r.findScript(item.Value))
	case "default-script":
		if !r.line.Has("script") {
			r.addScript(r.findScript(item.Value))
		}
	case "defsym":
		assignment := ldscript.ParseAssignment(item.Value)
		r.add(linkset.Input{Names: &linkset.Names{Source: "--defsym", Needs: assignment.Needs, Defines: assignment.Defines}})
		r.Aliases = append(r.Aliases, linkset.Alias{Text: item.Value, Symbol: assignment.Defines[0], Needs: assignment.Needs})
	case "just-symbols":
		r.addJustSymbols(item)
	case "start-group":
		r.openGroup()
	case "end-group":
		r.groupDepth = max(r.groupDepth-1, 0)
	case "start-lib":
		r.inLib = true
	case "end-lib":
		r.endLib()
	case "remap-inputs", "remap-inputs-file":
		r.addRemaps(item)
	case "chroot", "C", "directory", "c", "mri-script", "Y":
		r.Doubts = append(r.Doubts, "the option "+item.Args[0])
	}
}

func (r *resolver) applyMode(item ldline.Item) bool {
	switch item.Name {
	case "static", "Bstatic", "Bdynamic":
		r.static = item.Name != "Bdynamic"
	case "a": // GNU ld's, from HP-UX
		r.static = item.Value == "archive"
	case "whole-archive", "no-whole-archive":
		r.whole = item.Name == "whole-archive"
	case "as-needed", "no-as-needed":
		r.asNeeded = item.Name == "as-needed"
	case "format":
		r.raw = item.Value == "binary"
	case "push-state":
		r.saved = append(r.saved, r.mode)
	case "pop-state":
		if last := len(r.saved) - 1; last >= 0 {
			r.mode, r.saved = r.saved[last], r.saved[:last]
		}
	default:
		return false
	}
	return true
}

func (r *resolver) openGroup() {
	if r.groupDepth++; r.groupDepth == 1 {
		r.groups++
	}
}

func (r *resolver) endLib() {
	if len(r.lazy) > 0 {
		// Only gold lets --whole-archive reach between --start-lib and --end-lib.
		whole := r.whole
		r.whole = whole && r.ld.Flavor == linker.Gold
		r.add(linkset.Input{Archive: linkset.LazyObjects(r.lazy)})
		r.whole = whole
	}
	r.inLib, r.lazy = false, nil
}

func (r *resolver) add(input linkset.Input) {
	input.Whole = r.whole && input.Archive != nil
	input.AsNeeded = r.asNeeded && input.Shared != nil
	input.Item = r.item
	if r.groupDepth > 0 {
		input.Group = r.groups
	}
	r.Inputs = append(r.Inputs, input)
}

func (r *resolver) addArgument(path string) {
	if r.raw {
		return
	}
	if r.ld.Flavor == linker.GNU {
		path = r.expandSysroot(path)
	}
	r.addFile(r.files.open(path), true)
}

func (r *resolver) addFile(f *file, direct bool) {
	if f = r.remap(f); f == nil {
		return
	}
	switch {
	case f.err != nil:
		r.Faults = append(r.Faults, f.err)
	case f.object != nil && r.inLib:
		r.lazy = append(r.lazy, f.object)
	case f.isScript():
		r.addScript(f)
	default:
		r.add(linkset.Input{Object: f.object, Archive: f.archive, Shared: f.shared, Direct: direct})
	}
}

// addJustSymbols takes a file's definitions without its contents.
func (r *resolver) addJustSymbols(item ldline.Item) {
	info, err := os.Stat(item.Value)
	if err != nil || info.IsDir() {
		return
	}
	symbols, err := symtab.Read(r.files.open(item.Value).data)
	if err != nil {
		r.Faults = append(r.Faults, err)
	}
	names := &linkset.Names{Source: item.Value}
	for _, s := range symbols {
		if s.State != symtab.Undefined {
			names.Defines = append(names.Defines, s.Name)
		}
	}
	r.add(linkset.Input{Names: names})
}

// findMachine goes by the first object on the line, which the linker requires
// to agree with -m, or else by -m.
func (r *resolver) findMachine() elfobj.Header {
	for _, item := range r.line.Items {
		if item.Name == ldline.File {
			if f := r.files.open(item.Value); f.object != nil && f.object.ELF != nil {
				return f.object.ELF.Header
			}
		}
	}
	return machineNamed(r.line.Value("m"))
}

// AddDependentLibraries follows the objects' "#pragma comment(lib)", which only lld
// reads. It reports whether that added any input.
func (res *Result) AddDependentLibraries(objects []*linkset.Object) bool {
	r, before := res.resolver, len(res.Inputs)
	if r.ld.Flavor != linker.LLD || r.line.Has("relocatable", "no-dependent-libraries") {
		return false
	}
	for _, object := range objects {
		for _, name := range object.Libraries() {
			if r.dependent[name] {
				continue
			}
			r.dependent[name] = true
			if f := cmp.Or(r.search(name), r.search(":"+name), r.files.existing(name)); f != nil {
				r.addFile(f, false)
			}
		}
	}
	return len(res.Inputs) > before
}

// Archive returns the static library at path, which the linker has used. One
// that the line did not lead to is added to the inputs. It is nil if path is none.
func (res *Result) Archive(path string) *linkset.Archive {
	f := res.resolver.files.existing(path)
	if f == nil || f.archive == nil {
		return nil
	}
	if !slices.ContainsFunc(res.Inputs, func(input linkset.Input) bool { return input.Archive == f.archive }) {
		res.Inputs = append(res.Inputs, linkset.Input{Archive: f.archive, Item: -1})
	}
	return f.archive
}

// Unchanged fails if any input is no longer the file that was read. The output may
// have replaced one, as in "ld -r all.o more.o -o all.o".
func (res *Result) Unchanged() error { return res.resolver.files.unchanged(res.resolver.line.Output()) }

// SystemDirs are where the target's distribution keeps its libraries.
func (res *Result) SystemDirs() []string { return res.resolver.systemDirs() }

// Close gives up the inputs' descriptors.
func (res *Result) Close() { res.resolver.files.close() }
