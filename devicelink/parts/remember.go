package parts

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/zeebo/blake3"

	"fatlink/internal/facts"
	"fatlink/internal/span"
)

// Remembered is Split, but hashes the inputs instead of decoding them if they
// are those of the last call for the same link. The store holds one plan a link.
func Remembered(ctx context.Context, store facts.Store, link string, inputs []span.Span, options Options) *Plan {
	const kind = "parts"
	digest, err := digestOf(inputs, options)
	if err != nil {
		return whole(err)
	}
	fact, found := store.Get(kind, []string{link})
	if encoded, same := bytes.CutPrefix(fact, digest); found && same {
		var plan Plan
		if json.Unmarshal(encoded, &plan) == nil {
			return &plan
		}
	}
	plan := Split(ctx, inputs, options)
	// JSON would replace the bytes of a name that is not UTF-8.
	if encoded, err := json.Marshal(plan); err == nil && ctx.Err() == nil && !bytes.Contains(encoded, []byte(`\ufffd`)) {
		store.Put(kind, []string{link}, append(digest, encoded...))
	}
	return plan
}

// digestOf covers all that a plan depends on, this program among it.
func digestOf(inputs []span.Span, options Options) ([]byte, error) {
	self, _ := os.Executable() // without it, the stamp says that it is missing
	hash := blake3.New()
	fmt.Fprintln(hash, facts.Stamp(self), options)
	for _, input := range inputs {
		data, err := input.Bytes()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(hash, "%q %d\n", input.Name(), len(data))
		_, _ = hash.Write(data) // a hash takes everything
	}
	return hash.Sum(nil), nil
}
