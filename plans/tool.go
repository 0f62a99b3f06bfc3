package plans

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/span"
)

// toolInputs returns the files that make up a tool and, if it is a script, those
// of all that it may run and the variables that it reads.
func toolInputs(store facts.Store, tool string, getenv func(string) string) (files, settings []string, err error) {
	if !strings.ContainsRune(tool, filepath.Separator) {
		if tool, err = exec.LookPath(tool); err != nil {
			return nil, nil, err
		}
	}
	for programs, i := []string{tool}, 0; i < len(programs); i++ {
		own, err := toolFiles(store, programs[i], getenv("LD_LIBRARY_PATH"))
		if err != nil {
			return nil, nil, err
		}
		if files = append(files, own...); len(own) > 1 {
			continue // a script loads no libraries
		}
		script, err := readScript(programs[i], getenv)
		if err != nil {
			return nil, nil, err
		} else if script == nil {
			continue
		}
		settings = append(settings, script.settings...)
		for _, path := range script.files {
			if !slices.Contains(programs, path) {
				programs = append(programs, path)
			}
		}
	}
	return files, settings, nil
}

// toolFiles returns a tool's real file and then the libraries that it loads. lld
// is a small program: the code generator is libLLVM, and is upgraded apart from it.
func toolFiles(store facts.Store, path, libraryPath string) ([]string, error) {
	// A folder's stamp changes when a library that could shadow another is put there.
	key := []string{path, facts.Stamp(path), libraryPath, facts.Stamp("/etc/ld.so.cache")}
	for _, dir := range filepath.SplitList(libraryPath) {
		key = append(key, facts.Stamp(dir))
	}
	files, err := store.Remember("tool-files", key, func() ([]byte, error) {
		program, err := filepath.Abs(path)
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		if err != nil {
			return nil, err
		}
		return []byte(strings.Join(withLibraries(program, filepath.SplitList(libraryPath)), "\x00")), nil
	})
	return strings.Split(string(files), "\x00"), err
}

// withLibraries follows DT_NEEDED as ld.so does: through DT_RPATH,
// LD_LIBRARY_PATH, DT_RUNPATH and the system's folders. Of several files that
// might be meant it lists all, since one too many can only cost a miss.
func withLibraries(program string, libraryPath []string) []string {
	files, dirs := []string{program}, slices.Concat(libraryPath, systemLibraryDirs("/etc/ld.so.conf", 0))
	dirs = append(dirs, "/lib64", "/usr/lib64", "/lib", "/usr/lib")
	known := map[string]bool{program: true}
	for i := 0; i < len(files); i++ {
		needed, ownDirs := dynamicNeeds(files[i])
		dirs = append(dirs, ownDirs...)
		for _, name := range needed {
			for _, dir := range dirs {
				path := name
				if !filepath.IsAbs(name) {
					path = filepath.Join(dir, name)
				}
				// The path keeps its last link, so that a stamp follows it wherever it then leads.
				if resolved, err := filepath.EvalSymlinks(path); err == nil && !known[resolved] {
					known[resolved] = true
					files = append(files, path)
				}
			}
		}
	}
	return files
}

// dynamicNeeds finds nothing in a script or a static program.
func dynamicNeeds(path string) (needed, dirs []string) {
	if _, err := statRegular(path); err != nil {
		return nil, nil
	}
	data, err := span.Open(path)
	if err != nil {
		return nil, nil
	}
	defer data.Close()
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, nil
	}
	entries, _ := file.Dynamic()
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	for _, entry := range entries {
		switch entry.Tag {
		case elf.DT_NEEDED:
			needed = append(needed, entry.Text)
		case elf.DT_RPATH, elf.DT_RUNPATH:
			dirs = append(dirs, filepath.SplitList(origin.Replace(entry.Text))...)
		}
	}
	return needed, dirs
}

// systemLibraryDirs reads ld.so.conf and the files that it includes.
func systemLibraryDirs(config string, depth int) (dirs []string) {
	const maxDepth = 4
	text, _ := os.ReadFile(config)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if filepath.IsAbs(line) {
			dirs = append(dirs, line)
		} else if pattern, ok := strings.CutPrefix(line, "include "); ok && depth < maxDepth {
			if pattern = strings.TrimSpace(pattern); !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(config), pattern)
			}
			included, _ := filepath.Glob(pattern)
			for _, file := range included {
				dirs = append(dirs, systemLibraryDirs(file, depth+1)...)
			}
		}
	}
	return dirs
}
