package prune

import (
	"debug/elf"
	"slices"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

func (p *pruner) elfFile(data bundler.Data, wanted func(id string) bool) (span.List, error) {
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, err
	}
	edit := file.Edit()
	edit.RemoveIf(func(s *elfobj.Section) bool { return dropsSection(s.Name, wanted) })
	var refs *references // read when first needed
	for i := range file.Sections {
		section := &file.Sections[i]
		if section.Name == ltoSection {
			if err := p.fatLTO(file, section, edit); err != nil {
				return nil, err
			}
		}
		containers, err := inventory.Section(file, section)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(containers, func(c inventory.Container) bool { return !c.Registered && !p.wantsAll(c) }) {
			continue
		}
		var pointers []pointer
		if section.Flags&elf.SHF_ALLOC != 0 {
			if refs == nil {
				if refs, err = readReferences(file); err != nil {
					return nil, err
				}
			}
			pointers = refs.into(uint32(i))
		}
		contents, err := p.section(file, section, containers, pointers)
		if err != nil {
			return nil, err
		}
		if contents.Size() == 0 {
			edit.Remove(section)
		} else {
			edit.Shrink(section, contents)
		}
	}
	if refs != nil {
		refs.store(edit)
	}
	return edit.Spans()
}

// section returns a section's new contents, and updates the pointers into it.
func (p *pruner) section(file *elfobj.File, section *elfobj.Section, containers []inventory.Container, pointers []pointer) (span.List, error) {
	data, err := file.Contents(section)
	if err != nil {
		return nil, err
	}
	var stays func(uint64) bool
	if section.Flags&elf.SHF_ALLOC != 0 {
		stays = pinned(file, section, containers, pointers)
	}
	row, err := p.row(data, containers, stays)
	if err != nil {
		return nil, err
	}
	moves := map[uint64]move{}
	for _, m := range row.moves {
		moves[m.from] = m
	}
	for _, pointer := range pointers {
		if m, ok := moves[pointer.offset]; ok {
			pointer.follow(m)
		}
	}
	last := row.moves[len(row.moves)-1]
	end := last.from + last.oldSize
	if section.Name != inventory.LargeSection || end == section.Size {
		return row.contents, nil
	}
	// The program's own large data follows, and must stay where it is.
	rest, err := data.Slice("", end, section.Size-end)
	return append(append(row.contents, span.Zeros(int64(end)-row.contents.Size())...), rest), err
}

// pinned tells which containers must stay at their offsets, because something
// may refer to them that cannot be found or changed.
func pinned(file *elfobj.File, section *elfobj.Section, containers []inventory.Container, pointers []pointer) func(offset uint64) bool {
	starts, pointedTo := map[uint64]bool{}, map[uint64]bool{}
	for _, c := range containers {
		starts[uint64(c.Data.Offset())-section.Offset] = !c.Registered
	}
	// nvcc's programs list their prelinked fat binaries in ordinary data.
	all := file.Type != elf.ET_REL && section.Name == inventory.PrelinkedSection
	for _, pointer := range pointers {
		_, atStart := starts[pointer.offset]
		all = all || pointer.rigid || !atStart && pointer.offset < section.Size
		pointedTo[pointer.offset] = pointedTo[pointer.offset] || pointer.used
	}
	return func(offset uint64) bool { return all || !starts[offset] || !pointedTo[offset] }
}
