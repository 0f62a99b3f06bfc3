package prune

import (
	"bytes"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/coff"
	"fatlink/internal/diag"
	"fatlink/internal/span"
)

func (p *pruner) coffObject(data bundler.Data) (span.List, error) {
	const discardedAlign8 = 0x02400000 | coff.LinkRemove
	file, err := coff.Parse(data)
	if err != nil {
		return nil, err
	}
	var added []coff.NewSection
	for _, section := range file.Sections {
		if !inventory.HoldsContainers(section.Name) {
			continue
		}
		containers, err := inventory.Scan(section.Data)
		if err != nil {
			return nil, err
		}
		if section.Name != bundler.OffloadSectionName {
			if p.wantsAll(containers...) {
				continue
			}
			return nil, diag.Errorf(data.Name(), "cannot shrink %s in a COFF object, since host code refers to it", section.Name).
				WithFix("compile it with -fgpu-rdc, or for fewer targets")
		}
		row, err := p.row(section.Data, containers, nil)
		if err != nil {
			return nil, err
		}
		var joined bytes.Buffer
		if _, err := row.contents.WriteTo(&joined); err != nil {
			return nil, err
		}
		added = append(added, coff.NewSection{Name: section.Name, Characteristics: discardedAlign8, Data: bundler.FromBytes(data.Name(), joined.Bytes())})
	}
	return file.Edit(func(name string) bool { return name == bundler.OffloadSectionName || p.dropsSection(name) }, added)
}
