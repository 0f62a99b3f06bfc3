package bitcode

import (
	"bytes"
	"slices"

	"fatlink/internal/span"
)

// IsThinLTO reports whether a bitcode file was compiled with -flto=thin.
func IsThinLTO(data span.Span) (bool, error) {
	modules, err := ReadModules(data, Outline)
	for _, module := range modules {
		if module.ThinLTO {
			return true, nil
		}
	}
	return false, err
}

// AsFullLTO returns a copy of a file that LTO will merge with the others, though it was compiled for ThinLTO.
func AsFullLTO(data span.Span) (span.Span, error) {
	file, err := Parse(data)
	if err != nil {
		return data, err
	}
	original, err := data.Bytes()
	if err != nil {
		return data, err
	}
	edited := slices.Clone(original)
	for _, block := range file.blocks {
		if block.id == blockModule {
			if err := block.markFull(edited[block.body.Offset()-data.Offset():]); err != nil {
				return data, err
			}
		}
	}
	return span.FromBytes(data.Name(), edited), nil
}

// markFull edits a copy of a module's body. The ID of the summary's block tells LTO
// which kind it is. One module flag differs too, and must not meet its other value.
func (b topBlock) markFull(body []byte) error {
	const blockFullSummary, flag, ignoredFlag = 24, "EnableSplitLTOUnit", "EnableSplitLTOUni_"
	c, err := b.open()
	if err != nil {
		return err
	}
	for r := range c.entries() {
		switch {
		case r.isBlock && r.code == blockThinSummary:
			at := r.start + uint64(b.width)
			change := uint16(blockThinSummary^blockFullSummary) << (at % 8)
			body[at/8] ^= byte(change)
			body[at/8+1] ^= byte(change >> 8)
		case r.isBlock && r.code == blockMetadata:
			metadata := body[r.start/8 : r.end/8]
			copy(metadata, bytes.ReplaceAll(metadata, []byte(flag), []byte(ignoredFlag)))
		}
	}
	return c.err
}
