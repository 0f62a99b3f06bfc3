package bundler

import (
	"debug/elf"
	"errors"

	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
)

var errNoFraming = errors.New("neither ELF nor bitcode")

// splitByFraming cuts glued ELF and bitcode files apart by their own tables.
func splitByFraming(glued Data) ([]Data, error) {
	glued, err := skipZeros(glued)
	if err != nil {
		return nil, err
	}
	return endToEnd(glued, func(rest Data) (Data, int64, error) {
		size, err := framedSize(rest)
		if err != nil {
			return Data{}, 0, err
		}
		piece, err := rest.Slice("a member's payload", 0, size)
		return piece, piece.Size(), err
	})
}

// framedSize is the size of the file with which data starts. It is never 0.
func framedSize(data Data) (uint64, error) {
	head, err := data.Head(4)
	switch {
	case err != nil:
		return 0, err
	case elfobj.HasMagic(head):
		return elfSize(data)
	case bitcode.HasMagic(head):
		size, err := bitcode.Length(data)
		return uint64(size), err
	}
	return 0, errNoFraming
}

func elfSize(data Data) (uint64, error) {
	file, err := elfobj.Parse(data)
	if err != nil {
		return 0, err
	}
	segments, err := file.Segments()
	if err != nil {
		return 0, err
	}
	end := uint64(elfobj.HeaderSize)
	if file.Class == elf.ELFCLASS32 {
		end = 52
	}
	for _, table := range [...]elfobj.Table{file.SectionTable, file.SegmentTable} {
		end = max(end, table.Offset+table.Count*table.EntrySize)
	}
	for _, section := range file.Sections {
		if section.Type != elf.SHT_NOBITS && section.Type != elf.SHT_NULL {
			end = max(end, section.Offset+section.Size)
		}
	}
	for _, segment := range segments {
		end = max(end, segment.Offset+segment.FileSize)
	}
	return end, nil
}
