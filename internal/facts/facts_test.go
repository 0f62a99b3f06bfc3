package facts

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestRemember(t *testing.T) {
	store, probes := Store{Dir: filepath.Join(t.TempDir(), "facts")}, 0
	ask := func(store Store, key string, wantProbes int) {
		t.Helper()
		fact, err := store.Remember("kind", []string{key}, func() ([]byte, error) { probes++; return []byte(key), nil })
		if string(fact) != key || err != nil || probes != wantProbes {
			t.Fatalf("got %q, %v after %d probes; want %q after %d", fact, err, probes, key, wantProbes)
		}
	}
	ask(store, "a", 1)
	ask(store, "a", 1)
	ask(store, "b", 2)

	if err := os.WriteFile(store.path("kind", []string{"a"}), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	ask(store, "a", 3)
	ask(store, "a", 3)
	ask(Store{}, "a", 4)
	ask(Store{Dir: filepath.Join(os.DevNull, "facts")}, "a", 5)
}

func TestAnotherUsersFactIsIgnored(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	store.Put("kind", nil, []byte("fact"))
	if err := os.Chown(store.path("kind", nil), 12345, 12345); err != nil {
		t.Skip("only root can give a file away")
	}
	if _, ok := store.Get("kind", nil); ok {
		t.Error("it was believed")
	}
}

func TestSweepKeepsTheNewestAndUsersFiles(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	paths := []string{filepath.Join(store.Dir, "notes.txt"), filepath.Join(store.Dir, "new-1")}
	for _, key := range []string{"a", "b", "c"} {
		paths = append(paths, store.path("kind", []string{key}))
	}
	for i, path := range paths {
		written := time.Now().Add(time.Duration(i-10) * time.Hour)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	store.sweep(2 * blockSize)
	for i, want := range []bool{true, false, false, true, true} {
		if _, err := os.Stat(paths[i]); (err == nil) != want {
			t.Errorf("%s: kept is %v, want %v", paths[i], err == nil, want)
		}
	}
}
