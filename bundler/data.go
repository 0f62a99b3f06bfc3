package bundler

import (
	"bytes"
	"io"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Data is a named range of a file or of memory, which has not been read. Its
// methods Size, Bytes, Reader and WriteTo give the contents; WriteTo copies
// from file to file inside the kernel.
type Data = span.Span

// Error is the type of every fault in an input: its name, the cause and a remedy.
type Error = diag.Error

// Open returns the whole of a file. Close on the result frees the descriptor.
func Open(path string) (Data, error) { return span.Open(path) }

// FromBytes returns data in memory, under the name that messages will use.
func FromBytes(name string, data []byte) Data { return span.FromBytes(name, data) }

// Limits on what the readers accept, far above what compilers write.
const (
	MaxEntries  = 1 << 16  // in one bundle or OffloadBinary
	MaxPieces   = 100_000  // containers laid end to end, or members of one partial link
	MaxIDLength = 4 << 10  // of a bundle ID
	MaxTables   = 16 << 20 // bytes of one container's tables and strings
)

func overLimit(data Data, what string, limit uint64) error {
	return diag.Errorf(data.Name(), "%s passes the limit of %d", what, limit).
		WithFix("if the file is not damaged, divide its contents among several files")
}

// from returns what follows an offset that lies within data.
func from(data Data, offset int64) Data {
	rest, _ := data.Slice("", uint64(offset), uint64(data.Size()-offset))
	return rest
}

// skipZeros returns data without the padding at its start.
func skipZeros(data Data) (Data, error) {
	for step := 8; data.Size() > 0; step = min(step*32, 1<<20) {
		head, err := data.Head(step)
		if err != nil {
			return data, err
		}
		rest := bytes.TrimLeft(head, "\x00")
		data = from(data, int64(len(head)-len(rest)))
		if len(rest) > 0 {
			break
		}
	}
	return data, nil
}

// endToEnd reads the containers that a linker has joined, with or without zeros
// between them. read takes the one at the start of its data, and gives its size.
func endToEnd[T any](data Data, read func(Data) (T, int64, error)) ([]T, error) {
	var items []T
	for data.Size() > 0 {
		if len(items) == MaxPieces {
			return nil, overLimit(data, "the number of containers", MaxPieces)
		}
		item, size, err := read(data)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
		if data, err = skipZeros(from(data, size)); err != nil {
			return nil, err
		}
	}
	return slices.Clip(items), nil
}

// write streams a list, through the compressor if there is one.
func write(w io.Writer, list span.List, compression *Compression) (err error) {
	if compression != nil {
		if list, err = compression.compress(list); err != nil {
			return err
		}
	}
	_, err = list.WriteTo(w)
	return err
}

func alignUp(offset, align int64) int64 { return (offset + align - 1) / align * align }
