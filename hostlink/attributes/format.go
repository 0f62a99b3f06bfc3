package attributes

// The section is the byte 'A' and then subsections, with no padding:
//
//	u32 length | name NUL | u8 optional | u8 encoding | (ULEB128 tag, value)...
//
// The length counts itself and is in the file's byte order. Version 1, on Arm32
// and RISC-V, has the same section type and the same 'A', and its body can parse
// as version 2. Only the file's machine tells them apart.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// SectionName is the section's usual name. Readers go by SectionType.
	SectionName = ".ARM.attributes"
	// SectionType is SHT_AARCH64_ATTRIBUTES, and also Arm32's and RISC-V's type.
	SectionType elf.SectionType = 0x70000003
	// MaxSectionSize is the largest section that is read.
	MaxSectionSize = 1 << 20

	formatMark = 'A'
	lengthSize = 4
)

// Parse decodes a version 2 section as it stands: in file order, repeats included.
func Parse(section []byte, order binary.ByteOrder) ([]Subsection, error) {
	if len(section) == 0 {
		return nil, nil
	}
	if section[0] != formatMark {
		return nil, fmt.Errorf("it starts with %#02x, not with %q", section[0], formatMark)
	}
	var subsections []Subsection
	for rest := section[1:]; len(rest) > 0; {
		sub, length, err := parseSubsection(rest, order)
		if err != nil {
			return nil, fmt.Errorf("the subsection at offset %d %w", len(section)-len(rest), err)
		}
		subsections = append(subsections, sub)
		rest = rest[length:]
	}
	return subsections, nil
}

func parseSubsection(data []byte, order binary.ByteOrder) (sub Subsection, length uint32, err error) {
	if len(data) < lengthSize {
		return sub, 0, errors.New("is cut short")
	}
	length = order.Uint32(data)
	if length < lengthSize || uint64(length) > uint64(len(data)) {
		return sub, 0, fmt.Errorf("claims %d bytes where %d remain", length, len(data))
	}
	name, body, _ := bytes.Cut(data[lengthSize:length], []byte{0})
	if len(body) < 2 {
		return sub, 0, errors.New("ends inside its header")
	}
	if body[0] > 1 || body[1] > byte(String) {
		return sub, 0, fmt.Errorf("has comprehension %d and encoding %d, where each must be 0 or 1", body[0], body[1])
	}
	sub = Subsection{Name: string(name), Header: Header{Optional: body[0] == 1, Encoding: Encoding(body[1])}}
	for body = body[2:]; len(body) > 0; {
		var a Attribute
		var ok bool
		if a, body, ok = cutAttribute(body, sub.Encoding); !ok {
			return sub, 0, errors.New("has an attribute that is cut short, or wider than 64 bits")
		}
		sub.Attributes = append(sub.Attributes, a)
	}
	return sub, length, nil
}

func cutAttribute(data []byte, encoding Encoding) (a Attribute, rest []byte, ok bool) {
	if a.Tag, rest, ok = cutNumber(data); !ok {
		return a, nil, false
	}
	if encoding == ULEB128 {
		a.Number, rest, ok = cutNumber(rest)
		return a, rest, ok
	}
	text, rest, ok := bytes.Cut(rest, []byte{0})
	a.Text = string(text)
	return a, rest, ok
}

func cutNumber(data []byte) (value uint64, rest []byte, ok bool) {
	value, n := binary.Uvarint(data)
	if n <= 0 {
		return 0, nil, false
	}
	return value, data[n:], true
}

// Encode is the inverse of Parse. No subsections give no section.
func Encode(subsections []Subsection, order binary.ByteOrder) []byte {
	if len(subsections) == 0 {
		return nil
	}
	section := []byte{formatMark}
	for _, sub := range subsections {
		start := len(section)
		var optional byte
		if sub.Optional {
			optional = 1
		}
		section = append(section, make([]byte, lengthSize)...)
		section = append(append(section, sub.Name...), 0, optional, byte(sub.Encoding))
		for _, a := range sub.Attributes {
			section = binary.AppendUvarint(section, a.Tag)
			if sub.Encoding == String {
				section = append(append(section, a.Text...), 0)
			} else {
				section = binary.AppendUvarint(section, a.Number)
			}
		}
		order.PutUint32(section[start:], uint32(len(section)-start))
	}
	return section
}
