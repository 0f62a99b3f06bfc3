package register

import (
	"debug/elf"

	"fatlink/bundler"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

const (
	registerLib   = "__tgt_register_lib"
	unregisterLib = "__tgt_unregister_lib"
)

// registerImages hands libomptarget a descriptor, which points to one row for
// each image. Both are four words:
//
//	descriptor:  i32 count  rows  first entry  end of entries
//	row:         start      end   first entry  end of entries
func (b *builder) registerImages() {
	const size = 4 * pointerSize
	start, stop := b.entryBounds()
	images, offsets := b.addOffloadBinaries()
	if b.EmptyTable {
		// The runtime tells tables apart by their first address, which an empty
		// section would share with the table of a finished partial link.
		start, stop = images, images
	}
	pointToEntries := func(r *record, at int64) {
		r.point(at+2*pointerSize, start, 0)
		r.point(at+3*pointerSize, stop, 0)
	}

	rows := b.newRecord(size * int64(len(b.Images)))
	for i, image := range b.Images {
		at := size * int64(i)
		rows.point(at, images, offsets[i])
		rows.point(at+pointerSize, images, offsets[i]+image.Data.Size())
		pointToEntries(rows, at)
	}
	head := b.newRecord(size)
	head.put(field{0, 4}, uint64(len(b.Images)))
	head.point(pointerSize, b.addRecord(".data.rel.ro.images", ".omp_offloading.device_images", rows), 0)
	pointToEntries(head, 0)
	descriptor := b.addRecord(".data.rel.ro.descriptor", ".omp_offloading.descriptor", head)

	b.constructor(".omp_offloading.descriptor_",
		func() { b.call(registerLib, address{symbol: descriptor}) },
		func() { b.call(unregisterLib, address{symbol: descriptor}) })
}

// addOffloadBinaries stores each image behind an OffloadBinary header, and gives
// the images' offsets. The header is for tools: the runtime gets the bare image,
// the only form that all of its versions take.
func (b *builder) addOffloadBinaries() (section symbol, offsets []int64) {
	s := elfobj.NewSection{Name: bundler.OffloadSectionName, Type: bundler.OffloadSectionType, Align: 8}
	if b.Suffix != "" {
		// LLVM's linker wrapper would link every section of that type again.
		s.Name, s.Type = s.Name+".relocatable", elf.SHT_PROGBITS
	}
	var size int64
	for _, image := range b.Images {
		image.Kind = bundler.OpenMP
		header, padding := bundler.OffloadBinaryHeader(image, 0)
		offsets = append(offsets, size+int64(len(header)))
		s.Contents = append(s.Contents, span.FromBytes("", header), image.Data, span.FromBytes("", make([]byte, padding)))
		size += int64(len(header)+padding) + image.Data.Size()
	}
	return b.define(".omp_offloading.device_image", b.addImages(s), size), offsets
}
