package bitcode

import (
	"fmt"
	"slices"
	"strings"
)

// Signature is a function's type in LLVM's assembly language.
type Signature struct {
	Result     string
	Parameters []string
	Structures []string // a line that defines each named structure among them
}

// Signature spells the type of a function read at depth Code. It fails for one
// that is variadic or uses a type that device code does not.
func (m *Module) Signature(function *Global) (Signature, bool) {
	t := m.irType(function.valueType)
	if t.code != typeFunction || len(t.ops) < 2 || t.ops[0] != 0 {
		return Signature{}, false
	}
	s := speller{Module: m, budget: 1000}
	all := s.spellAll(t.signature())
	return Signature{Result: all[0], Parameters: all[1:], Structures: s.structures}, s.budget >= 0
}

type speller struct {
	*Module
	structures []string
	budget     int // of types; negative after a failure
}

func (s *speller) spellAll(ids []uint64) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = s.spell(s.irType(id))
	}
	return names
}

func (s *speller) spell(t irType) string {
	if s.budget--; s.budget < 0 {
		return ""
	}
	switch operands := len(t.ops); {
	case t.code == typeVoid:
		return "void"
	case t.code == typeHalf:
		return "half"
	case t.code == typeBrainFloat:
		return "bfloat"
	case t.code == typeFloat:
		return "float"
	case t.code == typeDouble:
		return "double"
	case t.code == typeInteger && operands == 1:
		return fmt.Sprintf("i%d", t.ops[0])
	case t.code == typePointer && operands == 1:
		return fmt.Sprintf("ptr addrspace(%d)", t.ops[0])
	case t.code == typeArray && operands == 2:
		return fmt.Sprintf("[%d x %s]", t.ops[0], s.spell(s.irType(t.ops[1])))
	case t.code == typeVector && operands == 2:
		return fmt.Sprintf("<%d x %s>", t.ops[0], s.spell(s.irType(t.ops[1])))
	case (t.code == typeLiteralStruct || t.code == typeNamedStruct) && operands > 0:
		return s.spellStructure(t)
	}
	s.budget = -1
	return ""
}

func (s *speller) spellStructure(t irType) string {
	body := "{" + strings.Join(s.spellAll(t.ops[1:]), ", ") + "}"
	if isPacked := t.ops[0] != 0; isPacked {
		body = "<" + body + ">"
	}
	if t.code == typeLiteralStruct {
		return body
	}
	// The name is free: linking merges named structures by their contents.
	name := fmt.Sprintf("%%struct.%x", uint64(t.digest))
	if line := name + " = type " + body; !slices.Contains(s.structures, line) {
		s.structures = append(s.structures, line)
	}
	return name
}
