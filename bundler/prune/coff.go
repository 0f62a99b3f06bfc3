package prune

import (
	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/coff"
	"fatlink/internal/diag"
	"fatlink/internal/span"
)

func (p *pruner) coffObject(data bundler.Data, wanted func(id string) bool) (span.List, error) {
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
		joined, err := p.joinedRow(section.Data, containers)
		if err != nil {
			return nil, err
		}
		added = append(added, coff.NewSection{Name: section.Name, Characteristics: discardedAlign8, Data: bundler.FromBytes(data.Name(), joined)})
	}
	return file.Edit(func(name string) bool { return name == bundler.OffloadSectionName || dropsSection(name, wanted) }, added)
}
