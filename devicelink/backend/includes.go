package backend

import (
	"fmt"
	"strconv"

	"fatlink/internal/bitcode"
	"fatlink/internal/facts"
	"fatlink/internal/span"
)

// checkSelfContained fails if an input's inline assembly reads a file, which no cache key would cover.
func (o *Options) checkSelfContained(inputs []Input) error {
	for _, input := range inputs {
		if isBitcode(input) && o.includesFiles(input.Image.Data) {
			return fmt.Errorf("the assembly in %s includes a file", input.Image.Data.Name())
		}
	}
	return nil
}

// includesFiles takes decoding the whole module, so the answer is remembered.
func (o *Options) includesFiles(module span.Span) bool {
	store, key := facts.Store{}, []string(nil)
	if info := module.Info(); info != nil {
		store, key = o.Facts, []string{facts.StampOf(info), fmt.Sprint(module.Offset(), module.Size())}
	}
	answer, _ := store.Remember("includes-files", key, func() ([]byte, error) {
		includes, _ := bitcode.IncludesFiles(module) // code that is beyond this reader must still be cached
		return strconv.AppendBool(nil, includes), nil
	})
	return string(answer) == "true"
}
