package bitcode

import (
	mathbits "math/bits"
	"slices"
)

// Digest identifies a type, constant or definition by its structure, so that
// equal ones in different modules compare equal.
type Digest uint64

func (d Digest) with(values ...uint64) Digest {
	for _, value := range values {
		high, low := mathbits.Mul64(uint64(d)^value^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
		d = Digest(high^low) + d<<1
	}
	return d
}

func (d Digest) withText(s string) Digest {
	for i := range len(s) {
		d = d.with(uint64(s[i]))
	}
	return d.with(uint64(len(s)))
}

// Codes of the records in a type block.
const (
	typeCount         = 1
	typeVoid          = 2
	typeFloat         = 3
	typeDouble        = 4
	typeInteger       = 7
	typeTypedPointer  = 8
	typeHalf          = 10
	typeArray         = 11
	typeVector        = 12
	typeMetadata      = 16
	typeLiteralStruct = 18
	typeStructName    = 19
	typeNamedStruct   = 20
	typeFunction      = 21
	typeBrainFloat    = 23
	typePointer       = 25
)

type irType struct {
	code   uint64
	ops    []uint64
	digest Digest
}

// signature returns a function type's result, then its parameters.
func (t irType) signature() []uint64 {
	if t.code != typeFunction || len(t.ops) == 0 {
		return nil
	}
	return t.ops[1:]
}

func (m *moduleReader) readTypes() {
	for r := range m.records() {
		// The operands from first to end are types.
		first, end := 0, 0
		switch r.code {
		case typeCount, typeStructName:
			continue
		case typeTypedPointer:
			end = 1
		case typeArray, typeVector:
			first, end = 1, 2
		case typeLiteralStruct, typeNamedStruct, typeFunction:
			first, end = 1, len(r.ops)
		}
		t := irType{code: r.code, ops: slices.Clone(r.ops), digest: Digest(r.code)}
		for i, op := range r.ops {
			if i >= first && i < end {
				op = uint64(m.irType(op).digest)
			}
			t.digest = t.digest.with(op)
		}
		m.types = append(m.types, t)
	}
}

// irType returns the zero type for one that is not defined yet, as when a
// structure points to itself.
func (m *Module) irType(id uint64) irType {
	if id < uint64(len(m.types)) {
		return m.types[id]
	}
	return irType{}
}
