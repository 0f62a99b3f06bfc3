package bundler

// An OffloadBinary is a header, entries, their strings and their images. Offsets
// count from the magic.
//
//	header:  10 FF 10 AD  u32 version  u64 total size  u64 offset of the entries
//	         u64 size of the one entry (version 1) or number of entries (version 2)
//	entry:   u16 format  u16 kind  u32 flags  u64 offset and count of its strings
//	         u64 offset and size of its image
//	string:  u64 offset of the key  u64 offset of the value  (version 2: u64 its length)
//
// LLVM 21 renumbered HIP from 3 to 4 and left the version as it was.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"
)

// OffloadMagic opens an OffloadBinary.
const OffloadMagic = "\x10\xff\x10\xad"

// The section that holds an object's OffloadBinaries.
const (
	OffloadSectionName                 = ".llvm.offloading"
	OffloadSectionType elf.SectionType = 0x6fff4c0b
)

const (
	offloadHeaderSize = 32
	offloadEntrySize  = 40
	offloadAlign      = 8
	metadataOnly      = 1 // the flag of a version 2 entry that has no image
)

// OffloadBinary is one container of that family, with its images unread.
type OffloadBinary struct {
	Data    Data // the bytes that it takes in its file
	Version int
	Entries []OffloadEntry
}

// OffloadEntry is an image and its description, as stored.
type OffloadEntry struct {
	Format     Format
	KindNumber uint16 // see Kind and Kind.Number
	Flags      uint32
	Properties []Property
	Data       Data
}

// Property is one of an entry's strings, such as its triple, arch or feature.
type Property struct{ Key, Value string }

// HasOffloadMagic reports whether head is the start of an OffloadBinary.
func HasOffloadMagic(head []byte) bool { return bytes.HasPrefix(head, []byte(OffloadMagic)) }

// Number is the kind's value for an LLVM major version; 0 stands for the current one.
func (k Kind) Number(llvm int) uint16 {
	switch k.imageKind() {
	case OpenMP:
		return 1
	case CUDA:
		return 2
	case HIP:
		if llvm != 0 && llvm < 21 {
			return 3
		}
		return 4
	case SYCL:
		return 8
	}
	return 0
}

// Kind reads the kind in either numbering. It is empty for an unknown one.
func (e OffloadEntry) Kind() Kind {
	for _, kind := range [...]Kind{OpenMP, CUDA, HIP, SYCL} {
		if e.KindNumber == kind.Number(0) || e.KindNumber == kind.Number(20) {
			return kind
		}
	}
	return ""
}

// Value returns the property of that key, or "".
func (e OffloadEntry) Value(key string) string {
	for _, property := range e.Properties {
		if property.Key == key {
			return property.Value
		}
	}
	return ""
}

// Image gives the entry in the form that both families share.
func (e OffloadEntry) Image() Image {
	return Image{
		Kind: e.Kind(), Target: NewTarget(e.Value("triple"), e.Value("arch")),
		Format: e.Format, Features: e.Value("feature"), Data: e.Data,
	}
}

// ReadOffloadBinaries reads the tables of the OffloadBinaries that lie end to end in data.
func ReadOffloadBinaries(data Data) ([]OffloadBinary, error) {
	return endToEnd(data, func(rest Data) (OffloadBinary, int64, error) {
		container, err := ReadOffloadBinary(rest)
		return container, container.Data.Size(), err
	})
}

