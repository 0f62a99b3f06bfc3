package bundler

import (
	"debug/elf"
	"strings"

	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
)

// Images returns the device images that a relocatable input carries for linking,
// in file order and unread. The input may be an ELF object with containers of
// either family, partially linked or not; host bitcode; or a bare container.
// Anything else has none. Host entries and empty ones are left out.
func Images(data Data) ([]Image, error) {
	head, err := data.Head(len(Magic))
	switch {
	case err != nil:
		return nil, err
	case elfobj.HasMagic(head):
		file, err := elfobj.Parse(data)
		if err != nil {
			return nil, err
		}
		return ImagesOfELF(file)
	case bitcode.HasMagic(head):
		return embeddedImages(data)
	case HasOffloadMagic(head):
		return appendOffloadImages(nil, data)
	case HasBundleMagic(head):
		return bundleImages(data)
	}
	return nil, nil
}

// HasImages reports, by its section headers alone, whether ImagesOfELF may find any.
func HasImages(file *elfobj.File) bool {
	for i := range file.Sections {
		if section := &file.Sections[i]; awaitsLink(section) || strings.HasPrefix(section.Name, Magic) {
			return true
		}
	}
	return false
}

// awaitsLink tells a compiler's OffloadBinaries from the allocated ones, which
// hold images that are linked and registered already.
func awaitsLink(section *elfobj.Section) bool {
	return section.Type == OffloadSectionType && section.Flags&elf.SHF_ALLOC == 0
}

// ImagesOfELF is Images for a file that is parsed already.
func ImagesOfELF(file *elfobj.File) ([]Image, error) {
	var images []Image
	for i := range file.Sections {
		if !awaitsLink(&file.Sections[i]) {
			continue
		}
		contents, err := file.Contents(&file.Sections[i])
		if err != nil {
			return nil, err
		}
		if images, err = appendOffloadImages(images, contents); err != nil {
			return nil, err
		}
	}
	fat, err := FatObjectOfELF(file)
	if err != nil {
		return nil, err
	}
	for _, section := range fat.Sections {
		if section.IsHost() {
			continue
		}
		pieces, err := fat.Pieces(section)
		if err != nil {
			return nil, err
		}
		if images, err = appendPayloads(images, section.ID, pieces...); err != nil {
			return nil, err
		}
	}
	return images, nil
}

func embeddedImages(hostBitcode Data) ([]Image, error) {
	objects, err := bitcode.EmbeddedObjects(hostBitcode)
	if err != nil {
		return nil, err
	}
	var images []Image
	for _, object := range objects {
		if images, err = appendOffloadImages(images, object); err != nil {
			return nil, err
		}
	}
	return images, nil
}

func appendOffloadImages(images []Image, data Data) ([]Image, error) {
	containers, err := ReadOffloadBinaries(data)
	if err != nil {
		return nil, err
	}
	for _, container := range containers {
		for _, entry := range container.Entries {
			if entry.Data.Size() == 0 || container.Version > 1 && entry.Flags&metadataOnly != 0 {
				continue
			}
			image := entry.Image()
			// The packager goes by a file's extension, which may say nothing or mislead.
			if format, err := FormatOf(image.Data, image.Target); err != nil {
				return nil, err
			} else if format != UnknownFormat {
				image.Format = format
			}
			images = append(images, image)
		}
	}
	return images, nil
}

func bundleImages(data Data) ([]Image, error) {
	bundles, err := ReadBundles(data)
	if err != nil {
		return nil, err
	}
	var expansion Expansion
	for _, bundle := range bundles {
		if bundle.Compressed == nil {
			continue
		}
		if err := expansion.add(bundle.Data, 0, bundle.Compressed.PlainSize); err != nil {
			return nil, err
		}
	}
	var images []Image
	for _, bundle := range bundles {
		entries, err := bundle.Entries()
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if images, err = appendPayloads(images, entry.ID, entry.Data); err != nil {
				return nil, err
			}
		}
	}
	return images, nil
}

func appendPayloads(images []Image, storedID string, payloads ...Data) ([]Image, error) {
	id := ParseID(storedID)
	if id.Target.Arch == AMDSPIRV().Arch { // HIP's default driver files it under amdgcn, when it compiles for that too
		id.Target = AMDSPIRV()
	}
	for _, payload := range payloads {
		if id.Kind == Host || payload.Size() == 0 {
			continue
		}
		format, err := FormatOf(payload, id.Target)
		if err != nil {
			return nil, err
		}
		images = append(images, Image{Kind: id.Kind.imageKind(), Target: id.Target, Format: format, Data: payload})
	}
	return images, nil
}
