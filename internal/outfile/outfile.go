// Package outfile writes an output so that it appears whole or not at all.
//
// The bytes go to a temporary file beside the output, which is renamed over it
// at the end. The output may therefore be one of the inputs or a running
// program, and a failure leaves what was there before. Devices and pipes cannot
// be renamed over, so they are written directly.
package outfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"fatlink/internal/diag"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Options say how an output is made. The zero value suits a data file.
type Options struct {
	Mode   fs.FileMode // before the umask; 0 keeps that of the file replaced, or gives 0666
	Stdout io.Writer   // where the path "-" leads; nil makes it an ordinary name
	// InPlace says that the file replaced may be the only copy. The output gets its
	// exact mode and, if allowed, its owner, and is on the disk before it takes over.
	InPlace bool
}

// File is an output being written. Its writes fail once its context is done,
// which is how a signal stops a long copy.
type File struct {
	ctx       context.Context
	name      string // as the user gave it
	writer    io.Writer
	open      *os.File // nil for standard output, and once closed
	temporary string   // empty when writing directly, and once renamed
	final     string
	replaces  bool
	original  fs.FileInfo // set under Options.InPlace
}

// Write makes the file at path from what fill writes.
func Write(ctx context.Context, path string, options Options, fill func(io.Writer) error) error {
	f, err := Create(ctx, path, options)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := fill(f); err != nil {
		return err
	}
	return f.Commit()
}

// Create starts an output. The caller defers Discard, and calls Commit on success.
func Create(ctx context.Context, path string, options Options) (*File, error) {
	if path == Stdout && options.Stdout != nil {
		return &File{ctx: ctx, name: "standard output", writer: options.Stdout}, nil
	}
	f := &File{ctx: ctx, name: path}
	final, existing := resolve(path)
	var err error
	if existing != nil && !existing.Mode().IsRegular() {
		f.open, err = os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	} else {
		mode := options.Mode
		if mode == 0 && existing != nil {
			mode = existing.Mode().Perm()
		}
		dir, _ := filepath.Split(final)
		if f.replaces = existing != nil; options.InPlace {
			f.original = existing
		}
		f.final, f.temporary = final, dir+".fatlink-"+strconv.FormatUint(rand.Uint64(), 36)
		f.open, err = os.OpenFile(f.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(mode, 0o666))
	}
	if err != nil {
		return nil, diag.File(path, "create", err).WithFix("name a file in a folder that exists and can be written")
	}
	f.writer = f.open
	return f, nil
}

// resolve follows symbolic links, dangling ones too, so that the file is
// replaced and the link stays. It stops at a link that stands for a descriptor.
func resolve(path string) (final string, existing fs.FileInfo) {
	const maxLinks = 40
	for range maxLinks {
		var err error
		if existing, err = os.Lstat(path); err != nil {
			return path, nil
		}
		if existing.Mode()&fs.ModeSymlink == 0 || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/fd/") {
			break
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target
		}
		path = target
	}
	return path, existing
}

// Write implements io.Writer.
func (f *File) Write(p []byte) (int, error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	n, err := f.writer.Write(p)
	return n, f.explain(err)
}

// ReadFrom lets the kernel copy from file to file, in steps between which a
// signal is noticed.
func (f *File) ReadFrom(r io.Reader) (total int64, err error) {
	const step = 64 << 20
	rest, limited := r.(*io.LimitedReader)
	if !limited {
		return io.Copy(struct{ io.Writer }{f}, r)
	}
	if f.temporary != "" {
		reserve(f.open, rest.N)
	}
	for rest.N > 0 {
		if err := context.Cause(f.ctx); err != nil {
			return total, err
		}
		n, err := io.Copy(f.writer, io.LimitReader(rest.R, min(rest.N, step)))
		total, rest.N = total+n, rest.N-n
		if err != nil || n == 0 {
			return total, f.explain(err)
		}
	}
	return total, nil
}

// Close ends the writing and frees the descriptor, for callers that hold many
// outputs until all of them can be committed.
func (f *File) Close() error {
	open := f.open
	if open == nil {
		return nil
	}
	f.open = nil
	return f.explain(open.Close())
}

// Commit puts the output in place.
func (f *File) Commit() error {
	if err := cmp.Or(f.inherit(), f.Close(), context.Cause(f.ctx)); err != nil || f.temporary == "" {
		return err
	}
	if err := f.rename(); err != nil {
		return diag.File(f.name, "replace", errors.Unwrap(err))
	}
	f.temporary = ""
	return nil
}

func (f *File) inherit() error {
	if f.original == nil || f.open == nil {
		return nil
	}
	mode := f.original.Mode()
	if !copyOwner(f.open, f.original) {
		mode = mode.Perm() // set-user-ID would now stand for another user
	}
	_ = f.open.Chmod(mode) // some file systems have no modes
	return f.explain(f.open.Sync())
}

func (f *File) rename() error {
	if f.replaces && exchange(f.temporary, f.final) {
		_ = os.Remove(f.temporary) // the output is in place, whatever becomes of the old one
		return nil
	}
	return os.Rename(f.temporary, f.final)
}

// Discard removes an output that was not committed.
func (f *File) Discard() {
	// The failure that led here is the one to report.
	_ = f.Close()
	if f.temporary != "" {
		_ = os.Remove(f.temporary)
		f.temporary = ""
	}
}

func (f *File) explain(err error) error {
	if _, explained := errors.AsType[*diag.Error](err); explained || err == nil {
		return err
	}
	return diag.File(f.name, "write", err).WithFix("check the free space and the quota where it is written")
}
