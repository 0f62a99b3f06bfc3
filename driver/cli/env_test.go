//go:build linux

package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func load(t *testing.T, settings map[string]string) *Env {
	t.Helper()
	env := &Env{Getenv: func(name string) string { return settings[name] }}
	if err := env.Load(); err != nil {
		t.Fatal(err)
	}
	return env
}

func TestCacheFolders(t *testing.T) {
	home := t.TempDir()
	for _, test := range []struct {
		settings     map[string]string
		cache, facts string
	}{
		{map[string]string{"HOME": home, "XDG_CACHE_HOME": "relative"}, home + "/.cache/fatlink", home + "/.cache/fatlink/facts"},
		{map[string]string{"XDG_CACHE_HOME": "/x", "FATLINK_CACHE": "off"}, "", "/x/fatlink/facts"},
		{map[string]string{"HOME": home, "FATLINK_CACHE": "/c"}, "/c", "/c/facts"},
		{map[string]string{"HOME": home + "/missing"}, "", ""},
	} {
		if env := load(t, test.settings); env.CacheDir != test.cache || env.Facts.Dir != test.facts {
			t.Errorf("%v: cache %q, facts %q", test.settings, env.CacheDir, env.Facts.Dir)
		}
	}
}

func TestTempDir(t *testing.T) {
	build, shared := t.TempDir(), t.TempDir()
	t.Chdir(t.TempDir())
	cwd, _ := os.Getwd()
	for _, test := range []struct {
		settings  map[string]string
		saveTemps bool
		parent    string
	}{
		{nil, false, filepath.Clean(os.TempDir())},
		{nil, true, cwd},
		{map[string]string{"FATLINK_DISPATCH": "srun"}, false, build},
		{map[string]string{"FATLINK_DISPATCH": "srun", "FATLINK_TMPDIR": shared}, false, shared},
	} {
		dir := load(t, test.settings).TempDir(build+"/app", test.saveTemps)
		path, err := dir.Path()
		dir.Remove()
		if _, gone := os.Stat(path); err != nil || filepath.Dir(path) != test.parent || (gone == nil) != test.saveTemps {
			t.Errorf("%+v: got %s, %v; after Remove, %v", test, path, err, gone)
		}
	}
}

func TestDispatchIsSplitIntoWords(t *testing.T) {
	env := load(t, map[string]string{"FATLINK_DISPATCH": `srun -n1 -J "device link"`})
	if want := []string{"srun", "-n1", "-J", "device link"}; !slices.Equal(env.Dispatch, want) {
		t.Errorf("got %q", env.Dispatch)
	}
}
