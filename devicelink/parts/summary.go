package parts

import (
	"errors"
	"fmt"
	"strings"

	"fatlink/internal/bitcode"
	"fatlink/internal/span"
)

// Summary is what matters of a trial's result, in a form that JSON keeps. It has
// each definition under its quoted name.
type Summary map[string]summarised

type summarised struct {
	Digest     bitcode.Digest
	Uses       []string    `json:",omitempty"`
	Parameters []parameter `json:",omitempty"`
	// Calls counts those that are made of it, and TailCalled is set if any could be a jump.
	Calls      int  `json:",omitempty"`
	TailCalled bool `json:",omitempty"`
}

// parameter is what LLVM has found out about one, from all the calls.
type parameter struct {
	Unused bool   `json:",omitempty"`
	Bounds string `json:",omitempty"` // an attribute
}

// ErrNotUnderstood is the cause when a trial's result is sound, and yet of no use.
var ErrNotUnderstood = errors.New("the optimised code is not understood")

// Summarise reads the bitcode that a trial has written.
func Summarise(data span.Span) (Summary, error) {
	modules, err := bitcode.ReadModules(data, bitcode.Code)
	if err != nil {
		return nil, err
	}
	m, summary := modules[0], Summary{}
	if m.NotUnderstood != "" {
		return nil, fmt.Errorf("%w: it has %s", ErrNotUnderstood, m.NotUnderstood)
	}
	all := make([]summarised, len(m.Globals))
	for i, g := range m.Globals {
		if g.Definition == nil {
			continue
		}
		all[i].describe(&g, m)
		for _, call := range g.Definition.Calls {
			callee := &all[call.Callee]
			callee.Calls, callee.TailCalled = callee.Calls+1, callee.TailCalled || call.Tail
		}
	}
	for i, g := range m.Globals {
		if g.Definition != nil && g.Linkage != bitcode.Appending && g.Section != StandInSection {
			summary[quote(g.Name)] = all[i]
		}
	}
	return summary, nil
}

func (s *summarised) describe(g *bitcode.Global, m *bitcode.Module) {
	s.Digest = g.Definition.Digest
	for _, use := range g.Definition.Uses {
		if used := &m.Globals[use.Global]; used.Defined {
			s.Uses = append(s.Uses, quote(used.Name))
		}
	}
	for i, used := range g.Definition.UsesParameter {
		s.Parameters = append(s.Parameters, parameter{Unused: !used, Bounds: g.Attributes.Bounds[i]})
	}
}

// parameter knows nothing about one of a function that the trial has removed.
func (s summarised) parameter(i int) parameter {
	if i < len(s.Parameters) {
		return s.Parameters[i]
	}
	return parameter{}
}

// reach returns the names of what a part's roots lead to.
func (s Summary) reach(p *part) map[string]bool {
	var pending []string
	for _, root := range p.roots() {
		if root.Name != hostUsedList {
			pending = append(pending, quote(root.Name))
		}
	}
	reached := map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if !reached[pending[0]] {
			reached[pending[0]], pending = true, append(pending, s[pending[0]].Uses...)
		}
	}
	return reached
}

// stem is a quoted name without the endings that LLVM gives to clones, and to local names that clash.
func stem(quoted string) string {
	name, _, _ := strings.Cut(strings.Trim(quoted, `"`), ".")
	return name
}
