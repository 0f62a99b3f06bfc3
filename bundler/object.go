package bundler

import (
	"debug/elf"
	"io"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
	"fatlink/internal/coff"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// headSize is enough of a file's start to tell every format.
const headSize = 64

// object is a host object of either format.
type object interface {
	fat() (FatObject, error)
	// offloadSections gives the OffloadBinaries, whether they await a link or are linked.
	offloadSections() ([]Data, error)
	// rebundle gives a copy that has these entries in place of its own.
	rebundle(entries []Entry) (span.List, error)
}

// IsObject reports whether data is an ELF or COFF file, which can become a fat object.
func IsObject(data Data) (bool, error) {
	head, err := data.Head(headSize)
	if err == nil && isMachO(head) {
		err = diag.Errorf(data.Name(), "a Mach-O object cannot hold bundle sections").WithFix("compile for an ELF or COFF host")
	}
	return elfobj.HasMagic(head) || coff.HasMagic(head), err
}

func isMachO(head []byte) bool {
	magic := string(head[:min(len(head), 4)])
	return magic == "\xcf\xfa\xed\xfe" || magic == "\xce\xfa\xed\xfe"
}

// parseObject returns nil for data that is no object.
func parseObject(data Data, head []byte) (object, error) {
	switch {
	case elfobj.HasMagic(head):
		file, err := elfobj.Parse(data)
		return elfObject{file}, err
	case coff.HasMagic(head):
		file, err := coff.Parse(data)
		return coffObject{file}, err
	}
	return nil, nil
}

type elfObject struct{ *elfobj.File }

func (o elfObject) fat() (FatObject, error) { return FatObjectOfELF(o.File) }

func (o elfObject) offloadSections() (sections []Data, err error) {
	for i := range o.Sections {
		if o.Sections[i].Type != OffloadSectionType {
			continue
		}
		contents, err := o.Contents(&o.Sections[i])
		if err != nil {
			return nil, err
		}
		sections = append(sections, contents)
	}
	return sections, nil
}

func (o elfObject) rebundle(entries []Entry) (span.List, error) {
	const exclude elf.SectionFlag = 0x80000000 // SHF_EXCLUDE: kept by partial links only
	editor := o.Edit()
	editor.RemoveIf(func(s *elfobj.Section) bool { return IsBundleSection(s.Name) })
	add := func(name string, contents span.List) {
		editor.Add(elfobj.NewSection{Name: name, Type: elf.SHT_PROGBITS, Flags: exclude, Contents: contents})
	}
	for _, entry := range entries {
		add(Magic+entry.ID, span.List{entry.Data})
		add(SizeMagic+entry.ID, span.Of(o.Order.AppendUint64(nil, uint64(entry.Data.Size()))))
	}
	return editor.Spans()
}

type coffObject struct{ *coff.File }

func (o coffObject) fat() (FatObject, error) {
	var fat FatObject
	for _, section := range o.Sections {
		if id, found := strings.CutPrefix(section.Name, Magic); found {
			fat.Sections = append(fat.Sections, FatSection{Entry: Entry{ID: id, Data: section.Data}})
		}
	}
	return fat, fat.countMembers()
}

func (o coffObject) offloadSections() (sections []Data, err error) {
	for _, section := range o.Sections {
		if section.Name == OffloadSectionName {
			sections = append(sections, section.Data)
		}
	}
	return sections, nil
}

func (o coffObject) rebundle(entries []Entry) (span.List, error) {
	var sections []coff.NewSection
	for _, entry := range entries {
		sections = append(sections, coff.NewSection{Name: Magic + entry.ID, Characteristics: coff.LinkRemove | coff.MemoryRead, Data: entry.Data})
	}
	return o.Edit(IsBundleSection, sections)
}

// WriteFatObject streams the host's entry, an ELF or COFF object, with a section
// for each entry, and in ELF a size section beside it. If the host is a fat
// object already, it keeps the entries whose IDs are not given anew.
func WriteFatObject(w io.Writer, entries []Entry) error {
	at := slices.IndexFunc(entries, Entry.IsHost)
	if at < 0 {
		return diag.Errorf("", "a fat object needs a host entry")
	}
	data := entries[at].Data
	head, err := data.Head(headSize)
	if err != nil {
		return err
	}
	host, err := parseObject(data, head)
	if err != nil {
		return err
	}
	if host == nil {
		return diag.Errorf(data.Name(), "the host of a fat object must be an ELF or COFF object")
	}
	kept, err := entriesToKeep(host, entries)
	if err != nil {
		return err
	}
	all := slices.Concat(kept, entries)
	all[len(kept)+at].Data = FromBytes("", []byte{0})
	parts, err := host.rebundle(all)
	if err != nil {
		return err
	}
	return write(w, parts, nil)
}

func entriesToKeep(host object, fresh []Entry) (kept []Entry, err error) {
	fat, err := host.fat()
	if err != nil || len(fat.Sections) == 0 {
		return nil, err
	}
	slot := func(text string) ID {
		id := ParseID(text)
		return ID{Kind: id.Kind.imageKind(), Target: id.Target}
	}
	replaced := map[ID]bool{}
	for _, entry := range fresh {
		replaced[slot(entry.ID)] = true
	}
	for _, section := range fat.Sections {
		if section.IsHost() || replaced[slot(section.ID)] {
			continue
		}
		pieces, err := fat.Pieces(section)
		if err != nil {
			return nil, err
		}
		if len(pieces) > 1 {
			return nil, diag.Errorf(section.Data.Name(), "is a partial link of fat objects, so it cannot be the host of another").
				WithFix("bundle each member first, and then link them with ld -r")
		}
		kept = append(kept, Entry{ID: section.ID, Data: pieces[0]})
	}
	return kept, nil
}

// OffloadBinaries finds the containers of that family in an ELF or COFF file, in
// host bitcode, or in a file that holds nothing else. Any other file has none.
func OffloadBinaries(data Data) ([]OffloadBinary, error) {
	head, err := data.Head(headSize)
	if err != nil {
		return nil, err
	}
	var places []Data
	switch file, parseErr := parseObject(data, head); {
	case parseErr != nil:
		err = parseErr
	case file != nil:
		places, err = file.offloadSections()
	case bitcode.HasMagic(head):
		places, err = bitcode.EmbeddedObjects(data)
	case HasOffloadMagic(head):
		places = []Data{data}
	}
	var all []OffloadBinary
	for i := 0; i < len(places) && err == nil; i++ {
		var found []OffloadBinary
		found, err = ReadOffloadBinaries(places[i])
		all = append(all, found...)
	}
	return all, err
}
