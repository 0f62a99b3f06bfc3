package span

import (
	"bufio"
	"io"
)

// List is a sequence of bytes made of spans, such as a file yet to be written.
type List []Span

// Of is the list of one piece of memory, which must not change afterwards.
func Of(data []byte) List { return List{FromBytes("", data)} }

// Size is the total length in bytes.
func (l List) Size() int64 {
	var size int64
	for _, s := range l {
		size += s.size
	}
	return size
}

// WriteTo copies the spans to w: small ones through a buffer, and large ones
// directly, so that the kernel can do it.
func (l List) WriteTo(w io.Writer) (int64, error) {
	buffer := bufio.NewWriterSize(w, int(min(l.Size(), 4*smallSpan)))
	var written int64
	for _, s := range l {
		s, err := s.Buffered()
		if err != nil {
			return written, err
		}
		var to io.Writer = buffer
		if s.size > smallSpan {
			if err := buffer.Flush(); err != nil {
				return written, err
			}
			to = w
		}
		n, err := s.WriteTo(to)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, buffer.Flush()
}

// Zeros is a run of zeros, which takes one small buffer however long it is.
func Zeros(count int64) List {
	var list List
	zeros := make([]byte, min(count, 64<<10))
	for ; count > 0; count -= int64(len(zeros)) {
		list = append(list, FromBytes("", zeros[:min(count, int64(len(zeros)))]))
	}
	return list
}
