package bundler

// A fat object is a host object with one section for each entry, named by the
// magic and the ID. The host's section holds a single zero byte, which stands
// for the object around it.
//
// A partial link (ld -r) joins sections of equal name, and with them the
// payloads of all members. A size section beside each bundle section holds the
// payload's length as a u64; these are joined too, and so record the cuts.

import (
	"errors"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
)

// SizeMagic opens the name of a size section. The ID follows.
const SizeMagic = "__CLANG_OFFLOAD_BUNDLE_SIZE__"

// FatObject is the bundle sections of an object, unread.
type FatObject struct {
	Sections []FatSection // in file order; none for an ordinary object

	order elfobj.ByteOrder
	// members counts the fat objects that were linked into this one, by the
	// host's sections. It is 0 if there are none.
	members int
}

// FatSection is one bundle section, with the payloads of all members that have its ID.
type FatSection struct {
	Entry
	sizes Data
}

// IsBundleSection reports whether a section of this name is a bundle or size section.
func IsBundleSection(name string) bool {
	return strings.HasPrefix(name, Magic) || strings.HasPrefix(name, SizeMagic)
}

// FatObjectOfELF finds the bundle sections of a parsed ELF file.
func FatObjectOfELF(file *elfobj.File) (FatObject, error) {
	fat := FatObject{order: file.Order}
	var sizes map[string]Data
	for i := range file.Sections {
		section := &file.Sections[i]
		if !IsBundleSection(section.Name) {
			continue
		}
		contents, err := file.Contents(section)
		if err != nil {
			return fat, err
		}
		if id, isPayload := strings.CutPrefix(section.Name, Magic); isPayload {
			fat.Sections = append(fat.Sections, FatSection{Entry: Entry{ID: id, Data: contents}})
			continue
		}
		if sizes == nil {
			sizes = map[string]Data{}
		}
		sizes[section.Name[len(SizeMagic):]] = contents
	}
	for i := range fat.Sections {
		section := &fat.Sections[i]
		section.sizes = sizes[section.ID]
		delete(sizes, section.ID)
	}
	return fat, fat.countMembers()
}

// IsHost reports whether the entry is the host's.
func (e Entry) IsHost() bool { return strings.HasPrefix(e.ID, string(Host)+"-") }

func (f *FatObject) countMembers() error {
	for _, section := range f.Sections {
		if !section.IsHost() {
			continue
		}
		placeholders, err := section.holdsPlaceholders()
		if err != nil {
			return err
		}
		if placeholders {
			f.members += int(section.Data.Size())
			continue
		}
		// Early bundlers stored the whole host object.
		pieces, _ := FatObject{order: f.order}.Pieces(section)
		f.members += len(pieces)
	}
	return nil
}

func (s FatSection) holdsPlaceholders() (bool, error) {
	if !s.IsHost() {
		return false, nil
	}
	rest, err := skipZeros(s.Data)
	return rest.Size() == 0, err
}

// Pieces returns the payload of each member that has the section, in link order.
// It cuts by the size section if that adds up, and else by the payloads' own
// framing. It never returns payloads that may be glued together.
func (f FatObject) Pieces(section FatSection) ([]Data, error) {
	pieces, total, err := f.cutBySizes(section)
	switch {
	case err != nil:
		return nil, err
	case len(pieces) > 0 && total == uint64(section.Data.Size()):
		return pieces, nil
	case section.sizes.Size() == 0 && (f.members == 1 || section.Data.Size() <= 1):
		return []Data{section.Data}, nil
	}
	pieces, err = splitByFraming(section.Data)
	if err == nil && len(pieces) == 0 {
		err = errNoFraming
	}
	switch {
	case !errors.Is(err, errNoFraming):
		return pieces, err
	case section.sizes.Size() > 0:
		return nil, section.cannotSplit("its sizes add up to %d of %d bytes", total, section.Data.Size())
	case f.members > 1:
		return nil, section.cannotSplit("it has no size section, though %d objects were linked into this one", f.members)
	}
	return []Data{section.Data}, nil
}

func (s FatSection) cannotSplit(format string, args ...any) error {
	return diag.Errorf(s.Data.Name(), "cannot split the section of %q at offset %#x: "+format+", and not all of its payloads are ELF or bitcode",
		append([]any{s.ID, s.Data.Offset()}, args...)...).
		WithFix("bundle every member with fatlink, which records sizes, or use the members from before the partial link")
}

// cutBySizes returns the sum of the sizes, and pieces that are right if it is the section's size.
func (f FatObject) cutBySizes(section FatSection) (pieces []Data, total uint64, err error) {
	switch size := section.sizes.Size(); {
	case size%8 != 0:
		return nil, 0, section.sizes.Damaged(0, "the size section of %q has %d bytes, not a multiple of 8", section.ID, size)
	case size/8 > MaxPieces:
		return nil, 0, overLimit(section.Data, "the number of members", MaxPieces)
	}
	sizes, err := section.sizes.Bytes()
	if err != nil {
		return nil, 0, err
	}
	for ; len(sizes) > 0; sizes = sizes[8:] {
		size := f.order.Uint64(sizes)
		piece, err := section.Data.Slice("", total, size)
		if err != nil {
			return nil, max(total+size, size), nil //nolint:nilerr // the caller falls back on framing
		}
		pieces, total = append(pieces, piece), total+size
	}
	return pieces, total, nil
}
