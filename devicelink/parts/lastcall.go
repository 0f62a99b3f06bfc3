package parts

import (
	"slices"

	"fatlink/internal/bitcode"
)

// The inliner takes a function's last remaining call whatever its size. A constant
// or a stack slot among the arguments may get every other call inlined first, so
// whether a call is the last can depend on all of them, and on their order.

// A shape is what makes one call cheaper to inline than another: a letter for the
// call itself, and one for each argument.
type shape string

// The letters.
const (
	dearest  = '-' // a call that may be cold, or an argument that is computed
	warm     = 'w'
	zero     = '0'
	constant = 'c'
	slot     = 's'
)

// shape takes the calls of the caller too, since inlining that may make constants of its parameters.
func (s site) shape(callee *global, from *callers) shape {
	letters := []byte{dearest}
	if !s.caller.Definition.HasBranchHints && callee.size < longSize {
		letters[0] = warm
	}
	for _, origin := range s.Arguments {
		letter := byte(dearest)
		switch {
		case origin.Space == bitcode.StackSpace:
			letter = slot
		case origin.IsInteger && origin.Integer == 0:
			letter = zero
		case origin.Constant != computed, s.passedOn(origin, from).hasConstant():
			letter = constant
		}
		letters = append(letters, letter)
	}
	return shape(letters)
}

// covers reports whether a call of this shape is inlined only if one of the other is.
func (s shape) covers(other shape) bool {
	for i := range min(len(s), len(other)) {
		if s[i] != dearest && s[i] != other[i] {
			return false
		}
	}
	return true
}

// mayLeaveOneCall reports whether some call of g could be the only one that is not
// inlined on its own merits. It cannot be if two are at least as dear.
func (c *callers) mayLeaveOneCall(g *global) bool {
	if g.inlined || g.neverInlined() {
		return false
	}
	var repeated []shape
	for s, count := range c.shapes {
		if count > 1 {
			repeated = append(repeated, s)
		}
	}
	for s, count := range c.shapes {
		if count == 1 && !slices.ContainsFunc(repeated, func(r shape) bool { return r.covers(s) }) {
			return true
		}
	}
	return false
}
