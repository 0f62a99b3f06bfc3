package ar

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"fatlink/internal/diag"
)

// Contents is a member's bytes, which Write streams. A span.Span is one.
type Contents interface {
	io.WriterTo
	Size() int64
}

// NewMember is a file to be archived.
type NewMember struct {
	Name    string
	Data    Contents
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
	// The buffer passes large payloads through, so the kernel still copies them.
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprint(out, Magic)
	if name, index := symbolIndex(members, len(longNames)); index != nil {
		fmt.Fprintf(out, headerFormat+"%s", name, "0", "0", "0", "0", len(index), index)
	}
	if len(longNames) > 0 {
		fmt.Fprintf(out, headerFormat+"%s", "//", "", "", "", "", len(longNames), longNames)
	}
	for i, member := range members {
		fmt.Fprintf(out, headerFormat, names[i], "0", "0", "0", "644", member.Data.Size())
		if _, err := member.Data.WriteTo(out); err != nil {
			return err
		}
		if member.Data.Size()%2 == 1 {
			fmt.Fprint(out, "\n")
		}
	}
	return out.Flush() // it reports the first write that failed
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
