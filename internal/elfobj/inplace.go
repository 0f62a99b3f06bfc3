package elfobj

import (
	"cmp"
	"os"

	"fatlink/internal/diag"
)

// SetDynamic replaces the dynamic entry at entry.Offset.
func (e *Editor) SetDynamic(entry DynamicEntry) {
	record := encoder{Header: e.file.Header}
	record.word(uint64(entry.Tag), entry.Value)
	e.Overwrite(entry.Offset, record.out)
}

// ApplyTo is ApplyInPlace for the file at path, from which the edited File was read.
func (e *Editor) ApplyTo(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		err = cmp.Or(e.ApplyInPlace(file), file.Close())
	}
	if err != nil {
		return diag.File(path, "write", err)
	}
	return nil
}
