package members

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/hostlink/linker"
	"fatlink/internal/ar"
	"fatlink/internal/linkset"
)

// Check compares the report of a finished link with what was expected. It
// returns the linker's own Set, which is expected itself if they agree.
func (l *Link) Check(ctx context.Context, report string, expected *linkset.Set) (*linkset.Set, error) {
	id := newIdentifier(l)
	wanted := map[*linkset.Object]bool{}
	for _, t := range expected.Taken {
		if t.Archive != nil {
			wanted[t.Object] = true
			id.remember(id.likely, t.Archive, t.Member, t.Offset)
		}
	}
	id.prefers = func(member *linkset.Object) bool { return wanted[member] }
	if err := id.read(ctx, report); err != nil {
		return nil, err
	}
	dropsSections := l.Line.Enabled("gc-sections") || l.Line.Has("icf")
	for _, t := range expected.Taken {
		if t.Archive != nil && (t.Whole || l.goesUnreported(t.Object, dropsSections)) {
			id.choose(t.Object, mention{symbol: t.Symbol, referrer: t.Referrer})
		}
	}
	if len(id.choices) == len(wanted) && !slices.ContainsFunc(id.choices, func(c Choice) bool { return !wanted[c.Member] }) {
		return expected, nil
	}
	return l.Adopt(ctx, id.choices)
}

// goesUnreported says that a member may be taken and yet be missing from the
// report. mold lists only the input sections that reach the output.
func (l *Link) goesUnreported(member *linkset.Object, dropsSections bool) bool {
	switch l.Linker.Flavor {
	case linker.Gold:
		return member.Archive.File == nil || member.Bitcode // which it names only by a symbol, perhaps demangled
	case linker.Mold:
		return dropsSections || member.Bitcode || member.Definition("__gnu_lto_slim") != nil
	default:
		return false
	}
}

// identifier finds the members that a report names.
type identifier struct {
	*Link
	// prefers tells apart members of one name, where their symbols do not.
	prefers func(*linkset.Object) bool
	// ours is the folder of the stand-ins, which are no part of the user's link.
	ours string

	archives map[string]*linkset.Archive // by the path as the linker spells it
	// likely holds the expected members, and all holds every member of the
	// archives in listed. Listing costs a read for each member.
	likely, all map[memberName][]memberID
	listed      map[*linkset.Archive]bool

	choices []Choice
	chosen  map[*linkset.Object]bool
}

// memberName is a member's name in its archive, or with no archive, the absolute
// path of a member that is a file of its own.
type memberName struct {
	archive *linkset.Archive
	name    string
}

func newIdentifier(l *Link) *identifier {
	return &identifier{
		Link: l, archives: map[string]*linkset.Archive{},
		likely: map[memberName][]memberID{}, all: map[memberName][]memberID{},
		listed: map[*linkset.Archive]bool{}, chosen: map[*linkset.Object]bool{},
	}
}

func (id *identifier) remember(table map[memberName][]memberID, archive *linkset.Archive, name string, offset int64) {
	keys := []memberName{{archive, name}}
	switch {
	case archive.File == nil:
		keys = append(keys, pathName(name))
	case archive.File.Thin:
		path := archive.File.Path(name)
		keys = append(keys, pathName(path))
		if nested, inner := archive.File.Nested(offset); inner != "" {
			keys = append(keys, memberName{archive, inner}, pathName(nested+"("+inner+")"))
			if holder := id.Resolved.Archive(nested); holder != nil { // as GNU ld names it
				keys = append(keys, memberName{holder, inner})
			}
		}
	}
	for _, key := range keys {
		table[key] = append(table[key], memberID{archive, offset})
	}
}

func pathName(path string) memberName {
	absolute, _ := filepath.Abs(path) // with no working directory, no relative path was readable
	return memberName{name: absolute}
}

