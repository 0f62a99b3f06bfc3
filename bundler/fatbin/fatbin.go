// Package fatbin reads CUDA's fat binaries, and writes subsets of them.
//
// NVIDIA publishes no description. This is the layout that CUDA 12's fatbinary
// writes, and it is little-endian:
//
//	header:  50 ED 55 BA  u16 version  u16 header size  u64 size of the entries
//	entry:   0 u16 type   4 u32 header size   8 u64 payload size, with padding
//	         16 u32 compressed size   28 u32 architecture   40 u64 flags
//	         56 u64 plain size; then the rest of its header, and its payload
//
// An entry's offsets count from its own start, so entries can be moved whole.
package fatbin

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"fatlink/bundler"
	"fatlink/internal/span"
)

// Magic opens a fat binary.
const Magic = "\x50\xed\x55\xba"

const (
	headerSize      = 16
	entryHeaderSize = 64
)

// Type is what an entry holds.
type Type uint16

// The types of entry.
const (
	PTX   Type = 1
	Cubin Type = 2
	LTO   Type = 8 // NVVM's intermediate code
)

// An entry's flags.
const (
	flagLZ4            = 1 << 13
	flagZstd           = 1 << 15
	flagArchSpecific   = 1 << 20 // sm_90a
	flagFamilySpecific = 1 << 21 // sm_100f
)

// Fatbin is one fat binary, with its payloads unread.
type Fatbin struct {
	Data    bundler.Data // the bytes that it takes in its file
	Entries []Entry

	header []byte
}

// Entry is the code for one architecture.
type Entry struct {
	Type        Type
	Arch        string       // such as sm_90a
	Compression string       // lz4 or zstd; empty for none
	Stored      bundler.Data // the payload as it lies in the file
	PlainSize   int64

	whole bundler.Data
}

// Portable reports whether the driver compiles the entry for the GPU at hand.
func (e Entry) Portable() bool { return e.Type == PTX || e.Type == LTO }

// HasMagic reports whether head is the start of a fat binary.
func HasMagic(head []byte) bool { return bytes.HasPrefix(head, []byte(Magic)) }

// Read reads the headers of the fat binary with which data starts.
func Read(data bundler.Data) (Fatbin, error) {
	header, err := data.Read("the CUDA fat binary's header", 0, headerSize)
	if err != nil {
		return Fatbin{}, err
	}
	if !HasMagic(header) || binary.LittleEndian.Uint16(header[6:]) != headerSize {
		return Fatbin{}, data.Damaged(0, "no CUDA fat binary starts here")
	}
	entries, err := data.Slice("the CUDA fat binary", headerSize, binary.LittleEndian.Uint64(header[8:]))
	if err != nil {
		return Fatbin{}, err
	}
	f := Fatbin{header: header}
	if f.Data, err = data.Slice("", 0, uint64(headerSize+entries.Size())); err != nil {
		return Fatbin{}, err
	}
	for at := uint64(0); at < uint64(entries.Size()); {
		if len(f.Entries) == bundler.MaxEntries {
			return Fatbin{}, entries.Damaged(int64(at), "the CUDA fat binary has more entries than the limit of %d", bundler.MaxEntries)
		}
		entry, err := readEntry(entries, at)
		if err != nil {
			return Fatbin{}, err
		}
		f.Entries, at = append(f.Entries, entry), at+uint64(entry.whole.Size())
	}
	return f, nil
}

func readEntry(entries bundler.Data, at uint64) (Entry, error) {
	order := binary.LittleEndian
	header, err := entries.Read("an entry's header", at, entryHeaderSize)
	if err != nil {
		return Entry{}, err
	}
	size, flags := uint64(order.Uint32(header[4:])), order.Uint64(header[40:])
	if size < entryHeaderSize {
		return Entry{}, entries.Damaged(int64(at), "an entry's header claims to have %d bytes", size)
	}
	e := Entry{Type: Type(order.Uint16(header)), Arch: "sm_" + strconv.FormatUint(uint64(order.Uint32(header[28:])), 10)}
	if e.Stored, err = entries.Slice("an entry's payload", at+size, order.Uint64(header[8:])); err != nil {
		return Entry{}, err
	}
	if e.whole, err = entries.Slice("", at, size+uint64(e.Stored.Size())); err != nil {
		return Entry{}, err
	}
	switch {
	case flags&flagArchSpecific != 0:
		e.Arch += "a"
	case flags&flagFamilySpecific != 0:
		e.Arch += "f"
	}
	switch {
	case flags&flagLZ4 != 0:
		e.Compression = "lz4"
	case flags&flagZstd != 0:
		e.Compression = "zstd"
	default:
		e.PlainSize = e.Stored.Size()
		return e, nil
	}
	plainSize := order.Uint64(header[56:])
	if plainSize > bundler.MaxPlainSize {
		return Entry{}, entries.Damaged(int64(at), "an entry claims to expand to %d bytes; the limit is %d GiB", plainSize, bundler.MaxPlainSize>>30)
	}
	e.PlainSize = int64(plainSize)
	e.Stored, err = e.Stored.Slice("an entry's compressed payload", 0, uint64(order.Uint32(header[16:])))
	return e, err
}

// Subset returns a fat binary of some of this one's entries, which stay unread.
func (f Fatbin) Subset(entries []Entry) span.List {
	list := make(span.List, 1, 1+len(entries))
	for _, entry := range entries {
		list = append(list, entry.whole)
	}
	header := binary.LittleEndian.AppendUint64(bytes.Clone(f.header[:8]), uint64(list.Size()))
	list[0] = span.FromBytes("", header)
	return list
}
