package bundler

import (
	"debug/elf"
	"strings"

	"fatlink/internal/bitcode"
)

// Extension is what LLVM's packager calls files of the format, with the dot; empty if unknown.
func (f Format) Extension() string {
	extensions := [...]string{Object: ".o", Bitcode: ".bc", Cubin: ".cubin", Fatbinary: ".fatbin", PTX: ".s", SPIRV: ".spv"}
	if int(f) >= len(extensions) {
		return ""
	}
	return extensions[f]
}

// FormatNamed is the inverse of Extension.
func FormatNamed(extension string) Format {
	for f := Object; f <= SPIRV; f++ {
		if f.Extension() == extension {
			return f
		}
	}
	return UnknownFormat
}

// FormatOf tells by its first bytes what an image for the target is.
func FormatOf(data Data, target Target) (Format, error) {
	head, err := data.Head(4)
	if err != nil {
		return UnknownFormat, err
	}
	forNVIDIA := strings.HasPrefix(target.Triple, "nvptx")
	switch magic := string(head); {
	case magic == elf.ELFMAG && forNVIDIA:
		return Cubin, nil
	case magic == elf.ELFMAG:
		return Object, nil
	case bitcode.HasMagic(head):
		return Bitcode, nil
	case magic == "\x50\xed\x55\xba":
		return Fatbinary, nil
	case magic == "\x03\x02\x23\x07":
		return SPIRV, nil
	case forNVIDIA && len(head) > 0:
		return PTX, nil
	}
	return UnknownFormat, nil
}
