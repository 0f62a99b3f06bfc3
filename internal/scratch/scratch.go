// Package scratch writes the temporary files that a link hands to its tools.
// Nobody reads them before they are whole, so they are written in place.
package scratch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"fatlink/internal/diag"
)

// Write makes the file at path from what fill writes.
func Write(path string, fill func(io.Writer) error) error {
	file, err := os.Create(path)
	if err == nil {
		err = cmp.Or(fill(file), file.Close())
	}
	if _, explained := errors.AsType[*diag.Error](err); err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	return diag.File(path, "write", err).WithFix("make room in the temporary folder, or choose another with FATLINK_TMPDIR")
}

// Copy makes the file at path from data.
func Copy(path string, data io.WriterTo) error {
	return Write(path, func(w io.Writer) error {
		_, err := data.WriteTo(w)
		return err
	})
}
