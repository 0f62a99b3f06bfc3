package hostlink

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fatlink/hostlink/bounds"
	"fatlink/hostlink/ldline"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/ldscript"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
)

// linkScript is a script of the link, and the place where an edited copy goes.
type linkScript struct {
	bounds.Script
	item  int      // of the line, or -1 for a script that fatlink has added
	files []string // itself, and those that it includes
}

// scripts reads those that may describe sections: after -T, and among the inputs.
func (s *steps) scripts(inv *Invocation) ([]linkScript, error) {
	var found []linkScript
	for _, path := range inv.front {
		if isAddedScript(path) {
			found = append(found, linkScript{Script: bounds.Script{Name: path, Implicit: true}, item: -1})
		}
	}
	for i, item := range s.Line.Items {
		_, replaced := inv.items[i]
		implicit := item.Name == ldline.File && !replaced && describesSections(item.Value)
		if implicit || item.Name == "script" || item.Name == "default-script" && !s.Line.Has("script") {
			found = append(found, linkScript{Script: bounds.Script{Name: item.Value, Implicit: implicit}, item: i})
		}
	}
	dirs := s.Line.Values("library-path")
	for i := range found {
		script := &found[i]
		whole, err := bounds.ReadScript(script.Name, func(name string) (string, error) {
			path, text, err := readScript(name, dirs)
			script.files = append(script.files, path)
			commands, _ := ldscript.Parse(text) // a part of a statement has none
			for _, command := range commands {
				if command.Verb == ldscript.SearchDir {
					dirs = append(dirs, command.Name)
				}
			}
			return text, err
		})
		if err != nil {
			return nil, err
		}
		script.Name, script.Text = script.files[0], whole.Text
	}
	return found, nil
}

func isAddedScript(path string) bool { return filepath.Ext(path) == ".ld" }

// describesSections tells a script that lays out or measures sections from every other input.
func describesSections(path string) bool {
	if span.IsPipe(path) {
		return false
	}
	data, err := span.Open(path)
	if err != nil {
		return false
	}
	defer data.Close()
	if head, _ := data.Head(elfobj.HeaderSize); bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("!<")) {
		return false
	}
	text, _ := ldscript.Text(data) // what cannot be read describes nothing
	_, err = ldscript.Parse(text)
	return err == nil && regexp.MustCompile("SECTIONS|INCLUDE|SIZEOF").MatchString(text)
}

// readScript looks for the file of -T or INCLUDE, also in the library directories.
func readScript(name string, dirs []string) (path, text string, err error) {
	if path = name; span.IsPipe(path) {
		return "", "", pipeFault(path)
	}
	_, err = os.Stat(path)
	for _, dir := range dirs {
		if os.IsNotExist(err) {
			path = filepath.Join(dir, name)
			_, err = os.Stat(path)
		}
	}
	if err != nil {
		return "", "", diag.File(name, "read the linker script", err).WithFix("name it by its full path")
	}
	text, err = ldscript.ReadFile(path)
	return path, text, err
}

// replaceScript has the linker read other text for a script.
func (inv *Invocation) replaceScript(script linkScript, text string) error {
	const why = "it pads for capability bounds"
	if script.item < 0 {
		path, err := inv.copyPath(script.Name)
		if err != nil {
			return err
		}
		inv.front[slices.Index(inv.front, script.Name)] = path
		inv.hide(path, strings.Trim(inv.original[script.Name], "<>"))
		return scratch.Copy(path, strings.NewReader(text))
	}
	// An empty file stands for each included one, so that dependency files still name it.
	for _, included := range script.files[1:] {
		path, err := inv.copyPath(included)
		if err != nil {
			return err
		}
		inv.front, inv.original[path] = append(inv.front, path), included
		if err := scratch.Copy(path, strings.NewReader("/* included */\n")); err != nil {
			return err
		}
	}
	var option []string
	if !script.Implicit {
		option = []string{"--" + inv.link.Line.Items[script.item].Name}
	}
	return inv.replaceFile(script.item, script.Name, strings.NewReader(text), why, option...)
}
