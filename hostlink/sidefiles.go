package hostlink

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/hostlink/linker"
	"fatlink/hostlink/members"
	"fatlink/internal/outfile"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

// sideFile is a map, dependency file or report that the linker is made to write
// to a temporary file. fatlink reads it there, and passes it on to wherever the
// user wanted it, without the names of temporary files. In every linker the last
// such option wins, so the user's own stays on the line.
type sideFile struct {
	option      string
	temp        string
	destination string // "" if the user did not ask for it, and "-" for standard output
}

func (f sideFile) clear() { _ = os.Remove(f.temp) } // an earlier attempt may have left it

// checkWhole notices a full disk, at which GNU ld drops the rest of a map without
// a word. Such a file ends with a block, and no more can be added to it.
func (f sideFile) checkWhole() error {
	const block = 512
	if info, err := os.Stat(f.temp); err != nil || info.Size()%block != 0 {
		return nil //nolint:nilerr // the linker stopped before writing it
	}
	return scratch.Copy(f.temp+".more", bytes.NewReader(make([]byte, 16*block)))
}

func (inv *Invocation) sideFiles() ([]sideFile, error) {
	l := inv.link
	if l.Linker.Flavor == linker.Unknown && !l.Line.Has("dependency-file") {
		return nil, nil
	}
	var files []sideFile
	for _, option := range []string{"Map", "why-extract", "dependency-file"} {
		file := sideFile{option: option, destination: l.destinationOf(option)}
		if inv.reports && option == members.ReportOption(l.Linker) || file.destination != "" && len(inv.original) > 0 {
			var err error
			if file.temp, err = l.tempFile("host.%s", strings.ToLower(option)); err != nil {
				return nil, err
			}
			file.temp = l.Dir.WithoutPercent(file.temp)
			files = append(files, file)
		}
	}
	return files, nil
}

func (l *Link) destinationOf(option string) string {
	path, gnu := l.Line.Value(option), l.Linker.Flavor == linker.GNU
	if option != "Map" {
		return path
	}
	if last := l.Line.Last("Map", "print-map"); last != nil && last.Name == "print-map" && (gnu || path == "") || path == "/dev/stdout" {
		return outfile.Stdout
	}
	if !gnu {
		return path
	}
	if before, after, found := strings.Cut(path, "%"); found {
		if after == "" {
			after = ".map"
		}
		return before + l.Line.Output() + after
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path + "/" + filepath.Base(l.Line.Output()) + ".map"
	}
	return path
}

// report is the linker's list of the members that it took, if it got that far.
func (a attempt) report() (string, bool) {
	for _, file := range a.sideFiles {
		if a.inv.reports && file.option == members.ReportOption(a.inv.link.Linker) {
			text, err := os.ReadFile(file.temp)
			return a.inv.renamer().Replace(string(text)), err == nil && len(text) > 0
		}
	}
	return "", false
}

// publish makes this attempt the one that the user sees.
func (a attempt) publish(ctx context.Context, job *plans.Job) error {
	for _, note := range a.inv.notes {
		job.Notef("%s", note)
	}
	job.Show(a.output)
	for _, file := range a.sideFiles {
		if file.destination == "" {
			job.Notef("added --%s, to check which members the linker takes", file.option)
		} else {
			job.Notef("redirected --%s, to pass it on without temporary names", file.option)
		}
		if err := a.deliver(ctx, job, file); err != nil {
			return err
		}
	}
	return nil
}

func (a attempt) deliver(ctx context.Context, job *plans.Job, file sideFile) error {
	// The cross-reference table goes to standard output only if there is no map.
	strayTable := file.destination == "" && file.option == "Map" && a.inv.link.Line.Has("cref")
	if file.destination == "" && !strayTable {
		return nil
	}
	raw, err := os.ReadFile(file.temp)
	if err != nil {
		return nil //nolint:nilerr // the linker stopped before writing it
	}
	text := string(raw)
	if file.option == "dependency-file" {
		text = a.inv.cleanDependencies(text)
	}
	text = a.inv.renamer().Replace(text)
	switch {
	case strayTable:
		if at := strings.LastIndex(text, "\nCross Reference Table"); at >= 0 {
			job.Show(plans.Output{Stdout: []byte(text[at:])})
		}
		return nil
	case file.destination == outfile.Stdout:
		job.Show(plans.Output{Stdout: []byte(text)})
		return nil
	}
	return outfile.Write(ctx, file.destination, outfile.Options{}, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func (inv *Invocation) renamer() *strings.Replacer {
	var pairs []string
	// Backwards, so that a path is tried before any that is a prefix of it.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(inv.original))) {
		pairs = append(pairs, path, inv.original[path])
	}
	return strings.NewReplacer(pairs...)
}

// cleanDependencies removes the added files from a make rule. A build tool that
// finds a deleted file there holds the output out of date for ever.
func (inv *Invocation) cleanDependencies(rule string) string {
	escape := func(path string) string { return path }
	if inv.link.Linker.Flavor == linker.LLD { // the others write paths as they are
		escape = strings.NewReplacer(" ", `\ `, "#", `\#`, "$", "$$").Replace
	}
	var pairs []string
	for _, path := range inv.added {
		path = escape(path)
		pairs = append(pairs, "\n"+path+":\n", "", " \\\n  "+path, "", " \\\n "+path, "", " "+path, "")
	}
	for path, original := range inv.original {
		pairs = append(pairs, escape(path), escape(original))
	}
	return strings.NewReplacer(pairs...).Replace(rule)
}
