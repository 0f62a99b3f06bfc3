package gputest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fatlink/internal/bitcode"
	"fatlink/internal/testenv"
)

func readImage(t testing.TB, path string) Image {
	image := Image{Functions: map[string]string{}, Descriptors: map[string]string{}, Metadata: map[string]string{}, Variables: map[string]string{}}
	data := must(os.ReadFile(path))(t)
	if bitcode.HasMagic(data) {
		image.readBitcode(t, path)
		return image
	}
	const versionOffset = 20 // a cubin has its toolkit's version there, which debug/elf refuses
	data[versionOffset] = byte(elf.EV_CURRENT)
	file := must(elf.NewFile(bytes.NewReader(data)))(t)
	const flagsOffset = 48 // they name the processor and its features
	image.Target = fmt.Sprintf("%v, ABI %d, flags %#x", file.Machine, file.ABIVersion, binary.LittleEndian.Uint32(data[flagsOffset:]))
	image.readObjects(t, file)
	if file.Machine == elf.EM_CUDA {
		image.readCubin(t, file)
	} else {
		image.readInstructions(t, path)
	}
	if file.Machine == elf.EM_AMDGPU {
		image.readKernelMetadata(t, path)
	}
	return image
}

func llvm(t testing.TB, tool string, args ...string) string {
	return testenv.Run(t, "", testenv.Tool(t, tool+"-22"), args...)
}

// readObjects reads the global data symbols. AMD's kernel descriptors are among them.
func (image *Image) readObjects(t testing.TB, file *elf.File) {
	const cudaObject = 13 // the symbol type of variables in a cubin
	for _, symbol := range must(file.Symbols())(t) {
		kind := elf.ST_TYPE(symbol.Info)
		if kind != elf.STT_OBJECT && kind != cudaObject || elf.ST_BIND(symbol.Info) == elf.STB_LOCAL ||
			symbol.Section == elf.SHN_UNDEF || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		value := make([]byte, symbol.Size)
		if section := file.Sections[symbol.Section]; section.Type == elf.SHT_PROGBITS {
			must(section.ReadAt(value, int64(symbol.Value-section.Addr)))(t)
		}
		if kernel, ok := strings.CutSuffix(symbol.Name, ".kd"); ok {
			clear(value[16:24]) // the distance to the code
			image.Descriptors[kernel] = hex.EncodeToString(value)
		} else {
			image.Variables[symbol.Name] = hex.EncodeToString(value)
		}
	}
}

// readCubin reads the sections of which a cubin has one for each function.
func (image *Image) readCubin(t testing.TB, file *elf.File) {
	for _, section := range file.Sections {
		for prefix, table := range map[string]map[string]string{
			".text.": image.Functions, ".nv.constant0.": image.Descriptors, ".nv.info.": image.Metadata,
		} {
			if name, ok := strings.CutPrefix(section.Name, prefix); ok {
				table[name] = hex.Dump(must(section.Data())(t))
			}
		}
	}
}

// readInstructions disassembles each function. Local functions that share a name
// count as one if they are equal, and are put end to end otherwise.
func (image *Image) readInstructions(t testing.TB, path string) {
	listing := llvm(t, "llvm-objdump", "-d", "--no-show-raw-insn", "--no-leading-addr", path)
	label := regexp.MustCompile(`(?m)^.*?<(.*)>:$`)
	bodies := label.Split(listing, -1)[1:]
	for i, match := range label.FindAllStringSubmatch(listing, -1) {
		// Padding before the first function goes by the section's name.
		if name, text := match[1], instructions(bodies[i]); text != "" && text != image.Functions[name] {
			image.Functions[name] += text
		}
	}
}

// instructions leaves out padding, and the distance in the two additions after s_getpc_b64.
func instructions(body string) string {
	var kept []string
	distances := 0
	for line := range strings.Lines(body) {
		instruction, _, _ := strings.Cut(line, "//")
		instruction = strings.TrimSpace(instruction)
		switch {
		case instruction == "" || instruction == "...":
			continue
		case strings.HasPrefix(instruction, "s_getpc_b64"):
			distances = 2
		case distances > 0 && strings.HasPrefix(instruction, "s_add"):
			instruction = instruction[:strings.LastIndexByte(instruction, ',')]
			distances--
		}
		kept = append(kept, instruction+"\n")
	}
	padding := []string{"s_nop 0\n", "s_code_end\n", "v_cndmask_b32_e32 v0, s0, v0, vcc\n"}
	for len(kept) > 0 && slices.Contains(padding, kept[len(kept)-1]) {
		kept = kept[:len(kept)-1]
	}
	return strings.Join(kept, "")
}

// readKernelMetadata splits the notes by kernel; each partition writes its own note.
func (image *Image) readKernelMetadata(t testing.TB, path string) {
	kernel := regexp.MustCompile(`(?m)^  - \.\w+:.*\n(    .*\n)+`)
	name := regexp.MustCompile(`(?m)^    \.name: +(.*)$`)
	for _, text := range kernel.FindAllString(llvm(t, "llvm-readelf", "--notes", path), -1) {
		image.Metadata[name.FindStringSubmatch(text)[1]] = text
	}
}

func (image *Image) readBitcode(t testing.TB, path string) {
	image.Target = "bitcode"
	function := regexp.MustCompile(`(?ms)^define [^@]*@([^(]+)\(.*?^}`)
	for _, match := range function.FindAllStringSubmatch(llvm(t, "llvm-dis", path, "-o", "-"), -1) {
		image.Functions[match[1]] = match[0]
	}
}
