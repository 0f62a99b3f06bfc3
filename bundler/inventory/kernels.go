package inventory

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
)

// Kernels returns the sorted names of the kernels in an image of ELF, bitcode or
// PTX. Other formats give none.
func Kernels(image bundler.Data, target bundler.Target) ([]string, error) {
	format, err := bundler.FormatOf(image, target)
	var names []string
	switch format {
	case bundler.Object, bundler.Cubin:
		names, err = kernelsOfELF(image)
	case bundler.Bitcode:
		names, err = kernelsOfBitcode(image)
	case bundler.PTX:
		names, err = kernelsOfPTX(image)
	default:
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// isTargetRegion knows an OpenMP kernel by its name, which is all that marks one
// on a CPU. The name ends in a line number and perhaps a count; the functions
// that are outlined from a region add words to it.
func isTargetRegion(name string) bool {
	line := strings.LastIndex(name, "_l")
	return strings.HasPrefix(name, "__omp_offloading_") && line >= 0 && strings.Trim(name[line+2:], "0123456789_") == ""
}

func kernelsOfELF(image bundler.Data) ([]string, error) {
	const cudaEntry = 0x10 // in st_other
	file, err := elfobj.Parse(image)
	if err != nil {
		return nil, err
	}
	table := elf.SHT_SYMTAB
	if file.SectionOfType(table) == nil {
		table = elf.SHT_DYNSYM
	}
	symbols, err := file.Symbols(table)
	var names []string
	for i := range symbols {
		s := &symbols[i]
		name, isKernel := s.Name, s.Type() == elf.STT_FUNC
		switch file.Machine {
		case elf.EM_AMDGPU:
			name, isKernel = strings.CutSuffix(name, ".kd") // a kernel's descriptor
		case machineCUDA:
			isKernel = isKernel && s.Other&cudaEntry != 0
		default:
			isKernel = isKernel && isTargetRegion(name)
		}
		if isKernel && !s.Undefined() {
			names = append(names, name)
		}
	}
	return names, err
}

func kernelsOfBitcode(image bundler.Data) ([]string, error) {
	modules, err := bitcode.ReadModules(image, bitcode.Outline)
	var names []string
	for _, module := range modules {
		for _, global := range module.Globals {
			if global.Kind == bitcode.Function && global.Defined && (global.Kernel || isTargetRegion(global.Name)) {
				names = append(names, global.Name)
			}
		}
	}
	return names, err
}

// kernelsOfPTX finds the lines of the form ".visible .entry NAME(".
func kernelsOfPTX(image bundler.Data) ([]string, error) {
	text, err := image.Bytes()
	var names []string
	for line := range bytes.Lines(text) {
		before, after, found := bytes.Cut(line, []byte(".entry"))
		if !found || bytes.Contains(before, []byte("//")) || bytes.Contains(before, []byte(".extern")) {
			continue
		}
		name, _, _ := bytes.Cut(after, []byte("("))
		if words := bytes.Fields(name); len(words) > 0 {
			names = append(names, string(words[0]))
		}
	}
	return names, err
}
