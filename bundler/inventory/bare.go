package inventory

// clang 14's own link puts OpenMP images in .rodata with no container. Only
// their symbols mark them, so a stripped program shows none.

import (
	"bytes"
	"debug/elf"
	"strconv"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/elfobj"
)

func bareImages(file *elfobj.File) ([]Container, error) {
	if file.Section("omp_offloading_entries") == nil || file.Section(bundler.OffloadSectionName) != nil {
		return nil, nil
	}
	symbols, err := file.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	var containers []Container
	for _, symbol := range symbols {
		section := &file.Sections[symbol.Section]
		if !strings.HasPrefix(symbol.Name, ".omp_offloading.device_image") || section.Name != ".rodata" {
			continue
		}
		data, err := file.Data.Slice(symbol.Name, section.Offset+symbol.Value-section.Addr, symbol.Size)
		if err != nil {
			return nil, err
		}
		if head, _ := data.Head(headSize); !elfobj.HasMagic(head) {
			continue // the table of images, whose name starts alike
		}
		target, err := targetOfCode(data)
		if err != nil {
			return nil, err
		}
		image := imageOf(bundler.OpenMP, target, bundler.PayloadOf(data))
		containers = append(containers, Container{Type: Bare, Section: section.Name, Data: data, Images: []Image{image}, Registered: true})
	}
	return containers, nil
}

const machineCUDA elf.Machine = 190

func targetOfCode(data bundler.Data) (bundler.Target, error) {
	code, err := elfobj.Parse(data)
	if err != nil {
		return bundler.Target{}, err
	}
	switch code.Machine {
	case machineCUDA:
		return bundler.Target{Triple: "nvptx64-nvidia-cuda", Arch: "sm_" + strconv.Itoa(int(code.Flags&0xff))}, nil
	case elf.EM_AMDGPU:
		// The metadata names the target, in a string that ends at a MessagePack tag.
		const triple = "amdgcn-amd-amdhsa"
		notes, err := code.Bytes(code.SectionOfType(elf.SHT_NOTE))
		_, arch, _ := bytes.Cut(notes, []byte(triple+"--"))
		if end := bytes.IndexFunc(arch, func(r rune) bool { return r <= ' ' || r > 'z' }); end >= 0 {
			arch = arch[:end]
		}
		return bundler.NewTarget(triple, string(arch)), err
	}
	return bundler.NewTarget(strings.ToLower(strings.TrimPrefix(code.Machine.String(), "EM_"))+"-unknown-linux-gnu", ""), nil
}
