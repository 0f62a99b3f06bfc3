package bitcode

import mathbits "math/bits"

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
	typeTypedPointer  = 8
	typeArray         = 11
	typeVector        = 12
	typeMetadata      = 16
	typeLiteralStruct = 18
	typeStructName    = 19
	typeNamedStruct   = 20
	typeFunction      = 21
	typePointer       = 25
)

type irType struct {
	code       uint64
	digest     Digest
	hasPointer bool
	signature  []uint64 // of a function: its result, then its parameters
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
		t := irType{code: r.code, digest: Digest(r.code), hasPointer: r.code == typePointer || r.code == typeTypedPointer}
		for i, op := range r.ops {
			if i >= first && i < end {
				if r.code == typeFunction {
					t.signature = append(t.signature, op)
				}
				inner := m.irType(op)
				op, t.hasPointer = uint64(inner.digest), t.hasPointer || inner.hasPointer
			}
			t.digest = t.digest.with(op)
		}
		m.types = append(m.types, t)
	}
}

// irType returns the zero type for one that is not defined yet, as when a
// structure points to itself.
func (m *moduleReader) irType(id uint64) irType {
	if id < uint64(len(m.types)) {
		return m.types[id]
	}
	return irType{}
}
