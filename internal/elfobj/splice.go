package elfobj

import (
	"cmp"
	"slices"

	"fatlink/internal/span"
)

// splice puts contents in the place of size bytes of a file.
type splice struct {
	offset, size uint64
	contents     span.List
}

func overwrite(offset uint64, data []byte) splice {
	return splice{offset: offset, size: uint64(len(data)), contents: span.Of(data)}
}

// spliced returns the bytes from start to end with the splices made. They must
// lie within those bounds, and apart.
func spliced(data span.Span, start, end uint64, splices []splice) (span.List, error) {
	byOffset := func(a, b splice) int { return cmp.Compare(a.offset, b.offset) }
	var list span.List
	for _, s := range append(slices.SortedFunc(slices.Values(splices), byOffset), splice{offset: end}) {
		before, err := data.Slice("a segment", start, s.offset-start)
		if err != nil {
			return nil, err
		}
		list, start = append(append(list, before), s.contents...), s.offset+s.size
	}
	return list, nil
}
