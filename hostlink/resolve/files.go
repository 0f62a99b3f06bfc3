package resolve

import (
	"context"
	"debug/elf"
	"os"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/ar"
	"fatlink/internal/bitcode"
	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
)

// file is an input, told apart by its content and never by its name.
type file struct {
	path    string
	data    span.Span
	object  *linkset.Object
	archive *linkset.Archive
	shared  *linkset.Shared
	parsed  *script
	err     error
	// pipe says that only the linker may read it, since it can be read once. It
	// passes for an empty script.
	pipe bool
}

func (f *file) isScript() bool {
	return f.err == nil && f.object == nil && f.archive == nil && f.shared == nil
}

// maxOpenArchives is how many archives keep their descriptors. Other files give
// theirs up at once, so that no link is limited by ulimit -n.
const maxOpenArchives = 256

// files opens each file once.
type files struct {
	readsMembers bool
	facts        facts.Store

	byPath    map[string]*file
	libraries map[int64][]*file // by size, to find one file behind two paths
	ordered   []*file
	held      int
}

func newFiles(readsMembers bool, store facts.Store) *files {
	return &files{readsMembers: readsMembers, facts: store, byPath: map[string]*file{}, libraries: map[int64][]*file{}}
}

// openAll opens the line's own files side by side.
func (fs *files) openAll(ctx context.Context, paths []string) error {
	seen := make(map[string]bool, len(paths))
	paths = slices.DeleteFunc(paths, func(path string) bool {
		repeated := seen[path]
		seen[path] = true
		return repeated
	})
	opened := make([]*file, len(paths))
	err := parallel.Each(ctx, len(paths), func(i int) error {
		opened[i] = fs.read(paths[i], len(paths) <= maxOpenArchives)
		return nil
	})
	if err != nil {
		return err
	}
	for i, path := range paths {
		fs.keep(path, opened[i])
	}
	return nil
}

func (fs *files) open(path string) *file {
	if f := fs.byPath[path]; f != nil {
		return f
	}
	return fs.keep(path, fs.read(path, fs.held < maxOpenArchives))
}

// existing is open for a place where a file may well not be; then it gives nil.
func (fs *files) existing(path string) *file {
	if fs.byPath[path] == nil {
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return nil
		}
	}
	return fs.open(path)
}

func (fs *files) keep(path string, f *file) *file {
	if info := f.data.Info(); info != nil && (f.archive != nil || f.shared != nil) {
		for _, known := range fs.libraries[info.Size()] {
			if os.SameFile(known.data.Info(), info) {
				f.data.Close()
				fs.byPath[path] = known
				return known
			}
		}
		fs.libraries[info.Size()] = append(fs.libraries[info.Size()], f)
		fs.held++
	}
	fs.byPath[path] = f
	fs.ordered = append(fs.ordered, f)
	return f
}

func (fs *files) read(path string, mayStayOpen bool) *file {
	f := &file{path: path}
	// The suffix spares most inputs a system call.
	if f.pipe = !strings.HasSuffix(path, ".o") && span.IsPipe(path); f.pipe {
		return f
	}
	if f.data, f.err = span.Open(path); f.err != nil {
		return f
	}
	f.err = fs.classify(f)
	if !mayStayOpen || f.archive == nil && f.shared == nil {
		f.data.Close()
	}
	return f
}

func (fs *files) classify(f *file) error {
	data, err := f.data.Buffered()
	if err != nil {
		return err
	}
	f.data = data
	head, err := data.Head(elfobj.HeaderSize)
	switch {
	case err != nil:
	case ar.HasMagic(head):
		f.archive, err = linkset.ReadArchive(data, fs.readsMembers, fs.facts)
	case elfobj.HasMagic(head), bitcode.HasMagic(head), bundler.HasBundleMagic(head), bundler.HasOffloadMagic(head):
		f.object, err = linkset.ReadObject(data)
		if err == nil && f.object.ELF != nil && f.object.ELF.Type == elf.ET_DYN {
			f.object, f.shared = nil, linkset.NewShared(f.object.ELF)
		}
	}
	return err
}

func (fs *files) unchanged(output string) error {
	for _, f := range fs.ordered {
		if err := f.data.Unchanged(); err != nil && canonical(f.path) != canonical(output) {
			return err
		}
	}
	return nil
}

func (fs *files) close() {
	for _, f := range fs.ordered {
		f.data.Close()
	}
}
