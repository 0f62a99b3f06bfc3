package span

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"fatlink/internal/diag"
)

// file is the source of spans. It outlives its descriptor, because a link may
// have more inputs than a process may hold open.
type file struct {
	path string
	info fs.FileInfo

	mu   sync.RWMutex
	open *os.File // nil once closed
}

// Open returns the whole of a file. A pipe or device, which has no size to go
// by, is read into memory.
func Open(path string) (Span, error) {
	open, err := openFile(path)
	if err != nil {
		return Span{}, diag.File(path, "open", err)
	}
	info, err := open.Stat()
	if err == nil && info.Mode().IsRegular() {
		return Span{name: path, file: &file{path: path, info: info, open: open}, size: info.Size()}, nil
	}
	defer open.Close()
	if err == nil && info.Mode()&fs.ModeDevice != 0 {
		return readDevice(open)
	}
	data, err := io.ReadAll(open)
	if err != nil {
		return Span{}, diag.File(path, "read", err)
	}
	return FromBytes(path, data), nil
}

// maxDevice is more than anyone types at a terminal. /dev/zero never ends.
const maxDevice = 1 << 20

func readDevice(device *os.File) (Span, error) {
	data, err := io.ReadAll(io.LimitReader(device, maxDevice+1))
	if err != nil {
		return Span{}, diag.File(device.Name(), "read", err)
	}
	if len(data) > maxDevice {
		return Span{}, diag.Errorf(device.Name(), "is a device, and passes the limit of %d MiB for one", maxDevice>>20).WithFix("name a file")
	}
	return FromBytes(device.Name(), data), nil
}

// IsPipe reports whether path is a pipe, which can be read only once.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// Info describes the span's file as it was when opened; nil for memory.
func (s Span) Info() fs.FileInfo {
	if s.file == nil {
		return nil
	}
	return s.file.info
}

// Close gives up the descriptor of the span's file. Its spans stay readable,
// at the cost of opening the file for each read.
func (s Span) Close() {
	if s.file == nil {
		return
	}
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	if s.file.open != nil {
		_ = s.file.open.Close() // nothing was written, so nothing can be lost
		s.file.open = nil
	}
}

// Unchanged fails if the span's file is no longer what it was when opened.
func (s Span) Unchanged() error {
	if s.file == nil {
		return nil
	}
	if info, err := os.Stat(s.file.path); err != nil || !s.file.is(info) {
		return s.file.changed()
	}
	return nil
}

func (f *file) is(info fs.FileInfo) bool {
	return os.SameFile(f.info, info) && f.info.Size() == info.Size() && f.info.ModTime().Equal(info.ModTime())
}

func (f *file) changed() error {
	return diag.Errorf(f.path, "changed while it was being read").
		WithFix("run the command again once whatever writes this file has finished")
}

func (f *file) reopen() (*os.File, error) {
	open, err := openFile(f.path)
	if err != nil {
		return nil, diag.File(f.path, "open again", err)
	}
	if info, err := open.Stat(); err != nil || !f.is(info) {
		_ = open.Close()
		return nil, f.changed()
	}
	return open, nil
}

func (f *file) readFull(p []byte, offset int64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	open := f.open
	if open == nil {
		var err error
		if open, err = f.reopen(); err != nil {
			return err
		}
		defer open.Close()
	}
	switch _, err := open.ReadAt(p, offset); {
	case errors.Is(err, io.EOF):
		return f.changed()
	case err != nil:
		return diag.File(f.path, "read", err)
	}
	return nil
}

// copyTo opens the file anew: copy_file_range goes by the descriptor's own
// position, which concurrent copies cannot share.
func (f *file) copyTo(w io.Writer, offset, size int64) (int64, error) {
	open, err := f.reopen()
	if err != nil {
		return 0, err
	}
	defer open.Close()
	if _, err := open.Seek(offset, io.SeekStart); err != nil {
		return 0, diag.File(f.path, "read", err)
	}
	n, err := io.CopyN(w, open, size)
	if errors.Is(err, io.EOF) {
		return n, f.changed()
	}
	return n, err
}
