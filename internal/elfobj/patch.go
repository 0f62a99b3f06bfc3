package elfobj

import (
	"cmp"
	"slices"

	"fatlink/internal/span"
)

// Patch is bytes to put at an offset of a file.
type Patch struct {
	Offset uint64
	Data   []byte
}

// patched returns the bytes from start to end with the patches applied. They
// must lie within those bounds, and apart.
func patched(data span.Span, start, end uint64, patches []Patch) (span.List, error) {
	byOffset := func(a, b Patch) int { return cmp.Compare(a.Offset, b.Offset) }
	var list span.List
	for _, patch := range append(slices.SortedFunc(slices.Values(patches), byOffset), Patch{Offset: end}) {
		before, err := data.Slice("a segment", start, patch.Offset-start)
		if err != nil {
			return nil, err
		}
		list = append(list, before, span.FromBytes(data.Name(), patch.Data))
		start = patch.Offset + uint64(len(patch.Data))
	}
	return list, nil
}
