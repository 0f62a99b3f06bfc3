package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport says which layers each layer may use, beside itself.
var mayImport = map[string][]string{
	"main":       {"driver"},
	"driver":     {"hostlink", "devicelink", "linkset", "bundler", "plans", "internal"},
	"hostlink":   {"linkset", "bundler", "plans", "internal"},
	"devicelink": {"linkset", "bundler", "plans", "internal"},
	"linkset":    {"bundler", "internal"},
	"bundler":    {"internal"},
	"plans":      {"internal"},
	"internal":   {},
}

// testSupport is the layer that may use every other, and that none may use.
const testSupport = "test support"

// layerOf takes a package's folder, relative to the module.
func layerOf(dir string) string {
	top, _, _ := strings.Cut(dir, "/")
	switch {
	case dir == ".":
		return "main"
	case top == "bench", dir == "internal/testenv", strings.HasSuffix(dir, "test"):
		return testSupport
	case strings.HasPrefix(dir+"/", "internal/linkset/"):
		return "linkset"
	}
	return top
}

// TestImportDirections reads the sources itself, so that it also sees the files for other systems.
func TestImportDirections(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go"):
			checked++
			checkImports(t, filepath.ToSlash(file))
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}

func checkImports(t *testing.T, file string) {
	from := layerOf(path.Dir(file))
	if from == testSupport {
		return
	}
	allowed, known := mayImport[from]
	if !known {
		t.Errorf("%s is in no known layer", file)
		return
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range parsed.Imports {
		dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "fatlink/")
		if to := layerOf(dir); ours && to != from && !slices.Contains(allowed, to) {
			t.Errorf("%s imports %s, but %s may not use %s", file, dir, from, to)
		}
	}
}
