package bundler

// A binary bundle is the magic, a count, a table and the payloads:
//
//	"__CLANG_OFFLOAD_BUNDLE__"  u64 count
//	count times:  u64 offset from the magic  u64 size  u64 length of the ID  the ID
//
// It records no total size: it ends with the payload that ends last.

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"fatlink/internal/span"
)

// Magic opens a binary bundle, and the name of each bundle section of a fat object.
const Magic = "__CLANG_OFFLOAD_BUNDLE__"

const (
	bundleHeaderSize = len(Magic) + 8
	rowHeaderSize    = 24
)

// Entry is one payload of a bundle or fat object.
type Entry struct {
	ID   string // as stored; ParseID interprets it
	Data Data
}

// Row is the place of an entry in its bundle, after any decompression.
type Row struct {
	ID           string
	Offset, Size int64
}

// Bundle is a binary or compressed bundle of which no payload has been read.
type Bundle struct {
	Data       Data              // the bytes that it takes in its file
	Compressed *CompressedHeader // nil for a plain bundle

	rows []Row // of a plain bundle
}

// HasBundleMagic reports whether head is the start of a binary or compressed bundle.
func HasBundleMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(Magic)) || bytes.HasPrefix(head, []byte(CompressedMagic))
}

// ReadBundles finds the binary and compressed bundles that lie end to end in
// data, as in a .hip_fatbin section, by their headers alone.
func ReadBundles(data Data) ([]Bundle, error) {
	return endToEnd(data, func(rest Data) (Bundle, int64, error) {
		bundle, err := ReadBundle(rest)
		return bundle, bundle.Data.Size(), err
	})
}

// ReadBundle reads the header of the bundle with which data starts.
func ReadBundle(data Data) (Bundle, error) {
	head, err := data.Head(len(Magic))
	switch {
	case err != nil:
		return Bundle{}, err
	case !HasBundleMagic(head):
		return Bundle{}, data.Damaged(0, "no bundle starts here")
	case string(head) != Magic:
		return readCompressed(data)
	}
	rows, end, err := readRows(data, bufio.NewReaderSize(data.Reader(), 1024), data.Size())
	if err != nil {
		return Bundle{}, err
	}
	data, err = data.Slice("the bundle", 0, uint64(end))
	return Bundle{Data: data, rows: rows}, err
}

// readRows reads a binary bundle's table from r, which has size bytes to give,
// and finds the bundle's end. Faults are reported as those of data.
func readRows(data Data, r io.Reader, size int64) (rows []Row, end int64, err error) {
	var at int64
	buffer := make([]byte, 0, 128)
	next := func(n int) ([]byte, error) {
		buffer = append(buffer[:0], make([]byte, n)...)
		got, err := io.ReadFull(r, buffer)
		at += int64(got)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = data.Damaged(at, "the bundle's table is cut short")
		}
		return buffer, err
	}
	header, err := next(bundleHeaderSize)
	if err != nil {
		return nil, 0, err
	}
	count := binary.LittleEndian.Uint64(header[len(Magic):])
	if count > MaxEntries {
		return nil, 0, data.Damaged(int64(len(Magic)), "the bundle claims %d entries; the limit is %d", count, MaxEntries)
	}
	for range count {
		rowAt := at
		fields, err := next(rowHeaderSize)
		if err != nil {
			return nil, 0, err
		}
		offset, length := binary.LittleEndian.Uint64(fields), binary.LittleEndian.Uint64(fields[8:])
		idLength := binary.LittleEndian.Uint64(fields[16:])
		if idLength > MaxIDLength || at > MaxTables {
			return nil, 0, data.Damaged(rowAt, "an ID of %d bytes passes the limit of %d, or %d for the table", idLength, MaxIDLength, MaxTables)
		}
		id, err := next(int(idLength))
		if err != nil {
			return nil, 0, err
		}
		if length == 0 { // LLVM 14 does not pad a file up to an empty last entry
			offset = min(offset, uint64(size))
		}
		if offset > uint64(size) || length > uint64(size)-offset {
			return nil, 0, data.Damaged(rowAt, "entry %q (%d bytes at %d) runs past the end of %d bytes", id, length, offset, size)
		}
		rows = append(rows, Row{ID: string(id), Offset: int64(offset), Size: int64(length)})
		end = max(end, int64(offset+length))
	}
	for _, row := range rows {
		if row.Size > 0 && row.Offset < at {
			return nil, 0, data.Damaged(row.Offset, "entry %q lies inside the bundle's table", row.ID)
		}
	}
	return rows, max(end, at), nil
}

// Rows lists the entries in file order. Of a compressed binary bundle only the
// start is decompressed.
func (b Bundle) Rows() ([]Row, error) {
	if b.Compressed == nil {
		return b.rows, nil
	}
	return b.compressedRows()
}

// Entries returns the entries in file order. Those of a plain bundle stay
// unread; a compressed one is expanded in memory, and its hash is checked.
func (b Bundle) Entries() ([]Entry, error) {
	if b.Compressed == nil {
		return entriesAt(b.Data, b.rows)
	}
	plain, err := b.Decompress()
	if err != nil {
		return nil, err
	}
	return plainEntries(plain)
}

func entriesAt(data Data, rows []Row) ([]Entry, error) {
	entries := make([]Entry, len(rows))
	for i, row := range rows {
		payload, err := data.Slice(row.ID, uint64(row.Offset), uint64(row.Size))
		if err != nil {
			return nil, err
		}
		entries[i] = Entry{ID: row.ID, Data: payload}
	}
	return entries, nil
}

// WriteOptions say how a binary bundle is stored.
type WriteOptions struct {
	Align       int64        // of each payload's offset; HIP fat binaries use 4096
	Compression *Compression // nil for none
}

// WriteBundle streams a binary bundle of the entries, with their IDs as given.
func WriteBundle(w io.Writer, entries []Entry, options WriteOptions) error {
	return write(w, layOutBundle(entries, max(options.Align, 1)), options.Compression)
}

func layOutBundle(entries []Entry, align int64) span.List {
	end := int64(bundleHeaderSize)
	for _, entry := range entries {
		end += int64(rowHeaderSize + len(entry.ID))
	}
	table := binary.LittleEndian.AppendUint64(append(make([]byte, 0, end), Magic...), uint64(len(entries)))
	parts := make(span.List, 1, 1+len(entries))
	for _, entry := range entries {
		offset := alignUp(end, align)
		for _, field := range [...]int64{offset, entry.Data.Size(), int64(len(entry.ID))} {
			table = binary.LittleEndian.AppendUint64(table, uint64(field))
		}
		table = append(table, entry.ID...)
		parts = append(append(parts, span.Zeros(offset-end)...), entry.Data)
		end = offset + entry.Data.Size()
	}
	parts[0] = FromBytes("", table)
	return parts
}
