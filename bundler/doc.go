// Package bundler reads and writes the containers in which clang carries device
// code: bundles (binary, text and compressed), fat ELF and COFF objects, archives
// of them, and OffloadBinaries. docs/formats.md describes each.
//
// Readers take [Data], a range of a file, and return narrower ranges. They read
// only tables; a payload is read when it is written, by the kernel where that is
// possible. Every length from a file is checked, and a fault is an [Error] with
// the file's name and the offset. Nothing is run, and all values may be shared
// between goroutines.
//
// Where to start:
//
//   - [Images] gives the device code of a linker's input, from either family.
//   - [Containers] and [Extract] take bundles and fat objects apart, and
//     [ID.Matches] chooses among their entries. [OffloadBinaries] reads the
//     other family, and [Members] opens archives.
//   - [WriteBundle], [WriteText], [WriteFatObject], [WriteOffloadBinary] and
//     [WriteArchive] make containers.
//
// Functions with a parameter named llvm write for the tools and runtime of that
// major version of LLVM, or of version 22 if it is 0.
package bundler
