// Package ar reads and writes static libraries.
//
// After an 8-byte magic come members, each a 60-byte text header and its data,
// padded to an even length. Special members lead: the symbol index ("/" or
// "/SYM64/"; "__.SYMDEF" in BSD's form) and the table of long names ("//").
// A thin archive stores those two, but for other members only the header, whose
// name is a path relative to the archive.
//
// Members may share a name, so a member's identity is its header's offset.
package ar

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

const (
	// Magic opens an archive that holds its members.
	Magic = "!<arch>\n"
	// ThinMagic opens an archive that only names its members.
	ThinMagic = "!<thin>\n"
	// MaxNesting is how deep thin archives may refer to other archives.
	MaxNesting = 16

	maxName    = 4096 // PATH_MAX, since a name may be a path
	headerSize = 60
)

// HasMagic reports whether head is the start of an archive.
func HasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(Magic)) || bytes.HasPrefix(head, []byte(ThinMagic))
}

// Archive is a static library of which only the special members have been read.
type Archive struct {
	Data span.Span // its name is the path from which thin members are found
	Thin bool

	index       span.Span
	indexWidth  int // of the index's numbers; 0 if there is no GNU index
	longNames   string
	firstMember int64
	nested      sync.Map // of each *Archive that a thin one refers to, by its name there
}

// Member is the header of one file in an archive.
type Member struct {
	Name   string // as stored
	Offset int64  // of the header

	dataOffset   int64
	size         int64
	nestedOffset int64 // in a thin archive: the member's header within the archive called Name
}

// Parse reads an archive's leading special members.
func Parse(data span.Span) (*Archive, error) {
	head, err := data.Head(len(Magic))
	if err != nil {
		return nil, err
	}
	if !HasMagic(head) {
		return nil, data.Damaged(0, "no archive magic")
	}
	a := &Archive{Data: data, Thin: string(head) == ThinMagic, firstMember: int64(len(Magic))}
	for a.firstMember < data.Size() {
		m, err := a.MemberAt(a.firstMember)
		if err != nil {
			return nil, err
		}
		if !m.special() {
			break
		}
		if err := a.readSpecial(m); err != nil {
			return nil, err
		}
		a.firstMember = a.after(m)
	}
	return a, nil
}

func (m Member) special() bool {
	return m.Name == "/" || m.Name == "//" || m.Name == "/SYM64/" || strings.HasPrefix(m.Name, "__.SYMDEF")
}

func (a *Archive) readSpecial(m Member) error {
	contents, err := a.stored(m)
	if err != nil {
		return err
	}
	switch {
	case m.Name == "//":
		names, err := contents.Table("the table of long names")
		a.longNames = string(names)
		return err
	case a.indexWidth != 0: // COFF libraries have a second "/", of another form
	case m.Name == "/":
		a.index, a.indexWidth = contents, 4
	case m.Name == "/SYM64/":
		a.index, a.indexWidth = contents, 8
	}
	return nil
}

// after is the offset of the header that follows m.
func (a *Archive) after(m Member) int64 {
	if a.Thin && !m.special() {
		return m.dataOffset
	}
	return (m.dataOffset + m.size + 1) &^ 1
}

// Empty reports whether the archive has no members.
func (a *Archive) Empty() bool { return a.firstMember >= a.Data.Size() }

// First reads the header of the first member of an archive that is not empty.
func (a *Archive) First() (Member, error) { return a.MemberAt(a.firstMember) }

// Members reads every member's header, in file order.
func (a *Archive) Members() ([]Member, error) {
	var members []Member
	for offset := a.firstMember; offset < a.Data.Size(); {
		m, err := a.MemberAt(offset)
		if err != nil {
			return nil, err
		}
		if !m.special() {
			members = append(members, m)
		}
		offset = a.after(m)
	}
	return members, nil
}

// MemberAt reads the header at an offset, such as the index gives.
func (a *Archive) MemberAt(offset int64) (Member, error) {
	header, err := a.Data.Read("a member's header", uint64(offset), headerSize)
	if err != nil {
		return Member{}, err
	}
	size, err := strconv.ParseUint(string(bytes.TrimSpace(header[48:58])), 10, 63)
	if err != nil || string(header[58:]) != "`\n" {
		return Member{}, a.Data.Damaged(offset, "no archive member starts here")
	}
	m := Member{
		Name:   string(bytes.TrimRight(header[:16], " ")),
		Offset: offset, dataOffset: offset + headerSize, size: int64(size),
	}
	switch {
	case m.special():
	case strings.HasPrefix(m.Name, "#1/") && len(m.Name) > len("#1/"):
		err = a.readBSDName(&m)
	case strings.HasPrefix(m.Name, "/"):
		err = a.readLongName(&m)
	default:
		m.Name = strings.TrimSuffix(m.Name, "/")
	}
	return m, err
}

