package register

import (
	"debug/elf"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// fatbinRuntime is what differs between CUDA's runtime and HIP's. An empty name
// is a function that the runtime lacks.
type fatbinRuntime struct {
	magic                        uint64
	imageSection, wrapperSection string
	imageAlign                   uint64
	begin, end, unregister       string
	kernel, variable, managed    string
	surface, texture             string
}

func runtimeOf(kind bundler.Kind) fatbinRuntime {
	prefix := "__" + string(kind)
	r := fatbinRuntime{
		begin: prefix + "RegisterFatBinary", unregister: prefix + "UnregisterFatBinary",
		kernel: prefix + "RegisterFunction", variable: prefix + "RegisterVar", managed: prefix + "RegisterManagedVar",
	}
	if kind == bundler.CUDA {
		// CUDA 12 removed surface and texture references, and their functions.
		r.magic, r.imageSection, r.wrapperSection, r.imageAlign = 0x466243b1, ".nv_fatbin", ".nvFatBinSegment", 16
		r.end = prefix + "RegisterFatBinaryEnd"
		return r
	}
	// The runtime maps code objects from the file, so they must start on pages.
	r.magic, r.imageSection, r.wrapperSection, r.imageAlign = 0x48495046, ".hip_fatbin", ".hipFatBinSegment", 4096
	r.surface, r.texture = prefix+"RegisterSurface", prefix+"RegisterTexture"
	return r
}

func (r fatbinRuntime) functions() []string {
	all := []string{r.begin, r.end, r.unregister, r.kernel, r.variable, r.managed, r.surface, r.texture, atExit}
	return slices.DeleteFunc(all, func(name string) bool { return name == "" })
}

const (
	fatbinSymbol = "__hip_fatbin"
	handleSymbol = "__hip_gpubin_handle"
)

// IsFatbinSymbol reports whether an undefined symbol of this name is one for
// Object.Defines. Since clang 19 the names end in the translation unit's hash.
func IsFatbinSymbol(name string) bool {
	return name == fatbinSymbol || strings.HasPrefix(name, fatbinSymbol+"_") || isHandleSymbol(name)
}

func isHandleSymbol(name string) bool {
	return name == handleSymbol || strings.HasPrefix(name, handleSymbol+"_")
}

func (b *builder) registerFatbin() error {
	runtime, prefix := runtimeOf(b.Kind), "."+string(b.Kind)+"."
	fatbin, handle := b.addFatbin(runtime, prefix)
	if b.Layout == NoEntries {
		return nil
	}
	managed, err := b.managedVariables()
	if err != nil {
		return err
	}
	wrapper := b.newRecord(3 * pointerSize)
	wrapper.put(field{0, 4}, runtime.magic)
	wrapper.put(field{4, 4}, 1) // version
	wrapper.point(pointerSize, fatbin, 0)

	b.constructor(prefix+"fatbin_", func() {
		b.call(runtime.begin, address{symbol: b.addRecord(runtime.wrapperSection, ".fatbin_wrapper", wrapper)})
		b.machine.storeResult(handle)
		start, stop := b.entryBounds()
		b.registerEntries(runtime, variable(handle), b.Layout, address{symbol: start}, address{symbol: stop})
		if len(managed) > 0 {
			start, stop := b.addManagedEntries(managed)
			b.registerEntries(runtime, variable(handle), Layout56, start, stop)
		}
		if runtime.end != "" {
			b.call(runtime.end, variable(handle))
		}
	}, func() {
		// Objects that register themselves share the handle. The first of them to
		// finish unregisters the fat binary, and clears it.
		b.when(variable(handle), differs, constant(0), func() { b.call(runtime.unregister, variable(handle)) })
	})
	return nil
}

// addFatbin adds the fat binary and the variable for the runtime's handle to it,
// each under all of the names that other objects know it by.
func (b *builder) addFatbin(runtime fatbinRuntime, prefix string) (fatbin, handle symbol) {
	data := b.Images[0].Data
	imageSection := b.addImages(elfobj.NewSection{
		Name: runtime.imageSection, Type: elf.SHT_PROGBITS, Align: runtime.imageAlign, Contents: span.List{data},
	})
	storage := elfobj.NewSection{Name: ".bss", Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: pointerSize, Size: pointerSize}
	if slices.ContainsFunc(b.Defines, isHandleSymbol) {
		storage.Name, storage.Type, storage.Contents = ".hip_gpubin_handle", elf.SHT_PROGBITS, span.Of(make([]byte, pointerSize))
	}
	handleSection := b.AddSection(storage)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(b.Defines))) {
		s := elfobj.Symbol{Name: name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), Other: uint8(elf.STV_PROTECTED), Section: imageSection}
		if isHandleSymbol(name) {
			s.Section = handleSection
		}
		b.AddSymbol(s)
	}
	return b.define(".fatbin_image", imageSection, data.Size()), b.define(prefix+"binary_handle", handleSection, pointerSize)
}

// The types of an entry that is no kernel, in the low bits of its flags.
const (
	variableEntry constant = iota
	managedEntry
	surfaceEntry
	textureEntry
)

// registerEntries emits the loop over a table of entries.
func (b *builder) registerEntries(runtime fatbinRuntime, handle operand, layout Layout, start, stop address) {
	f := layout.fields()
	entryType := bits{f.flags, 0, 3}
	extern, readOnly, normalized := bits{f.flags, 3, 1}, bits{f.flags, 4, 1}, bits{f.flags, 5, 1}
	callFor := func(wanted constant, function string, arguments ...operand) {
		if function != "" {
			b.when(entryType, equals, wanted, func() { b.call(function, append([]operand{handle}, arguments...)...) })
		}
	}
	const none = constant(0)

	b.forEach(start, stop, int64(layout), func() {
		if layout == Layout56 {
			// HIP's number changed with LLVM 21.
			current := b.jumpIf(f.kind, equals, constant(b.Kind.Number(0)))
			otherKind := b.jumpIf(f.kind, differs, constant(b.Kind.Number(20)))
			b.land(current)
			defer b.land(otherKind)
		}
		b.when(f.size, equals, none, func() {
			b.call(runtime.kernel, handle, f.addr, f.name, f.name, constant(-1), none, none, none, none, none)
		})
		b.when(f.size, differs, none, func() {
			callFor(variableEntry, runtime.variable, f.addr, f.name, f.name, extern, f.size, readOnly, none)
			if layout == Layout56 {
				callFor(managedEntry, runtime.managed, f.aux, f.addr, f.name, f.size, f.data)
			}
			callFor(surfaceEntry, runtime.surface, f.addr, f.name, f.name, f.data, extern)
			callFor(textureEntry, runtime.texture, f.addr, f.name, f.name, f.data, normalized, extern)
		})
	})
}