// ReadOffloadBinary reads the tables of the OffloadBinary with which data starts.
func ReadOffloadBinary(data Data) (OffloadBinary, error) {
	head, err := data.Head(256) // all of the tables, as clang writes them
	if err != nil {
		return OffloadBinary{}, err
	}
	if !HasOffloadMagic(head) || len(head) < offloadHeaderSize {
		return OffloadBinary{}, data.Damaged(0, "no whole OffloadBinary header starts here")
	}
	version, size := binary.LittleEndian.Uint32(head[4:]), binary.LittleEndian.Uint64(head[8:])
	entriesAt, count := binary.LittleEndian.Uint64(head[16:]), binary.LittleEndian.Uint64(head[24:])
	if version == 1 {
		count = 1
	}
	switch {
	case version != 1 && version != 2:
		return OffloadBinary{}, data.Damaged(4, "OffloadBinary of version %d; known are 1 and 2", version)
	case size < offloadHeaderSize:
		return OffloadBinary{}, data.Damaged(8, "a total size of %d bytes is less than the header's", size)
	case count > MaxEntries:
		return OffloadBinary{}, data.Damaged(24, "the OffloadBinary claims %d entries; the limit is %d", count, MaxEntries)
	}
	if data, err = data.Slice("the OffloadBinary", 0, size); err != nil {
		return OffloadBinary{}, err
	}
	t := offloadTables{data: data, version: version, read: string(head[:min(uint64(len(head)), size)]), budget: MaxTables}
	rows, err := t.bytes("the entries", entriesAt, count*offloadEntrySize)
	if err != nil {
		return OffloadBinary{}, err
	}
	entries := make([]OffloadEntry, count)
	for i := range entries {
		if entries[i], err = t.entry(rows[i*offloadEntrySize:]); err != nil {
			return OffloadBinary{}, err
		}
	}
	return OffloadBinary{Data: data, Version: int(version), Entries: entries}, nil
}

// offloadTables reads the front of an OffloadBinary, no further than its offsets lead.
type offloadTables struct {
	data    Data
	version uint32
	read    string // all properties share it
	budget  uint64 // tables may overlap, so their size does not bound the work
}

func u64(field string) uint64 { return binary.LittleEndian.Uint64([]byte(field[:8])) }

func (t *offloadTables) bytes(what string, offset, size uint64) (string, error) {
	if _, err := t.data.Slice(what, offset, size); err != nil {
		return "", err
	}
	end := offset + size
	if end > MaxTables || size > t.budget {
		return "", overLimit(t.data, "the size of an OffloadBinary's tables", MaxTables)
	}
	t.budget -= size
	if end > uint64(len(t.read)) {
		more, err := t.data.Head(2 * int(end))
		if err != nil {
			return "", err
		}
		t.read = string(more)
	}
	return t.read[offset:end], nil
}

func (t *offloadTables) terminated(offset uint64) (string, error) {
	for at := offset; ; at = uint64(len(t.read)) {
		if _, err := t.bytes("a string", at, 1); err != nil {
			return "", err
		}
		if n := strings.IndexByte(t.read[at:], 0); n >= 0 {
			return t.bytes("a string", offset, at-offset+uint64(n))
		}
	}
}

func (t *offloadTables) entry(row string) (OffloadEntry, error) {
	kinds := u64(row)
	entry := OffloadEntry{Format: Format(kinds), KindNumber: uint16(kinds >> 16), Flags: uint32(kinds >> 32)}
	var err error
	if entry.Data, err = t.data.Slice("the image", u64(row[24:]), u64(row[32:])); err != nil {
		return entry, err
	}
	count, width := u64(row[16:]), stringEntrySize(t.version)
	if count > MaxEntries {
		return entry, t.data.Damaged(offloadHeaderSize, "an entry claims %d strings; the limit is %d", count, MaxEntries)
	}
	table, err := t.bytes("the string table", u64(row[8:]), count*width)
	if err != nil {
		return entry, err
	}
	entry.Properties = make([]Property, count)
	for i := range entry.Properties {
		fields, property := table[uint64(i)*width:], &entry.Properties[i]
		if property.Key, err = t.terminated(u64(fields)); err != nil {
			return entry, err
		}
		if t.version == 1 {
			property.Value, err = t.terminated(u64(fields[8:]))
		} else {
			property.Value, err = t.bytes("a string", u64(fields[8:]), u64(fields[16:]))
		}
		if err != nil {
			return entry, err
		}
	}
	return entry, nil
}

func stringEntrySize(version uint32) uint64 {
	if version == 1 {
		return 16
	}
	return 24
}
