package bundler

import "fatlink/internal/span"

// Kind is the programming model that an image serves.
type Kind string

// The offload kinds.
const (
	OpenMP Kind = "openmp"
	CUDA   Kind = "cuda"
	HIP    Kind = "hip"
	SYCL   Kind = "sycl"
)

// Format is what an image's bytes are. The values are OffloadBinary's image kinds.
type Format uint16

// The image formats.
const (
	UnknownFormat Format = iota
	Object
	Bitcode
	Cubin
	Fatbinary
	PTX
	SPIRV
)

// Target is a device that code is compiled for. Equal devices give equal values.
type Target struct {
	Triple string // as clang spells it, with no empty last field: amdgcn-amd-amdhsa
	Arch   string // a target ID with sorted features, such as gfx90a:xnack+; empty for generic code
}

// Image is the device code of one translation unit for one target, from a
// container of either family.
type Image struct {
	Kind     Kind
	Target   Target
	Format   Format
	Features string // clang's target features, such as +ptx88
	Data     span.Span
}
