package ar

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// NewMember is a file to be archived.
type NewMember struct {
	Name    string
	Data    span.List
	Symbols []string // the global symbols that it defines
	Object  bool     // linkers want an index wherever there is an object, even an empty index
}

// maxMemberSize is what the ten digits of a header hold.
const maxMemberSize = 9_999_999_999

// Write streams a deterministic archive in GNU's form, as llvm-ar rcsD makes it.
func Write(w io.Writer, members []NewMember) error {
	names, longNames, err := storedNames(members)
	if err != nil {
		return err
	}
	special := []byte(Magic)
	if name, index := symbolIndex(members, len(longNames)); index != nil {
		special = fmt.Appendf(special, headerFormat+"%s", name, "0", "0", "0", "0", len(index), index)
	}
	if len(longNames) > 0 {
		special = fmt.Appendf(special, headerFormat+"%s", "//", "", "", "", "", len(longNames), longNames)
	}
	parts, padding := span.Of(special), span.FromBytes("", []byte("\n"))
	for i, member := range members {
		header := fmt.Appendf(nil, headerFormat, names[i], "0", "0", "0", "644", member.Data.Size())
		parts = append(append(parts, span.FromBytes("", header)), member.Data...)
		if member.Data.Size()%2 == 1 {
			parts = append(parts, padding)
		}
	}
	_, err = parts.WriteTo(w)
	return err
}

// headerFormat takes the name, date, owner, group, mode and size.
const headerFormat = "%-16s%-12s%-6s%-6s%-8s%-10d`\n"

// storedNames gives what each header says, and the table that long names go to.
func storedNames(members []NewMember) (names []string, table []byte, err error) {
	places := map[string]int{}
	for _, member := range members {
		name := member.Name
		switch {
		case name == "" || strings.ContainsAny(name, "\n\x00"):
			return nil, nil, diag.Errorf("", "an archive cannot hold a member named %q", name).WithFix("rename the file")
		case member.Data.Size() > maxMemberSize:
			return nil, nil, diag.Errorf(name, "an archive cannot hold a member of %d bytes", member.Data.Size())
		case len(name) < 16 && isPlain(name):
			names = append(names, name+"/")
			continue
		}
		if _, known := places[name]; !known {
			places[name] = len(table)
			table = append(append(table, name...), "/\n"...)
		}
		names = append(names, "/"+strconv.Itoa(places[name]))
	}
	if len(table)%2 == 1 {
		table = append(table, '\n')
	}
	return names, table, nil
}

// isPlain reports whether a name fits a header, whose fields fmt pads by characters.
func isPlain(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r > '~' })
}

// symbolIndex returns the index's name and contents; nil if none is needed.
func symbolIndex(members []NewMember, longNamesSize int) (name string, index []byte) {
	var symbolNames []byte
	var offsets []int64 // from the first member
	var next int64
	needed := false
	for _, member := range members {
		needed = needed || member.Object || len(member.Symbols) > 0
		for _, symbol := range member.Symbols {
			symbolNames, offsets = append(append(symbolNames, symbol...), 0), append(offsets, next)
		}
		next += headerSize + (member.Data.Size()+1)&^1
	}
	if !needed {
		return "", nil
	}
	if len(symbolNames) == 0 {
		symbolNames = make([]byte, 4) // an index of fewer than 8 bytes upsets older linkers
	}
	if len(symbolNames)%2 == 1 {
		symbolNames = append(symbolNames, 0)
	}
	first := int64(len(Magic) + headerSize + len(symbolNames))
	if longNamesSize > 0 {
		first += int64(headerSize + longNamesSize)
	}
	name, width, count := "/", int64(4), int64(len(offsets))
	if first+width*(count+1)+next > math.MaxUint32 {
		name, width = "/SYM64/", 8
	}
	put := func(number int64) {
		index = append(index, binary.BigEndian.AppendUint64(nil, uint64(number))[8-width:]...)
	}
	put(count)
	for _, offset := range offsets {
		put(first + width*(count+1) + offset)
	}
	return name, append(index, symbolNames...)
}
