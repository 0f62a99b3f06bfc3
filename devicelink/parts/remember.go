package parts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zeebo/blake3"

	"fatlink/internal/facts"
	"fatlink/internal/span"
)

const planFact = "parts"

// Memo spares a link whose inputs are unchanged from decoding them again. The
// store holds one plan a link.
type Memo struct {
	store  facts.Store
	link   []string
	digest []byte
}

// NewMemo hashes the inputs. The setting holds all else that a plan depends on.
func NewMemo(store facts.Store, link string, inputs []span.Span, setting ...any) (*Memo, error) {
	hash := blake3.New()
	fmt.Fprintln(hash, setting...)
	for _, input := range inputs {
		data, err := input.Bytes()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(hash, "%q %d\n", input.Name(), len(data))
		_, _ = hash.Write(data) // a hash takes everything
	}
	return &Memo{store, []string{link}, hash.Sum(nil)}, nil
}

// Recall returns the plan that was kept; nil if there is none.
func (m *Memo) Recall() *Plan {
	fact, found := m.store.Get(planFact, m.link)
	var plan Plan
	if encoded, same := bytes.CutPrefix(fact, m.digest); !found || !same || json.Unmarshal(encoded, &plan) != nil {
		return nil
	}
	return &plan
}

// Keep stores the plan.
func (m *Memo) Keep(plan *Plan) {
	// JSON would replace the bytes of a name that is not UTF-8.
	if encoded, err := json.Marshal(plan); err == nil && !bytes.Contains(encoded, []byte(`\ufffd`)) {
		m.store.Put(planFact, m.link, slices.Concat(m.digest, encoded))
	}
}
