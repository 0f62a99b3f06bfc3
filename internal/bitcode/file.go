// Package bitcode reads what a linker needs from LLVM bitcode, versions 14 to 23.
//
// A file is a magic number and a row of blocks, each of which states its length:
//
//	[wrapper] magic (identification module)... [symbol table] string table
//
// Nothing states the file's own length, and there may be several modules. The
// symbol table is an optional digest of the modules, made so that linkers need
// not read them. Inside a block, records are packed bit by bit under
// abbreviations that the file itself defines, so no byte search finds anything.
package bitcode

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

const (
	rawMagic     = "BC\xc0\xde"
	wrapperMagic = "\xde\xc0\x17\x0b"
	// The wrapper holds its magic, a version, the stream's offset and size, and a CPU type.
	wrapperSize  = 20
	wrapperAlign = 16
	wordSize     = 4
)

// Block IDs.
const (
	blockInfo           = 0
	blockModule         = 8
	blockAttributeLists = 9
	blockAttributes     = 10
	blockConstants      = 11
	blockFunction       = 12
	blockIdentification = 13
	blockMetadata       = 15
	blockTypes          = 17
	blockThinSummary    = 20
	blockStrings        = 23
	blockSymbols        = 25
)

// HasMagic reports whether head starts a bitcode file, wrapped or not.
func HasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(rawMagic)) || bytes.HasPrefix(head, []byte(wrapperMagic))
}

// File is the outline of a bitcode file. Its methods read only the blocks that they need.
type File struct {
	data   span.Span
	blocks []topBlock
	length int64
}

// topBlock is a block that no other encloses.
type topBlock struct {
	id    uint64
	width uint // of abbreviation IDs within it
	body  span.Span
}

// Length returns where the bitcode file that starts data ends.
func Length(data span.Span) (int64, error) {
	file, err := Parse(data)
	if err != nil {
		return 0, err
	}
	return file.length, nil
}

// Parse finds the blocks of the bitcode file that starts data. Whatever follows the file is ignored.
func Parse(data span.Span) (*File, error) {
	head, err := data.Head(wrapperSize)
	if err != nil {
		return nil, err
	}
	file := &File{data: data}
	if len(head) < wrapperSize || !bytes.HasPrefix(head, []byte(wrapperMagic)) {
		file.length, err = file.findBlocks(data)
		return file, err
	}
	offset, size := uint64(binary.LittleEndian.Uint32(head[8:])), uint64(binary.LittleEndian.Uint32(head[12:]))
	stream, err := data.Slice("wrapped bitcode", offset, size)
	if err != nil {
		return nil, err
	}
	if _, err := file.findBlocks(stream); err != nil {
		return nil, err
	}
	// LLVM pads a wrapped file with zeros, which the header does not count.
	end := offset + size
	padding, err := data.Read("padding", end, min(-end%wrapperAlign, uint64(data.Size())-end))
	file.length = int64(end) + int64(len(padding)-len(bytes.TrimLeft(padding, "\x00")))
	return file, err
}

// maxTopBlocks is far above the two modules of a split LTO unit.
const maxTopBlocks = 1 << 12

func (f *File) findBlocks(stream span.Span) (end int64, err error) {
	magic, err := stream.Head(len(rawMagic))
	if err != nil {
		return 0, err
	}
	if string(magic) != rawMagic {
		return 0, diag.Errorf(stream.Name(), "is not LLVM bitcode")
	}
	const headerSize = 2 * wordSize
	modules, named := 0, false
	for end = wordSize; end+headerSize <= stream.Size(); {
		header, err := stream.Read("block header", uint64(end), headerSize)
		if err != nil {
			return 0, err
		}
		block, ok := topBlockHeader(binary.LittleEndian.Uint32(header))
		if !ok {
			break
		}
		if len(f.blocks) == maxTopBlocks {
			return 0, stream.Damaged(end, "more than %d outer bitcode blocks", maxTopBlocks)
		}
		size := wordSize * uint64(binary.LittleEndian.Uint32(header[wordSize:]))
		if block.body, err = stream.Slice("bitcode block", uint64(end+headerSize), size); err != nil {
			return 0, err
		}
		f.blocks = append(f.blocks, block)
		end += headerSize + int64(size)
		switch block.id {
		case blockModule:
			modules, named = modules+1, false
		case blockStrings:
			named = true
		}
	}
	if modules == 0 || !named {
		return 0, stream.Damaged(end, "bitcode ends without a module and its string table")
	}
	return end, nil
}

