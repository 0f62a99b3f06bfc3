// Package bounds makes the ranges that CHERI capabilities cover exactly
// representable, with a linker that knows nothing of CHERI.
//
// A capability stores its bounds in a compressed form, so a long range is exact
// only if its base and length are multiples of a power of two. Otherwise the
// bounds are rounded outwards and take in the neighbours. Two kinds of range are
// the linker's to fix: a section that a symbol such as __start_X spans, and the
// range of the program counter capability (PCC).
//
// Refine measures a linked file, and links again with alignment and padding. It ends with
// every range precise, or with an error that names those that are not.
package bounds

import (
	"fmt"
	"math/bits"
	"strings"

	"fatlink/internal/diag"
)

// Format is one encoding of capabilities.
type Format struct {
	Name        string
	addressBits int
	exactBelow  uint64 // a shorter range is exact at any base
	keptBits    int    // how many of a longer length's top bits are stored
}

// Formats lists the known encodings.
func Formats() []Format {
	return []Format{
		{"morello", 64, 16384, 12},
		{"cheri128", 64, 4096, 10},
		{"cheri128r", 64, 4096, 10},
		{"cheri64", 32, 64, 4},
		{"cheri64r", 32, 512, 7},
	}
}

// ParseFormat finds a format by name.
func ParseFormat(name string) (Format, error) {
	var names []string
	for _, format := range Formats() {
		if format.Name == name {
			return format, nil
		}
		names = append(names, format.Name)
	}
	return Format{}, diag.Errorf("", "unknown capability format %q", name).WithFix("use one of %s", strings.Join(names, ", "))
}

// Representable returns the shortest exact length that is no less than length,
// and the alignment that a range of that length needs.
func (f Format) Representable(length uint64) (padded, align uint64, err error) {
	if length < f.exactBelow {
		return length, 1, nil
	}
	align = 1 << (bits.Len64(length) - f.keptBits)
	padded = (length + align - 1) &^ (align - 1)
	if padded < length || bits.Len64(padded) > f.addressBits {
		return 0, 0, fmt.Errorf("%d bytes are more than a %s capability can bound exactly", length, f.Name)
	}
	if bits.Len64(padded) > bits.Len64(length) {
		align *= 2
	}
	return padded, align, nil
}
