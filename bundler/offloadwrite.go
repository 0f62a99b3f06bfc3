package bundler

import (
	"encoding/binary"
	"io"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// OffloadBinaryHeader returns what goes before an image's bytes, and how many
// zeros go after them, to make an OffloadBinary for an LLVM major version (0 for
// the current one). It is of version 1, which every LLVM reads.
func OffloadBinaryHeader(image Image, llvm int) (header []byte, padding int) {
	return offloadTablesFor([]OffloadEntry{NewOffloadEntry(image, llvm)}, 1)
}

// NewOffloadEntry describes an image as clang would, for an LLVM major version.
func NewOffloadEntry(image Image, llvm int) OffloadEntry {
	entry := OffloadEntry{Format: image.Format, KindNumber: image.Kind.Number(llvm), Data: image.Data}
	if image.Features != "" {
		entry.Properties = append(entry.Properties, Property{"feature", image.Features})
	}
	entry.Properties = append(entry.Properties, Property{"arch", image.Target.Arch}, Property{"triple", image.Target.Triple})
	return entry
}

// WriteOffloadBinary streams the entries: in version 1 as one OffloadBinary
// each, in version 2 as one that holds them all. Properties keep their order.
func WriteOffloadBinary(w io.Writer, entries []OffloadEntry, version int) error {
	if version != 1 && version != 2 {
		return diag.Errorf("", "OffloadBinary has no version %d", version)
	}
	perContainer := 1
	if version == 2 {
		perContainer = MaxEntries
	}
	var parts span.List
	for group := range slices.Chunk(entries, perContainer) {
		tables, padding := offloadTablesFor(group, uint32(version))
		parts = append(parts, FromBytes("", tables))
		for _, entry := range group {
			parts = append(parts, entry.Data)
		}
		parts = append(parts, span.Zeros(int64(padding))...)
	}
	return write(w, parts, nil)
}

func offloadTablesFor(entries []OffloadEntry, version uint32) (tables []byte, padding int) {
	var texts []string
	var imageBytes int64
	for _, entry := range entries {
		for _, property := range entry.Properties {
			texts = append(texts, property.Key, property.Value)
		}
		imageBytes += entry.Data.Size()
	}
	width := int64(stringEntrySize(version))
	propertiesAt := int64(offloadHeaderSize + offloadEntrySize*len(entries))
	poolAt := propertiesAt + width*int64(len(texts)/2)
	pool, places := elfobj.StringTable(texts) // LLVM lays them out the same way
	imagesAt := alignUp(poolAt+int64(len(pool)), offloadAlign)
	total := alignUp(imagesAt+imageBytes, offloadAlign)

	tables = binary.LittleEndian.AppendUint32(append(make([]byte, 0, imagesAt), OffloadMagic...), version)
	put := func(fields ...int64) {
		for _, field := range fields {
			tables = binary.LittleEndian.AppendUint64(tables, uint64(field))
		}
	}
	if version == 1 {
		put(total, offloadHeaderSize, offloadEntrySize)
	} else {
		put(total, offloadHeaderSize, int64(len(entries)))
	}
	imageAt := imagesAt
	for _, entry := range entries {
		count := int64(len(entry.Properties))
		put(int64(entry.Format)|int64(entry.KindNumber)<<16|int64(entry.Flags)<<32, propertiesAt, count, imageAt, entry.Data.Size())
		propertiesAt, imageAt = propertiesAt+width*count, imageAt+entry.Data.Size()
	}
	for _, entry := range entries {
		for _, property := range entry.Properties {
			put(poolAt+int64(places[0]), poolAt+int64(places[1]))
			if places = places[2:]; version > 1 {
				put(int64(len(property.Value)))
			}
		}
	}
	return append(tables, pool...)[:imagesAt], int(total - imageAt)
}
