package prune

import (
	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/bitcode"
	"fatlink/internal/span"
)

// hostBitcode prunes an object that was compiled with -flto.
func (p *pruner) hostBitcode(data bundler.Data) (span.List, error) {
	file, err := bitcode.Parse(data)
	if err != nil {
		return nil, err
	}
	arrays, err := file.PlacedIn(inventory.HoldsContainers)
	if err != nil {
		return nil, err
	}
	for i := range arrays {
		contents := bundler.FromBytes(data.Name(), arrays[i].Bytes)
		containers, err := inventory.Scan(contents)
		if err != nil {
			return nil, err
		}
		if arrays[i].Bytes, err = p.joinedRow(contents, containers); err != nil {
			return nil, err
		}
	}
	pruned, err := file.Replace(arrays)
	return span.Of(pruned), err
}
