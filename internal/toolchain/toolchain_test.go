//go:build linux

package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"fatlink/internal/facts"
	"fatlink/internal/testenv"
)

func TestOpen(t *testing.T) {
	for name, major := range map[string]int{"clang-14": 14, "clang++-22": 22} {
		clang, err := Open(t.Context(), testenv.Tool(t, name), facts.Store{})
		if err != nil || clang.Major != major {
			t.Fatalf("%s: got %+v, %v", name, clang, err)
		}
		if lld, err := clang.Program("ld.lld"); err != nil || filepath.Dir(lld) != filepath.Dir(clang.Path) {
			t.Errorf("%s: lld is %q, %v", name, lld, err)
		}
	}
	if _, err := Open(t.Context(), testenv.Tool(t, "gcc"), facts.Store{}); !errors.Is(err, ErrNotClang) {
		t.Errorf("gcc: got %v", err)
	}
}

func TestJobsKeepsAwkwardWords(t *testing.T) {
	clang, err := Open(t.Context(), testenv.Tool(t, "clang-14"), facts.Store{})
	if err != nil {
		t.Fatal(err)
	}
	const output = "a \"b\" \\ $c\né error: d"
	listing, err := clang.list(t.Context(), []string{os.DevNull, "-o", output})
	if jobs := listing.Jobs; err != nil || len(jobs) != 1 || !slices.Contains(jobs[0], output) {
		t.Errorf("got %q, %v", jobs, err)
	}
	if _, err := clang.list(t.Context(), []string{os.DevNull, "--absurd"}); err == nil || !strings.Contains(err.Error(), "--absurd") {
		t.Errorf("a refused option gave %v", err)
	}
}

func TestRememberedJobsNoticesChanges(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	log := filepath.Join(t.TempDir(), "log")
	counting := file("clang", "#!/bin/sh\necho >> "+log+"\nexec "+testenv.Tool(t, "clang-22")+" \"$@\"\n")
	linker, config := file("linker", ""), file("link.cfg", "-Wl,--first")
	clang := &Clang{Path: counting, Dir: dir, facts: facts.Store{Dir: t.TempDir()}}

	ask := func(step string, wantRuns int, wantWord string) {
		t.Helper()
		jobs, err := clang.RememberedJobs(t.Context(), []string{"--config=" + config, "--ld-path=" + linker, os.DevNull})
		if runs, _ := os.ReadFile(log); err != nil || len(runs) != wantRuns || !slices.Contains(jobs[0], wantWord) {
			t.Fatalf("%s: %d runs gave %q, %v", step, len(runs), jobs, err)
		}
	}
	ask("cold", 1, "--first")
	ask("warm", 1, "--first")
	file("link.cfg", "-Wl,--second")
	ask("new configuration", 2, "--second")
	file("linker", "another")
	ask("new linker", 3, "--second")
	t.Setenv("LIBRARY_PATH", dir)
	ask("new environment", 4, "-L"+dir)
}

func TestRowsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOf(rapid.StringMatching(`[a \n]{0,2}`)), 1, 4).Draw(t, "rows")
		if diff := cmp.Diff(rows, decodeRows(string(encodeRows(rows))), cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzParseListing(f *testing.F) {
	f.Add("Configuration file: a.cfg\n \"ld\" \"-o\" \"a\\\"b\"\nclang: error: no\n")
	f.Add(` "unfinished\`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, job := range ParseListing(text).Jobs {
			if len(job) == 0 {
				t.Error("a job with no tool")
			}
		}
	})
}
