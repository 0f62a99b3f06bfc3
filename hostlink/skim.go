package hostlink

import (
	"context"
	"debug/elf"
	"runtime"
	"slices"
	"sync"

	"fatlink/bundler"
	"fatlink/hostlink/attributes"
	"fatlink/hostlink/bounds"
	"fatlink/hostlink/ldline"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// skim reads the line's objects beside an early link, which needs the cores more.
// Of an ordinary object it keeps the marks alone, and returns the line without it.
// Nothing is then known of its symbols, so only the linker can say which members
// are taken.
func (l *Link) skim(ctx context.Context) *ldline.Line {
	rest := &ldline.Line{Items: slices.Clone(l.Line.Items)}
	found := make([]attributes.Input, len(rest.Items))
	// The first file stays, to tell the machine.
	first := slices.IndexFunc(rest.Items, func(item ldline.Item) bool { return item.Name == ldline.File })
	workers := max(runtime.GOMAXPROCS(0)-1, 1)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			s := skimmer{buffer: make([]byte, 32<<10), ordinary: map[attributes.Marks]bool{}}
			for i := first + 1 + worker; i < len(rest.Items) && ctx.Err() == nil; i += workers {
				if item := &rest.Items[i]; item.Name == ldline.File {
					if marks, ok := s.skim(item.Value); ok {
						found[i], item.Name = attributes.Input{Name: item.Value, Marks: marks}, "skimmed"
					}
				}
			}
		})
	}
	group.Wait()
	l.skimmed = slices.DeleteFunc(found, func(in attributes.Input) bool { return in.Name == "" })
	return rest
}

type skimmer struct {
	buffer   []byte // for one small file after another
	ordinary map[attributes.Marks]bool
}

// skim reports whether a file is an ordinary AArch64 object. All else, and every
// fault, is left for the full reading.
func (s *skimmer) skim(path string) (attributes.Marks, bool) {
	data, err := span.Open(path)
	if err != nil {
		return attributes.Marks{}, false
	}
	defer data.Close()
	contents := data
	if data.Size() <= int64(len(s.buffer)) {
		n, _ := data.ReadAt(s.buffer[:data.Size()], 0) // a short read does not parse
		contents = span.FromBytes(path, s.buffer[:n])
	}
	file, err := elfobj.Parse(contents)
	if err != nil || file.Type != elf.ET_REL || file.Machine != elf.EM_AARCH64 ||
		bundler.HasImages(file) || file.SectionOfType(linkset.DependentLibraries) != nil {
		return attributes.Marks{}, false
	}
	if code, err := bounds.CodeOf(file); err != nil || code != 0 {
		return attributes.Marks{}, false
	}
	marks, err := attributes.ReadMarks(file)
	ordinary, known := s.ordinary[marks]
	if !known {
		ordinary = marks.Ordinary(file.Order)
		s.ordinary[marks] = ordinary
	}
	return marks, ordinary && err == nil
}
