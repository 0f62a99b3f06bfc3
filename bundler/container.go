package bundler

import (
	"bytes"
	"debug/elf"
	"io"

	"fatlink/internal/span"
)

// FatBinarySection holds the bundles that a HIP program registers, one for each
// translation unit.
const FatBinarySection = ".hip_fatbin"

// Container is one bundle of any form, or one fat object.
type Container struct {
	IDs        []string          // as stored, in file order
	Data       Data              // the bytes that it takes in its file
	Compressed *CompressedHeader // nil unless it is a compressed bundle
	// Aggregate marks a partial link of fat objects, as far as its host's
	// sections tell. Payloads gives the count for each entry.
	Aggregate bool

	payloads func(entry int) ([]Payload, error)
	inMemory int64 // bytes that were decompressed to list it
}

// Payloads returns, unread, the contents of the entry whose ID is IDs[entry].
// There is one payload, except in an aggregate, where a device's entry has one
// for each member. A fat object's host is the object without its bundle sections.
func (c Container) Payloads(entry int) ([]Payload, error) { return c.payloads(entry) }

// Containers finds the bundles in a file: binary or compressed ones laid end to
// end, a text bundle, a fat object, or the HIP fat binaries of a linked ELF file.
// Any other file has none. Text is searched only if it starts as a bundle does,
// unless comment names its language.
func Containers(data Data, comment Comment) ([]Container, error) {
	head, err := data.Head(headSize)
	if err != nil {
		return nil, err
	}
	file, err := parseObject(data, head)
	switch {
	case err != nil:
		return nil, err
	case file != nil:
		return objectContainers(data, file)
	case HasBundleMagic(head):
		return BundleContainers(data)
	case len(head) >= 4 && len(head) < len(Magic) && string(head) == Magic[:len(head)]:
		return nil, data.Damaged(data.Size(), "the bundle's magic is cut short")
	case comment == AnyComment && !HasTextMagic(head) && !isCutMarker(bytes.TrimLeft(head, beforeText)):
		return nil, nil
	}
	entries, err := ReadText(data, comment)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	return []Container{containerOf(data, entries)}, nil
}

func containerOf(data Data, entries []Entry) Container {
	c := Container{Data: data, payloads: func(i int) ([]Payload, error) { return payloadsOf(entries[i].Data), nil }}
	for _, entry := range entries {
		c.IDs = append(c.IDs, entry.ID)
	}
	return c
}

// BundleContainers is Containers for data that must be bundles laid end to end.
func BundleContainers(data Data) ([]Container, error) {
	bundles, err := ReadBundles(data)
	if err != nil {
		return nil, err
	}
	containers := make([]Container, len(bundles))
	var expansion Expansion
	for i := 0; i < len(bundles) && err == nil; i++ {
		if containers[i], err = bundles[i].container(); err == nil {
			err = expansion.Add(containers[i])
		}
	}
	return containers, err
}

func (b *Bundle) container() (Container, error) {
	var inMemory int64
	if b.Compressed != nil {
		if rows, isText, err := b.binaryRows(); !isText {
			return b.streamed(rows), err
		}
		inMemory = b.Compressed.PlainSize // text has no table to stream by
	}
	entries, err := b.Entries()
	c := containerOf(b.Data, entries)
	c.Compressed, c.inMemory = b.Compressed, inMemory
	return c, err
}

func (b *Bundle) streamed(rows []Row) Container {
	c := Container{Data: b.Data, Compressed: b.Compressed, payloads: func(i int) ([]Payload, error) {
		return []Payload{{bundle: b, row: rows[i]}}, nil
	}}
	for _, row := range rows {
		c.IDs = append(c.IDs, row.ID)
		c.inMemory += int64(2*rowHeaderSize + len(row.ID)) // a Row and a string
	}
	return c
}

func objectContainers(data Data, file object) ([]Container, error) {
	fat, err := file.fat()
	if err != nil {
		return nil, err
	}
	if len(fat.Sections) == 0 {
		// An object's fat binary is a part of its host code, and stays there.
		linked, isELF := file.(elfObject)
		if !isELF || linked.Type == elf.ET_REL {
			return nil, nil
		}
		contents, err := linked.Contents(linked.Section(FatBinarySection))
		if err != nil {
			return nil, err
		}
		return BundleContainers(contents)
	}
	c := Container{Data: data, Aggregate: fat.members > 1}
	for _, section := range fat.Sections {
		c.IDs = append(c.IDs, section.ID)
	}
	c.payloads = func(i int) ([]Payload, error) {
		section := fat.Sections[i]
		placeholders, err := section.holdsPlaceholders()
		if err != nil {
			return nil, err
		}
		if placeholders || section.IsHost() && c.Aggregate {
			host, err := file.rebundle(nil)
			return []Payload{{contents: host, symbolsOf: data}}, err
		}
		pieces, err := fat.Pieces(section)
		return payloadsOf(pieces...), err
	}
	return []Container{c}, nil
}

// Payload is contents that can be written, but may not lie anywhere as they
// are: they may be compressed, or be an object less some sections.
type Payload struct {
	contents  span.List
	symbolsOf Data // a file with the same symbols

	bundle *Bundle // if compressed
	row    Row
}

// PayloadOf returns data as a payload.
func PayloadOf(data Data) Payload { return Payload{contents: span.List{data}, symbolsOf: data} }

func payloadsOf(pieces ...Data) []Payload {
	payloads := make([]Payload, len(pieces))
	for i, piece := range pieces {
		payloads[i] = PayloadOf(piece)
	}
	return payloads
}

// Size is the payload's length in bytes, after any decompression.
func (p Payload) Size() int64 { return p.contents.Size() + p.row.Size }

// WriteTo writes the payload. Extract is faster for several of one compressed bundle.
func (p Payload) WriteTo(w io.Writer) (int64, error) {
	if err := Extract([]Payload{p}, func(int) (io.WriteCloser, error) { return keepOpen{w}, nil }); err != nil {
		return 0, err
	}
	return p.Size(), nil
}

type keepOpen struct{ io.Writer }

func (keepOpen) Close() error { return nil }

// ReadFrom keeps the kernel's copy within reach.
func (k keepOpen) ReadFrom(r io.Reader) (int64, error) { return io.Copy(k.Writer, r) }
