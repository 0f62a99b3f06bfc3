package resolve

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/ldscript"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// Limits on scripts that name scripts.
const (
	MaxScriptNesting = 32
	MaxScripts       = 10_000 // read in one link, repeats included
)

type scriptStack struct {
	open  []*file
	read  int
	items int
}

func (s *scriptStack) push(f *file) error {
	if slices.ContainsFunc(s.open, func(outer *file) bool { return os.SameFile(outer.data.Info(), f.data.Info()) }) {
		return diag.Errorf(f.data.Name(), "the linker script includes itself").
			WithFix("name the library that it stands for by its full file name")
	}
	if s.read++; len(s.open) == MaxScriptNesting || s.read > MaxScripts {
		return diag.Errorf(f.data.Name(), "linker scripts pass the limit of %d levels or %d files", MaxScriptNesting, MaxScripts).
			WithFix("name the inputs in one script")
	}
	for _, command := range f.script().commands {
		s.items += 1 + len(command.Files)
	}
	if s.items > ldscript.MaxItems {
		return diag.Errorf(f.data.Name(), "linker scripts pass the limit of %d commands and file names", ldscript.MaxItems).
			WithFix("put the objects in archives")
	}
	s.open = append(s.open, f)
	return nil
}

// script is a file that is no object, archive or library.
type script struct {
	commands []ldscript.Command
	inserts  bool // it may add to the default script, and not replace it
	err      error
}

// script parses the file once, however often it is named.
func (f *file) script() *script {
	if f.parsed == nil {
		f.parsed = parseScript(f.data)
	}
	return f.parsed
}

func parseScript(data span.Span) *script {
	text, err := ldscript.Text(data)
	if err != nil {
		return &script{err: err}
	}
	commands, err := ldscript.Parse(text)
	return &script{commands: commands, inserts: strings.Contains(text, "INSERT"), err: err}
}

// findScript looks for the file of -T or INCLUDE, also in the -L directories.
func (r *resolver) findScript(path string) *file {
	if f := cmp.Or(r.files.existing(path), r.searchIn(r.dirs, []string{path})); f != nil && f.isScript() {
		return f
	}
	return nil
}

// previewMainScript follows GNU ld and gold, which read a -T script with the
// options: its directories count for every -l, at its place among the -L.
func (r *resolver) previewMainScript(path string) {
	f := r.findScript(path)
	if f == nil || r.ld.Rules.Extraction != linker.Sequential {
		return
	}
	if !f.script().inserts {
		r.replacedScript = true
	}
	for _, command := range f.script().commands { // a fault is reported when the script is obeyed
		if command.Verb == ldscript.SearchDir && !r.line.Has("nostdlib") {
			r.dirs = append(r.dirs, r.expandSysroot(command.Name))
		}
	}
}

func (r *resolver) addScript(f *file) {
	if f == nil || r.fatal != nil {
		return
	}
	if f.pipe {
		r.Piped = true
		return
	}
	if r.fatal = r.scripts.push(f); r.fatal != nil {
		return
	}
	defer func() { r.scripts.open = r.scripts.open[:len(r.scripts.open)-1] }()

	path := f.data.Name()
	if head, _ := f.data.Head(3); string(head) == "\ufeff" {
		r.MarkedScripts = append(r.MarkedScripts, path)
	}
	if err := f.script().err; err != nil {
		r.Doubts = append(r.Doubts, path+", which is no object, archive or script that fatlink can read ("+err.Error()+")")
	}
	for _, command := range f.script().commands {
		r.obey(command, path)
	}
}

func (r *resolver) obey(command ldscript.Command, script string) {
	switch command.Verb {
	case ldscript.Group:
		r.openGroup()
		r.addScriptFiles(command.Files, script)
		r.groupDepth--
	case ldscript.Input:
		r.addScriptFiles(command.Files, script)
	case ldscript.SearchDir:
		if r.ld.Flavor != linker.Gold && !r.line.Has("nostdlib") {
			r.dirs = append(r.dirs, r.expandSysroot(command.Name))
		}
	case ldscript.Include:
		r.addScript(r.findScript(command.Name))
	case ldscript.Entry:
		r.ScriptEntry = command.Name
	case ldscript.Symbols:
		r.add(linkset.Input{Names: &linkset.Names{Source: script, Needs: command.Needs, Defines: command.Defines}})
	case ldscript.Alias:
		r.Aliases = append(r.Aliases, linkset.Alias{
			Text: command.Name + "=" + command.Needs[0], Symbol: command.Name, Needs: command.Needs, Provided: command.Provided,
		})
	case ldscript.OutputFormat:
	}
}

func (r *resolver) addScriptFiles(entries []ldscript.File, script string) {
	outer := r.asNeeded
	for _, entry := range entries {
		r.asNeeded = outer || entry.AsNeeded
		if library, found := strings.CutPrefix(entry.Name, "-l"); found {
			r.addLibrary(library, false)
		} else if f := r.findScriptFile(entry.Name, script); f != nil {
			r.addFile(f, false)
		} else {
			r.Faults = append(r.Faults, diag.Errorf(script, "cannot find %s, which this linker script names", entry.Name).
				WithFix("add its directory with -L, or correct the script"))
		}
	}
	r.asNeeded = outer
}

func (r *resolver) findScriptFile(name, script string) *file {
	if expanded := r.expandSysroot(name); expanded != name {
		return r.files.existing(expanded)
	}
	if filepath.IsAbs(name) {
		if r.inSysroot(script) {
			name = r.sysroot() + name
		}
		return r.files.existing(name)
	}
	var nearby []string
	if dir, _ := filepath.Split(script); r.ld.Rules.ScriptLooksBesideItself {
		nearby = append(nearby, dir+name)
	}
	if r.ld.Rules.ScriptLooksInCwd {
		nearby = append(nearby, name)
	}
	for _, path := range nearby {
		if f := r.files.existing(path); f != nil {
			return f
		}
	}
	return r.search(":" + name)
}

func (r *resolver) inSysroot(path string) bool {
	root := r.sysroot()
	if root == "" {
		return false
	}
	root, path = canonical(root), canonical(path)
	return strings.HasPrefix(path, root+"/")
}

func canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
