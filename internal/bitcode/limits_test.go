package bitcode

import (
	"strings"
	"testing"
)

// Each such array could claim as many items as the block has bits left, and use none.
func TestArrayOfLiteralsIsRefused(t *testing.T) {
	c := cursor{bits: bits{data: []byte{31, 0, 0, 0, 0, 0, 0, 0}}}
	c.readArray(operand{encoding: encodingLiteral})
	if c.err == nil || !strings.Contains(c.err.Error(), "literal") {
		t.Errorf("got %d items, and %v", len(c.record.ops), c.err)
	}
}
