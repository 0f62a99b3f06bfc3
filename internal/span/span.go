// Package span names a range of bytes without reading it.
//
// A device image is a span of an object, which is a span of an archive, which
// is a span of a file. Readers narrow spans and read only their tables; payloads
// go from file to file inside the kernel. Nothing is memory-mapped, so a file
// that shrinks is an error and not a SIGBUS.
package span

import (
	"bytes"
	"io"

	"fatlink/internal/diag"
)

// Span is a named range of a file or of memory. It is a small value, safe for
// concurrent use. The zero Span is empty.
type Span struct {
	name   string
	file   *file  // nil for a span of memory
	memory []byte // the span's own bytes, when they are at hand
	offset int64  // in file, or in the buffer that FromBytes was given
	size   int64
}

// FromBytes makes a span of memory. The caller must not change data afterwards.
func FromBytes(name string, data []byte) Span {
	return Span{name: name, memory: data, size: int64(len(data))}
}

// Name is what messages call the span: a path or archive(member).
func (s Span) Name() string { return s.name }

// Named returns the same bytes under another name.
func (s Span) Named(name string) Span {
	s.name = name
	return s
}

// Size is the span's length in bytes.
func (s Span) Size() int64 { return s.size }

// Offset is where the span starts in its file.
func (s Span) Offset() int64 { return s.offset }

// Damaged reports a format fault at an offset within the span.
func (s Span) Damaged(offset int64, format string, args ...any) error {
	return diag.Damaged(s.name, s.offset+offset, format, args...)
}

// Slice narrows the span. The bounds are unsigned because they come straight
// from file headers; what names the part for the error when they do not fit.
func (s Span) Slice(what string, offset, size uint64) (Span, error) {
	if offset > uint64(s.size) || size > uint64(s.size)-offset {
		return Span{}, s.Damaged(int64(min(offset, uint64(s.size))),
			"%s (%d bytes at %d) runs past the end of %d bytes", what, size, offset, s.size)
	}
	if s.memory != nil {
		s.memory = s.memory[offset : offset+size : offset+size]
	}
	s.offset += int64(offset)
	s.size = int64(size)
	return s, nil
}

// Bytes returns the whole span. The caller must not change the result.
func (s Span) Bytes() ([]byte, error) {
	if s.memory != nil || s.size == 0 {
		return s.memory, nil
	}
	data := make([]byte, s.size)
	return data, s.file.readFull(data, s.offset)
}

// Read is Slice followed by Bytes.
func (s Span) Read(what string, offset, size uint64) ([]byte, error) {
	part, err := s.Slice(what, offset, size)
	if err != nil {
		return nil, err
	}
	return part.Bytes()
}

// Head returns the first n bytes, or all of a shorter span.
func (s Span) Head(n int) ([]byte, error) {
	return s.Read("header", 0, uint64(min(int64(n), s.size)))
}

// smallSpan is the size up to which one read costs less than a read per table.
const smallSpan = 32 << 10

// Buffered reads a small span into memory, and returns a large one as it is.
func (s Span) Buffered() (Span, error) {
	if s.size > smallSpan {
		return s, nil
	}
	var err error
	s.memory, err = s.Bytes()
	return s, err
}

// ReadAt implements io.ReaderAt.
func (s Span) ReadAt(p []byte, offset int64) (int, error) {
	if s.memory != nil || s.size == 0 {
		return bytes.NewReader(s.memory).ReadAt(p, offset)
	}
	if offset < 0 || offset >= s.size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), s.size-offset))
	if err := s.file.readFull(p[:n], s.offset+offset); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Reader reads the span from its start.
func (s Span) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.size) }

// WriteTo copies the span to w. Given an *os.File, the kernel does the copying.
func (s Span) WriteTo(w io.Writer) (int64, error) {
	if s.memory != nil || s.size == 0 {
		n, err := w.Write(s.memory)
		return int64(n), err
	}
	return s.file.copyTo(w, s.offset, s.size)
}