func (id *identifier) read(ctx context.Context, report string) error {
	seen := map[mention]bool{}
	for m := range mentions(id.Linker.Flavor, report) {
		if seen[m] && m.symbol == "" || id.ours != "" && strings.HasPrefix(m.label, id.ours) {
			continue
		}
		seen[m] = true
		if id.Linker.Flavor == linker.Gold && id.pickBySymbol(ctx, m) {
			continue
		}
		keys := id.namesOf(m.label)
		found, err := id.pick(id.likely, keys, m, false)
		if err == nil && !found {
			if err = id.list(keys); err == nil {
				_, err = id.pick(id.all, keys, m, true)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pickBySymbol handles gold's label for a member that its plugin claimed, which
// is the archive's path alone.
func (id *identifier) pickBySymbol(ctx context.Context, m mention) bool {
	if strings.HasSuffix(m.label, ")") {
		return false
	}
	archive := id.Resolved.Archive(m.label)
	if archive == nil {
		return false
	}
	index, _ := archive.Index(ctx) // the linker has just read it
	if at := slices.IndexFunc(index, func(entry ar.IndexEntry) bool { return entry.Symbol == m.symbol }); at >= 0 {
		if member, err := archive.Member(index[at].Offset); err == nil {
			id.choose(member, m)
		}
	}
	return true
}

// namesOf lists what a label may mean. Both the archive's path and the member's
// name can hold brackets, so each bracket is tried as the one between them.
func (id *identifier) namesOf(label string) []memberName {
	for at := 0; strings.HasSuffix(label, ")"); at++ {
		next := strings.IndexByte(label[at:], '(')
		if next < 0 {
			break
		}
		at += next
		path, name := label[:at], label[at+1:len(label)-1]
		archive, known := id.archives[path]
		if !known {
			archive = id.Resolved.Archive(path)
			id.archives[path] = archive
		}
		switch {
		case archive == nil:
		case archive.File.Thin:
			return []memberName{{archive, name}, pathName(name)}
		default:
			return []memberName{{archive, name}}
		}
	}
	return []memberName{pathName(label)}
}

// list reads the headers of the archives in which the names may be found.
func (id *identifier) list(keys []memberName) error {
	for _, input := range id.Resolved.Inputs {
		archive := input.Archive
		if archive == nil || id.listed[archive] || archive != keys[0].archive && archive.File != nil && !archive.File.Thin {
			continue
		}
		id.listed[archive] = true
		headers, err := archive.Headers()
		if err != nil {
			return err
		}
		for _, header := range headers {
			id.remember(id.all, archive, header.Name, header.Offset)
		}
	}
	return nil
}

// pick chooses among the members that have one of the names. Unless it is the
// last resort, it insists on a member that defines the symbol.
func (id *identifier) pick(table map[memberName][]memberID, keys []memberName, m mention, lastResort bool) (bool, error) {
	var candidates []*linkset.Object
	for _, key := range keys {
		for _, candidate := range table[key] {
			member, err := candidate.archive.Member(candidate.offset)
			if err != nil {
				return false, err
			}
			if m.symbol == "" || !id.chosen[member] {
				candidates = append(candidates, member)
			}
		}
	}
	preferred := slices.DeleteFunc(slices.Clone(candidates), func(member *linkset.Object) bool { return !id.prefers(member) })
	candidates = slices.Concat(preferred, candidates) // several may define the symbol
	defines := slices.IndexFunc(candidates, func(member *linkset.Object) bool { return member.Definition(m.symbol) != nil })
	switch {
	case defines >= 0:
		id.choose(candidates[defines], m)
	case len(preferred) > 0 && m.symbol == "": // one mention stands for all of that name
		for _, member := range preferred {
			id.choose(member, m)
		}
	case len(preferred) > 0 && (lastResort || isDemangled(m.symbol)):
		id.choose(preferred[0], m)
	case len(candidates) > 0 && lastResort:
		id.choose(candidates[0], m)
	default:
		return false, nil
	}
	return true, nil
}

// isDemangled recognises a symbol that the report shows in C++ form, or a remark in its place.
func isDemangled(symbol string) bool { return strings.ContainsAny(symbol, "(:< -") }

func (id *identifier) choose(member *linkset.Object, m mention) {
	if !id.chosen[member] {
		id.chosen[member] = true
		id.choices = append(id.choices, Choice{Member: member, Symbol: m.symbol, Referrer: m.referrer})
	}
}