// topBlockHeader decodes a word that holds ENTER_SUBBLOCK in 2 bits, an ID in 8,
// a width in 4, and zeros. The first word of no other file that we know fits that.
func topBlockHeader(word uint32) (topBlock, bool) {
	block := topBlock{id: uint64(word >> 2 & 0xff), width: uint(word >> 10)}
	switch block.id {
	case blockModule, blockIdentification, blockStrings, blockSymbols:
		return block, word&3 == enterBlock && block.width >= 2 && block.width < 8
	}
	return block, false
}

// next returns the first block with that ID at or after an index.
func (f *File) next(id uint64, from int) (topBlock, bool) {
	for _, block := range f.blocks[from:] {
		if block.id == id {
			return block, true
		}
	}
	return topBlock{}, false
}

// blob returns the contents of a block that holds one blob; nil if there is no such block.
func (f *File) blob(id uint64, from int) ([]byte, error) {
	block, ok := f.next(id, from)
	if !ok {
		return nil, nil
	}
	c, err := block.open()
	if err != nil {
		return nil, err
	}
	for r := range c.records() {
		if r.blob != nil {
			return r.blob, nil
		}
	}
	return nil, c.err
}

// Producer returns the name that the writer gave itself, such as "LLVM22.1.0".
func (f *File) Producer() (string, error) {
	const codeProducer = 1
	block, ok := f.next(blockIdentification, 0)
	if !ok {
		return "", nil
	}
	c, err := block.open()
	if err != nil {
		return "", err
	}
	for r := range c.records() {
		if r.code == codeProducer {
			return text(r.ops), nil
		}
	}
	return "", c.err
}

// Version returns the major version of the LLVM that wrote the file, or 0 if
// the producer's name does not tell.
func (f *File) Version() (int, error) {
	producer, err := f.Producer()
	release, ok := strings.CutPrefix(producer, "LLVM")
	major, _, _ := strings.Cut(release, ".")
	if version, parseErr := strconv.Atoi(major); ok && parseErr == nil {
		return version, nil
	}
	return 0, err
}

// ReadSymbolTable is Parse followed by File.SymbolTable.
func ReadSymbolTable(data span.Span) (*SymbolTable, error) {
	file, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return file.SymbolTable()
}

// ReadModules is Parse followed by File.Modules.
func ReadModules(data span.Span, depth Depth) ([]*Module, error) {
	file, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return file.Modules(depth)
}

// Triple returns the target of a bitcode file.
func Triple(data span.Span) (string, error) {
	table, err := ReadSymbolTable(data)
	if err != nil {
		return "", err
	}
	return table.Triple, nil
}

// Version returns the major version of the LLVM that wrote a bitcode file; see File.Version.
func Version(data span.Span) (int, error) {
	file, err := Parse(data)
	if err != nil {
		return 0, err
	}
	return file.Version()
}

// offloadingSection is where clang embeds device code in a host object.
const offloadingSection = ".llvm.offloading"

// EmbeddedObjects returns what a host object compiled with -flto will have in
// its section .llvm.offloading, one span for each embedded file.
func EmbeddedObjects(data span.Span) ([]span.Span, error) {
	file, err := Parse(data)
	if err != nil {
		return nil, err
	}
	// The symbol table lists private data too, so most objects need no decoding.
	if table, err := file.storedSymbolTable(); err != nil || table != nil && !table.embeds {
		return nil, err
	}
	arrays, err := file.PlacedIn(func(section string) bool { return section == offloadingSection })
	var objects []span.Span
	for _, array := range arrays {
		objects = append(objects, span.FromBytes(data.Name(), array.Bytes))
	}
	return objects, err
}
