package bitcode

import (
	"slices"
	"strconv"
)

// Codes of the records in a metadata block. Every record that is not listed
// here defines one node of debug information.
const (
	metadataValue        = 2
	metadataNode         = 3
	metadataName         = 4
	metadataDistinctNode = 5
	metadataKind         = 6
	metadataNamedNode    = 10
	metadataStrings      = 35
	metadataAttachment   = 36
	metadataIndexOffset  = 38
	metadataIndex        = 39
)

// metadata is a module's metadata, less the debug information.
type metadata struct {
	strings []string // they take the first numbers
	count   uint64
	tuples  map[uint64][]uint64 // by number; each element is a number plus one
	values  map[uint64]uint64   // by number; the value number of a constant
	named   map[string][]uint64
}

func (m *moduleReader) readMetadata() {
	md := &m.metadata
	if md.named == nil {
		md.tuples, md.values, md.named = map[uint64][]uint64{}, map[uint64]uint64{}, map[string][]uint64{}
	}
	var name string
	for r := range m.records() {
		switch r.code {
		case metadataStrings:
			m.readMetadataStrings(r)
		case metadataName:
			name = text(r.ops)
		case metadataNamedNode:
			md.named[name] = slices.Clone(r.ops)
		case metadataKind, metadataAttachment, metadataIndexOffset, metadataIndex:
		case metadataNode, metadataDistinctNode:
			md.tuples[md.count] = slices.Clone(r.ops)
			md.count++
		case metadataValue:
			md.values[md.count] = r.op(1)
			md.count++
		default:
			md.count++
		}
	}
}

// readMetadataStrings reads a blob that holds all lengths, then all characters.
func (m *moduleReader) readMetadataStrings(r *record) {
	count, charsAt := r.op(0), r.op(1)
	if charsAt > uint64(len(r.blob)) || count > 8*charsAt/6 {
		m.fail("bitcode metadata strings do not fit in their record")
		return
	}
	lengths := bits{source: m.source, data: r.blob[:charsAt]}
	chars := string(r.blob[charsAt:])
	for range count {
		s, ok := substring(chars, 0, lengths.vbr(6))
		if !ok || lengths.err != nil {
			m.fail("bitcode metadata strings do not fit in their record")
			return
		}
		m.metadata.strings = append(m.metadata.strings, s)
		chars = chars[len(s):]
	}
	m.metadata.count += count
}

// Tuple is an entry of named metadata. Each element is a string, or the digest
// of a constant in hexadecimal, or empty for anything else.
type Tuple []string

// NamedMetadata returns the tuples listed under a name such as "llvm.module.flags".
// Constants can be told apart only at depth Code.
func (m *Module) NamedMetadata(name string) []Tuple {
	md := &m.metadata
	var tuples []Tuple
	for _, number := range md.named[name] {
		tuple := make(Tuple, len(md.tuples[number]))
		for i, element := range md.tuples[number] {
			if element-1 < uint64(len(md.strings)) {
				tuple[i] = md.strings[element-1]
			} else if value, ok := md.values[element-1]; ok && m.constant(value) != nil {
				tuple[i] = strconv.FormatUint(uint64(m.constant(value).digest), 16)
			}
		}
		tuples = append(tuples, tuple)
	}
	return tuples
}

// DependentLibraries returns what `#pragma comment(lib, …)` asked for.
func (m *Module) DependentLibraries() []string {
	return slices.Concat(m.NamedMetadata("llvm.dependent-libraries")...)
}
