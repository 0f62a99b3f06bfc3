package facts

import (
	"os"
	"path/filepath"
	"testing"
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
