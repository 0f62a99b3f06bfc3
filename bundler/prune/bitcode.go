package prune

import (
	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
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

// ltoSection holds the bitcode of an object from -ffat-lto-objects, and so a
// second copy of its device code, which is the one that a link with -flto takes.
const ltoSection = ".llvm.lto"

func (p *pruner) fatLTO(file *elfobj.File, section *elfobj.Section, edit *elfobj.Editor) error {
	contents, err := file.Contents(section)
	if err != nil {
		return err
	}
	uncounted := pruner{ctx: p.ctx, Options: Options{Keep: p.Keep}}
	pruned, err := uncounted.hostBitcode(contents)
	edit.Replace(section, pruned)
	return err
}
