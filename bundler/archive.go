package bundler

import (
	"io"
	"slices"

	"fatlink/internal/ar"
	"fatlink/internal/bitcode"
	"fatlink/internal/coff"
	"fatlink/internal/elfobj"
	"fatlink/internal/symtab"
)

// Member is a file in an archive.
type Member struct {
	Name string // as stored, so it may be any path; empty for a file that stands alone
	Data Data
}

// IsArchive reports whether data is a regular or thin archive.
func IsArchive(data Data) (bool, error) {
	head, err := data.Head(len(ar.Magic))
	return ar.HasMagic(head), err
}

// Members returns the members of an archive in file order, unread. Any other
// file is its own only member.
func Members(data Data) ([]Member, error) {
	if isArchive, err := IsArchive(data); !isArchive {
		return []Member{{Data: data}}, err
	}
	archive, err := ar.Parse(data)
	if err != nil {
		return nil, err
	}
	headers, err := archive.Members()
	members := make([]Member, len(headers))
	for i := 0; i < len(headers) && err == nil; i++ {
		members[i].Name = headers[i].Name
		members[i].Data, err = archive.Open(headers[i])
	}
	return members, err
}

// NewMember is a file to be archived.
type NewMember struct {
	Name    string
	Payload Payload
	// Indexed is what an earlier index listed for it. That stands if its symbols
	// cannot be read, as with GCC's LTO objects, which only GCC's plugin reads.
	Indexed []string
}

// WriteArchive streams a deterministic archive in GNU's form, with an index of
// the symbols that its ELF, COFF and bitcode members define. Payloads of
// compressed bundles are held in memory.
func WriteArchive(w io.Writer, members []NewMember) error {
	var expansion Expansion
	for _, member := range members {
		if p := member.Payload; p.bundle != nil {
			if err := expansion.add(p.bundle.Data, 0, p.Size()); err != nil {
				return err
			}
		}
	}
	stored := make([]ar.NewMember, len(members))
	for i, member := range members {
		payload, err := member.Payload.expanded()
		if err != nil {
			return err
		}
		stored[i] = ar.NewMember{Name: member.Name, Data: payload.contents}
		stored[i].Symbols, stored[i].Object = definitions(payload.symbolsOf)
		if member.Indexed != nil && (!stored[i].Object || slices.Contains(stored[i].Symbols, "__gnu_lto_slim")) {
			stored[i].Symbols, stored[i].Object = member.Indexed, true
		}
	}
	return ar.Write(w, stored)
}

// definitions gives what the index says of a member. A payload may be anything,
// so one that only starts like an object is no fault, and defines nothing.
func definitions(data Data) (names []string, isObject bool) {
	head, _ := data.Head(headSize) // copying the member will meet the fault again
	if coff.HasMagic(head) {
		file, err := coff.Parse(data)
		if err == nil {
			names, err = file.Definitions()
		}
		return names, err == nil
	}
	if !elfobj.HasMagic(head) && !bitcode.HasMagic(head) {
		return nil, false
	}
	symbols, err := symtab.Read(data)
	for _, symbol := range symbols {
		if symbol.State != symtab.Undefined {
			names = append(names, symbol.Name)
		}
	}
	return names, err == nil || bitcode.HasMagic(head)
}