// readBSDName handles "#1/N": the name is the first N bytes of the data.
func (a *Archive) readBSDName(m *Member) error {
	length, err := strconv.ParseUint(m.Name[len("#1/"):], 10, 16)
	if err != nil || int64(length) > m.size || length > maxName {
		return a.Data.Damaged(m.Offset, "bad member name %q", m.Name)
	}
	name, err := a.Data.Read("a member's name", uint64(m.dataOffset), length)
	m.Name = string(bytes.TrimRight(name, "\x00"))
	m.dataOffset += int64(length)
	m.size -= int64(length)
	return err
}

// readLongName handles "/N", an offset into the long names, and GNU ar's "/N:M"
// for the member at M of a regular archive that was added to a thin one.
func (a *Archive) readLongName(m *Member) error {
	place, nested, isNested := strings.Cut(strings.TrimRight(m.Name[1:], " /"), ":")
	at, err := strconv.ParseUint(place, 10, 63)
	if err == nil && isNested {
		m.nestedOffset, err = strconv.ParseInt(nested, 10, 64)
	}
	if err != nil || at >= uint64(len(a.longNames)) {
		return a.Data.Damaged(m.Offset, "bad member name %q", m.Name)
	}
	name := a.longNames[at:min(at+maxName+2, uint64(len(a.longNames)))]
	if end := strings.IndexAny(name, "\n\x00"); end >= 0 {
		name = name[:end]
	}
	if m.Name = strings.TrimSuffix(name, "/"); len(m.Name) > maxName {
		return a.Data.Damaged(m.Offset, "a member's name passes the limit of %d bytes", maxName)
	}
	return nil
}

func (a *Archive) stored(m Member) (span.Span, error) {
	return a.Data.Slice("member "+m.Name, uint64(m.dataOffset), uint64(m.size))
}

// Path is the file that a member of a thin archive names.
func (a *Archive) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	// Not filepath.Join, which would cancel ".." against a symbolic link.
	dir, _ := filepath.Split(a.Data.Name())
	return dir + name
}

// Nested returns the path of the archive that really holds a thin archive's
// member, and the member's name there; nothing for any other member.
func (a *Archive) Nested(offset int64) (path, name string) {
	m, err := a.MemberAt(offset)
	if err != nil || m.nestedOffset == 0 {
		return "", ""
	}
	contents, err := a.Open(m)
	if err != nil {
		return "", ""
	}
	path = a.Path(m.Name)
	return path, strings.TrimSuffix(strings.TrimPrefix(contents.Name(), path+"("), ")")
}

// Open returns a member's bytes, named archive(member). Nothing needs closing.
func (a *Archive) Open(m Member) (span.Span, error) { return a.open(m, nil) }

// open keeps the thin archives that led here in outer, to catch a cycle at its first turn.
func (a *Archive) open(m Member, outer []*Archive) (span.Span, error) {
	switch {
	case !a.Thin:
		contents, err := a.stored(m)
		return contents.Named(a.nameOf(m)), err
	case m.nestedOffset == 0:
		contents, err := a.fileOf(m)
		return contents.Named(a.nameOf(m)), err
	}
	nested, err := a.archiveOf(m)
	if err != nil {
		return span.Span{}, err
	}
	isNested := func(other *Archive) bool { return os.SameFile(other.Data.Info(), nested.Data.Info()) }
	if outer = append(outer, a); len(outer) > MaxNesting || slices.ContainsFunc(outer, isNested) {
		return span.Span{}, diag.Errorf(a.nameOf(m), "archives are nested in themselves, or more than %d deep", MaxNesting).
			WithFix("rebuild the archive from its objects")
	}
	inner, err := nested.MemberAt(m.nestedOffset)
	if err != nil {
		return span.Span{}, err
	}
	return nested.open(inner, outer)
}

func (a *Archive) nameOf(m Member) string { return a.Data.Name() + "(" + m.Name + ")" }

// fileOf returns the file that a thin archive's member names.
func (a *Archive) fileOf(m Member) (span.Span, error) {
	contents, err := span.Open(a.Path(m.Name))
	if err != nil {
		return span.Span{}, diag.Errorf(a.nameOf(m), "%w", err).
			WithFix("a thin archive only names its members: restore that file, or rebuild the archive")
	}
	contents.Close()
	return contents, nil
}

// archiveOf parses a nested archive once, and not for each of its members.
func (a *Archive) archiveOf(m Member) (*Archive, error) {
	known, _ := a.nested.Load(m.Name)
	if nested, ok := known.(*Archive); ok {
		return nested, nil
	}
	contents, err := a.fileOf(m)
	if err != nil {
		return nil, err
	}
	nested, err := Parse(contents)
	if err == nil {
		a.nested.Store(m.Name, nested)
	}
	return nested, err
}
