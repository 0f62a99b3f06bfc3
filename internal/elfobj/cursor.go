package elfobj

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
)

// cursor decodes the fields of a record whose length the caller has checked.
type cursor struct {
	rest      []byte
	bigEndian bool
	is64      bool
}

func (h Header) cursor(record []byte) cursor {
	return cursor{rest: record, bigEndian: h.Order == ByteOrder(binary.BigEndian), is64: h.Class == elf.ELFCLASS64}
}

// sizeFor picks a record's size by the file's class.
func (h Header) sizeFor(class32, class64 uint64) uint64 {
	if h.Class == elf.ELFCLASS64 {
		return class64
	}
	return class32
}

func (c *cursor) u8() uint8 {
	v := c.rest[0]
	c.rest = c.rest[1:]
	return v
}

func (c *cursor) u16() uint16 {
	v := binary.LittleEndian.Uint16(c.rest)
	c.rest = c.rest[2:]
	if c.bigEndian {
		return bits.ReverseBytes16(v)
	}
	return v
}

func (c *cursor) u32() uint32 {
	v := binary.LittleEndian.Uint32(c.rest)
	c.rest = c.rest[4:]
	if c.bigEndian {
		return bits.ReverseBytes32(v)
	}
	return v
}

// word is an address, offset or size: 4 or 8 bytes by class.
func (c *cursor) word() uint64 {
	if !c.is64 {
		return uint64(c.u32())
	}
	v := binary.LittleEndian.Uint64(c.rest)
	c.rest = c.rest[8:]
	if c.bigEndian {
		return bits.ReverseBytes64(v)
	}
	return v
}
