package inventory

import (
	"debug/elf"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/bitcode"
	"fatlink/internal/coff"
	"fatlink/internal/elfobj"
)

func readFile(data bundler.Data) ([]Container, error) {
	head, err := data.Head(headSize)
	switch {
	case err != nil:
		return nil, err
	case HasMagic(head):
		return Scan(data)
	case elfobj.HasMagic(head):
		return readELF(data)
	case coff.HasMagic(head):
		return readCOFF(data)
	case bitcode.HasMagic(head):
		return readBitcode(data)
	}
	return wholeFile(data, TextBundle)
}

// wholeFile lists a text bundle or a fat object, if data is one.
func wholeFile(data bundler.Data, containerType Type) ([]Container, error) {
	bundles, err := bundler.Containers(data, bundler.AnyComment)
	if err != nil || len(bundles) == 0 {
		return nil, err
	}
	c, err := ofBundle(bundles[0], containerType)
	return []Container{c}, err
}

// PrelinkedSection holds the fat binaries that nvcc leaves for a device link.
const PrelinkedSection = "__nv_relfatbin"

// LargeSection is where images of a gigabyte or more are, on x86-64. Linkers
// merge the sections whose names start so.
const LargeSection = ".lrodata"

// HoldsContainers reports whether sections of this name hold containers end to end.
func HoldsContainers(name string) bool {
	switch strings.TrimPrefix(name, LargeSection) {
	case bundler.FatBinarySection, ".nv_fatbin", ".nv_fatb", PrelinkedSection,
		bundler.OffloadSectionName, bundler.OffloadSectionName + ".relocatable":
		return true
	}
	return false
}

// Section lists the containers in one section of an ELF file. The sections of a
// fat object are no containers, but parts of one.
func Section(file *elfobj.File, section *elfobj.Section) ([]Container, error) {
	scan := Scan
	if section.Name == LargeSection {
		scan = scanStart
	} else if section.Type != bundler.OffloadSectionType && !HoldsContainers(section.Name) {
		return nil, nil
	}
	contents, err := file.Contents(section)
	if err != nil {
		return nil, err
	}
	containers, err := scan(contents)
	for i := range containers {
		containers[i].Registered = containers[i].Type == OffloadBinary && section.Flags&elf.SHF_ALLOC != 0
	}
	return inSection(section.Name, containers), err
}

func inSection(name string, containers []Container) []Container {
	for i := range containers {
		containers[i].Section = name
	}
	return containers
}

func readELF(data bundler.Data) ([]Container, error) {
	file, err := elfobj.Parse(data)
	if err != nil {
		return nil, err
	}
	var all []Container
	isFat := false
	for i := range file.Sections {
		containers, err := Section(file, &file.Sections[i])
		if err != nil {
			return nil, err
		}
		all, isFat = append(all, containers...), isFat || strings.HasPrefix(file.Sections[i].Name, bundler.Magic)
	}
	var more []Container
	switch {
	case isFat:
		more, err = wholeFile(data, FatObject)
	case file.Type != elf.ET_REL:
		more, err = bareImages(file)
	}
	return append(all, more...), err
}

func readCOFF(data bundler.Data) ([]Container, error) {
	file, err := coff.Parse(data)
	if err != nil {
		return nil, err
	}
	var all []Container
	for _, section := range file.Sections {
		if HoldsContainers(section.Name) {
			containers, err := Scan(section.Data)
			if err != nil {
				return nil, err
			}
			all = append(all, inSection(section.Name, containers)...)
		}
	}
	fat, err := wholeFile(data, FatObject)
	return append(all, fat...), err
}

func readBitcode(data bundler.Data) ([]Container, error) {
	file, err := bitcode.Parse(data)
	if err != nil {
		return nil, err
	}
	arrays, err := file.PlacedIn(HoldsContainers)
	var all []Container
	for i := 0; i < len(arrays) && err == nil; i++ {
		var containers []Container
		containers, err = Scan(bundler.FromBytes(data.Name(), arrays[i].Bytes))
		all = append(all, inSection(arrays[i].Section, containers)...)
	}
	return all, err
}
