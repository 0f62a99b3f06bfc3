package linkset

import (
	"context"
	"slices"
	"sync"

	"fatlink/internal/ar"
	"fatlink/internal/facts"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// Archive is a set of objects that are linked only when needed: a static
// library, or the objects between --start-lib and --end-lib. However often a
// line names it, there is one Archive, and one Object for each member.
type Archive struct {
	Path string      // empty for --start-lib
	File *ar.Archive // nil for --start-lib

	facts        facts.Store
	readsMembers bool

	mu      sync.Mutex
	members map[int64]*Object
	index   []ar.IndexEntry
	devices *deviceIndex
}

// ReadArchive opens a static library. readsMembers says that the linker goes by
// the members' own symbols rather than by the index.
func ReadArchive(data span.Span, readsMembers bool, store facts.Store) (*Archive, error) {
	file, err := ar.Parse(data)
	if err != nil {
		return nil, err
	}
	return &Archive{Path: data.Name(), File: file, facts: store, readsMembers: readsMembers, members: map[int64]*Object{}}, nil
}

// LazyObjects makes an Archive of plain files.
func LazyObjects(objects []*Object) *Archive {
	a := &Archive{members: map[int64]*Object{}}
	for i, o := range objects {
		member := *o // the same file may also be on the line as a plain object
		member.Archive, member.Member, member.Offset = a, o.Name(), int64(i)
		a.members[member.Offset] = &member
	}
	return a
}

// Member returns the member at an offset.
func (a *Archive) Member(offset int64) (*Object, error) {
	a.mu.Lock()
	known := a.members[offset]
	a.mu.Unlock()
	if known != nil {
		return known, nil
	}
	header, err := a.File.MemberAt(offset)
	if err != nil {
		return nil, err
	}
	member, err := a.read(header)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.members[offset] == nil {
		a.members[offset] = member
	}
	return a.members[offset], nil
}

// read returns a member without keeping it, so that a scan's memory stays flat.
func (a *Archive) read(header ar.Member) (*Object, error) {
	if a.File == nil {
		return a.members[header.Offset], nil
	}
	data, err := a.File.Open(header)
	if err != nil {
		return nil, err
	}
	member, err := ReadObject(data)
	if err != nil {
		return nil, err
	}
	member.Archive, member.Member, member.Offset = a, header.Name, header.Offset
	return member, nil
}

// Headers lists the members' names and offsets, in order.
func (a *Archive) Headers() ([]ar.Member, error) {
	if a.File != nil {
		return a.File.Members()
	}
	headers := make([]ar.Member, len(a.members))
	for offset, member := range a.members {
		headers[offset] = ar.Member{Name: member.Member, Offset: offset}
	}
	return headers, nil
}

// Members reads every member, in order.
func (a *Archive) Members(ctx context.Context) ([]*Object, error) {
	headers, err := a.Headers()
	if err != nil {
		return nil, err
	}
	members := make([]*Object, len(headers))
	return members, parallel.Each(ctx, len(headers), func(i int) (err error) {
		members[i], err = a.Member(headers[i].Offset)
		return err
	})
}

// Index lists the host symbols that the members define, in member order.
//
// A linker that reads the members finds what the index says, with two
// exceptions: there is no index, or a thin archive's files were rebuilt.
func (a *Archive) Index(ctx context.Context) ([]ar.IndexEntry, error) {
	var err error
	switch {
	case a.index != nil:
	case a.File == nil, a.readsMembers && (a.File.Thin || !a.File.HasIndex()), a.firstBundle() != nil:
		a.index, err = a.indexOfMembers(ctx)
	default:
		a.index, err = a.File.Index()
	}
	return a.index, err
}

// firstBundle returns the first member of an archive of bundles, which has no
// index because ar cannot read them. It is nil for any other archive.
func (a *Archive) firstBundle() *Object {
	if a.File == nil || a.File.HasIndex() || a.File.Empty() {
		return nil
	}
	header, err := a.File.First()
	if err != nil {
		return nil
	}
	if member, err := a.Member(header.Offset); err == nil && member.Unbundled {
		return member
	}
	return nil
}

func (a *Archive) indexOfMembers(ctx context.Context) ([]ar.IndexEntry, error) {
	headers, err := a.Headers()
	if err != nil {
		return nil, err
	}
	entries := make([][]ar.IndexEntry, len(headers))
	err = parallel.Each(ctx, len(headers), func(i int) error {
		member, err := a.read(headers[i])
		if err != nil {
			return err
		}
		symbols, err := member.Symbols()
		for _, s := range symbols {
			if s.State != symtab.Undefined {
				entries[i] = append(entries[i], ar.IndexEntry{Symbol: s.Name, Offset: member.Offset})
			}
		}
		return err
	})
	return slices.Concat(entries...), err
}
