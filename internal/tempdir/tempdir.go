// Package tempdir gives a run one private folder for its intermediate files.
// The folder is made on first use, so a run that needs none touches no disk.
package tempdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"fatlink/internal/diag"
)

// Dir is a folder that may not exist yet. It is safe for concurrent use.
type Dir struct {
	parent string
	kept   string

	mu      sync.Mutex
	path    string
	handle  *os.File // see WithoutPercent
	removed bool
}

// In returns a folder with a random name under parent, or under the system's
// temporary folder if parent is empty.
func In(parent string) *Dir { return &Dir{parent: parent} }

// Kept returns the folder at path, which Remove leaves in place.
func Kept(path string) *Dir { return &Dir{kept: path} }

// Path makes the folder if need be, and returns its absolute path.
func (d *Dir) Path() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.removed {
		return "", errors.New("the temporary folder was used after its removal")
	}
	var err error
	if d.path == "" {
		d.path, err = d.create()
	}
	return d.path, err
}

func (d *Dir) create() (string, error) {
	if d.kept != "" {
		if err := os.MkdirAll(d.kept, 0o777); err != nil {
			return "", diag.File(d.kept, "make the folder for saved temporaries", err)
		}
		return filepath.Abs(d.kept)
	}
	parent, err := filepath.Abs(cmp.Or(d.parent, os.TempDir()))
	if err != nil {
		return "", err
	}
	path, err := os.MkdirTemp(parent, "fatlink-")
	if err != nil {
		return "", diag.File(parent, "make a temporary folder", err).WithFix("set FATLINK_TMPDIR to a folder that you can write")
	}
	return path, nil
}

// File returns the path for a file of that name in the folder.
func (d *Dir) File(name string) (string, error) {
	path, err := d.Path()
	if err != nil {
		return "", err
	}
	return filepath.Join(path, name), nil
}

// Sub makes a folder of that name in the folder, and returns its path.
func (d *Dir) Sub(name string) (string, error) {
	path, err := d.File(name)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return "", diag.File(path, "make a temporary folder", err)
	}
	return path, nil
}

// WithoutPercent spells a path in the folder, for a tool on this machine, with no
// percent sign. GNU ld takes one in the name of a map for its output's name.
func (d *Dir) WithoutPercent(path string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !strings.Contains(d.path, "%") {
		return path
	}
	if d.handle == nil {
		var err error
		if d.handle, err = os.Open(d.path); err != nil {
			return path
		}
	}
	return fmt.Sprintf("/proc/%d/fd/%d%s", os.Getpid(), d.handle.Fd(), strings.TrimPrefix(path, d.path))
}

// Used reports whether there is anything for Remove to do.
func (d *Dir) Used() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.path != "" && d.kept == ""
}

// Remove deletes the folder with all that is in it, unless it is to be kept.
func (d *Dir) Remove() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.path != "" && d.kept == "" {
		_ = os.RemoveAll(d.path) // the run's own result matters more than this one
	}
	_ = d.handle.Close() // which may be nil
	d.path, d.removed = "", true
}
