package hostlink

import (
	"os"

	"fatlink/hostlink/ldline"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// withLinked reads the linker's output, unless that is no ELF file that can be read back.
func withLinked(output string, use func(*elfobj.File) error) error {
	if info, err := os.Stat(output); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // such as /dev/null
	}
	data, err := span.Open(output)
	if err != nil {
		return err
	}
	defer data.Close()
	if head, err := data.Head(elfobj.HeaderSize); err != nil || !elfobj.HasMagic(head) {
		return err
	}
	linked, err := elfobj.Parse(data)
	if err != nil {
		return err
	}
	return use(linked)
}

// checkEntries is the defence that needs no report from the linker. The output
// must have no more entries than the objects that fatlink knows of: the others
// would be registered, and be in no image.
func (l *Link) checkEntries(set *linkset.Set) error {
	if l.Line.OutputKind() == ldline.Relocatable || l.Line.AllowsDuplicates() {
		return nil // its table is renamed, or one object may be in it twice
	}
	var known uint64
	for _, t := range set.Taken {
		known += t.EntryBytes()
	}
	return withLinked(l.Line.Output(), func(linked *elfobj.File) error {
		// A section may be padded to its alignment, for precise capability bounds.
		var padding uint64
		for _, section := range linked.Sections {
			if abi, _ := linkset.EntrySection(section.Name); abi != linkset.NoEntries {
				padding += max(section.Align, 1) - 1
			}
		}
		if (&linkset.Object{ELF: linked}).EntryBytes() <= known+padding {
			return nil
		}
		return diag.Errorf(l.Line.Output(), "%s linked kernels from a file that its command line does not show, and no image has them", l.Linker.Path).
			WithFix("name each object and static library with device code on the line itself")
	})
}

// RemoveOutput deletes what a failed link wrote, which a build tool would take
// as up to date. A file that no linker touched stays.
func (l *Link) RemoveOutput() {
	path := l.Line.Output()
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && l.outputBefore != "" && facts.StampOf(info) != l.outputBefore {
		_ = os.Remove(path) // the link's own failure is the one to report
	}
}
