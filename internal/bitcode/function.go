package bitcode

import "strings"

// Codes of the instructions that need more than their layout.
const (
	instructionCast   = 3
	instructionPhi    = 16
	instructionAlloca = 19
	instructionCall   = 34
	instructionGEP    = 43
)

// instructionLayout spells a record's operands, a letter for each:
//
//	v  a value, counted back from the next value number
//	V  the same, followed by its type if it lies ahead
//	s  a value, counted back with the sign in the lowest bit
//	a  a value by its number
//	t  a type
//	n  a plain number, as is everything after the last letter
//	*  the letters that follow repeat to the end
//
// Exceptions and computed jumps are left out, since GPUs have neither.
func instructionLayout(code uint64) (spelling string, hasResult, known bool) {
	switch code {
	case 1, 15, 36: // number of blocks, unreachable, fence
		return "", false, true
	case 2, 28, 38: // binary operator, comparison, old atomicrmw
		return "Vv", true, true
	case instructionCast, 20, 41: // load, atomic load
		return "Vt", true, true
	case 6, 27, 59: // extractelement, insertvalue, atomicrmw
		return "VV", true, true
	case 7, 29: // insertelement, select
		return "VvV", true, true
	case 8: // shufflevector
		return "Vvv", true, true
	case 10: // ret
		return "V", false, true
	case 11: // br
		return "nnv", false, true
	case 12: // switch
		return "tvn*an", false, true
	case instructionPhi:
		return "t*sn", true, true
	case instructionAlloca:
		return "tta", true, true
	case 23: // va_arg
		return "tvt", true, true
	case 26, 56, 58: // extractvalue, unary operator, freeze
		return "V", true, true
	case instructionGEP:
		return "nt*V", true, true
	case 44, 45: // store, atomic store
		return "VV", false, true
	case 46: // cmpxchg
		return "VVv", true, true
	case 55: // operand bundle
		return "n*V", false, true
	}
	return "", false, false
}

func isDebugRecord(code uint64) bool { return code == 33 || code == 35 || code >= 61 && code <= 65 }

// layout steps through a spelling.
type layout struct {
	spelling   string
	at, repeat int
}

func (l *layout) next() byte {
	if l.at == len(l.spelling) {
		if l.repeat == 0 {
			return 'n'
		}
		l.at = l.repeat
	}
	if l.spelling[l.at] == '*' {
		l.at++
		l.repeat = l.at
	}
	l.at++
	return l.spelling[l.at-1]
}

// local is an argument or the result of an instruction.
type local struct {
	Origin
	used bool
}

// functionReader reads one body. Its values are numbered on from the module's:
// the arguments, its own constants, then each instruction that has a result.
type functionReader struct {
	*moduleReader
	*Definition
	firstLocal   uint64
	ownConstants [2]uint64 // the range of their value numbers
	locals       []local   // the function's own constants have places here too
	ahead        []uint64  // values used before they are defined
	callResults  []int     // for each of Calls, its index in locals, or -1
	incomparable bool
}

// readFunction reads the next body. Bodies come in the order of their declarations.
func (m *moduleReader) readFunction() {
	for m.nextBody < len(m.Globals) && (m.Globals[m.nextBody].Kind != Function || !m.Globals[m.nextBody].Defined) {
		m.nextBody++
	}
	if m.nextBody == len(m.Globals) {
		m.fail("bitcode has more function bodies than functions")
		return
	}
	g := &m.Globals[m.nextBody]
	m.nextBody++

	t := m.irType(g.valueType)
	g.Definition = &Definition{Digest: g.header}
	shared, arguments := len(m.constants), max(len(t.signature())-1, 0)
	f := functionReader{moduleReader: m, Definition: g.Definition, firstLocal: uint64(len(m.Globals) + shared)}
	f.locals = make([]local, arguments, arguments+64)
	for i := range f.locals {
		f.locals[i].Parameter = i + 1
	}
	f.readBody()
	m.constants = m.constants[:shared]
	f.finish()
	for _, argument := range f.locals[:arguments] {
		f.UsesParameter = append(f.UsesParameter, argument.used)
	}
}

func (f *functionReader) readBody() {
	const blockAttachments = 16
	for r := range f.entries() {
		switch {
		case !r.isBlock:
			f.readInstruction(r)
		case r.code == blockConstants:
			// Blanks for the arguments keep value numbers and places in step.
			f.constants = append(f.constants, make([]constant, f.nextValue()-uint64(len(f.Globals)+len(f.constants)))...)
			first := len(f.constants)
			f.enter(f.readConstants)
			for range f.constants[first:] {
				f.locals = append(f.locals, local{})
			}
			f.ownConstants = [2]uint64{uint64(len(f.Globals) + first), f.nextValue()}
		case r.code == blockAttachments:
			f.enter(f.readAttachments)
		}
	}
}

// readAttachments notes which instructions carry how many hints.
func (f *functionReader) readAttachments() {
	for r := range f.records() {
		if ofInstruction := len(r.ops)%2 == 1; ofInstruction {
			f.Digest = f.Digest.with(r.ops[0], uint64(len(r.ops)))
			for i := 1; i < len(r.ops); i += 2 {
				const kindProfile = 2 // fixed since LLVM 3
				f.HasBranchHints = f.HasBranchHints || r.ops[i] == kindProfile
			}
		}
	}
}

func (f *functionReader) finish() {
	for _, value := range f.ahead {
		if value >= f.nextValue() {
			f.notUnderstood("a value that is never defined")
			return
		}
		f.locals[value-f.firstLocal].used = true
	}
	for i, result := range f.callResults {
		f.Calls[i].IgnoresResult = result >= 0 && !f.locals[result].used
	}
	if f.incomparable {
		f.Digest = 0
	}
}

func (f *functionReader) nextValue() uint64 { return f.firstLocal + uint64(len(f.locals)) }

// relative turns a distance into a value number. A distance ahead wraps around 32 bits.
func (f *functionReader) relative(distance uint64) uint64 {
	return uint64(uint32(f.nextValue() - distance))
}

// operand notes the use of a value, and returns its origin.
func (f *functionReader) operand(value uint64) Origin {
	if value < f.firstLocal || value >= f.ownConstants[0] && value < f.ownConstants[1] {
		f.Digest = f.Digest.with(uint64(f.mention(f.Definition, value, 0)))
		return f.origin(value)
	}
	// How many constants a function has of its own depends on the rest of its module.
	position := value - f.firstLocal
	if value >= f.ownConstants[1] {
		position -= f.ownConstants[1] - f.ownConstants[0]
	}
	f.Digest = f.Digest.with(position)
	if value >= f.nextValue() {
		f.ahead = append(f.ahead, value)
		return Origin{}
	}
	l := &f.locals[value-f.firstLocal]
	l.used = true
	return l.Origin
}

// operands reads a record by its spelling. It returns the origin of an offset
// from its first value by the others.
func (f *functionReader) operands(spelling string, ops []uint64) (offset Origin) {
	letters, values := layout{spelling: spelling}, 0
	for i := 0; i < len(ops); i++ {
		value := ops[i]
		switch letter := letters.next(); letter {
		case 'n':
			f.Digest = f.Digest.with(value)
			continue
		case 't':
			f.Digest = f.Digest.with(uint64(f.irType(value).digest))
			continue
		case 'v', 'V':
			if value = f.relative(value); letter == 'V' && value >= f.nextValue() {
				i++
			}
		case 's':
			value = f.relative(uint64(signed(value)))
		}
		if origin := f.operand(value); values == 0 {
			offset = Origin{Space: origin.Space, Indexed: origin.Indexed, Parameter: origin.Parameter, Derived: true}
		} else if !origin.IsConstant {
			offset.Indexed = true
		}
		values++
	}
	return offset
}

func (f *functionReader) readInstruction(r *record) {
	if isDebugRecord(r.code) {
		return
	}
	f.Instructions++
	f.Digest = f.Digest.with(r.code, uint64(len(r.ops)))
	if r.code == instructionCall {
		f.readCall(r)
		return
	}
	spelling, hasResult, known := instructionLayout(r.code)
	if !known {
		f.notUnderstood("an instruction of kind %d", r.code)
	}
	ops := r.ops
	if hasFlags := r.code == instructionPhi && len(ops)%2 == 0 && len(ops) > 0; hasFlags {
		f.Digest, ops = f.Digest.with(ops[len(ops)-1]), ops[:len(ops)-1]
	}
	origin := f.operands(spelling, ops)
	switch {
	case r.code == instructionAlloca:
		f.locals = append(f.locals, local{Origin: Origin{Space: StackSpace}})
	case r.code == instructionCast || r.code == instructionGEP:
		f.locals = append(f.locals, local{Origin: origin})
	case hasResult:
		f.locals = append(f.locals, local{})
	}
}

// readCall reads attributes, flags, [fast-math flags], function type, callee and arguments.
func (f *functionReader) readCall(r *record) {
	const isTail, hasFastMath = 1, 1 << 17
	at := 2 + int(r.op(1)/hasFastMath&1)
	attributes, t, callee := f.attributes(r.op(0)), f.irType(r.op(at)), f.relative(r.op(at+1))
	f.Digest = f.Digest.with(uint64(attributes.digest), r.op(1), r.op(at-1), uint64(t.digest))
	if at += 2; callee >= f.nextValue() {
		at++
	}
	if len(t.signature()) == 0 || at+len(t.signature())-1 > len(r.ops) {
		f.notUnderstood("a call that does not fit its type")
		return
	}
	name := f.callee(callee, t)
	call := Call{Callee: int(callee), NoInline: attributes.NoInline, Tail: r.op(1)&isTail != 0}
	listed := name != "" && !strings.HasPrefix(name, "llvm.")
	for i, parameter := range t.signature()[1:] {
		if f.irType(parameter).code == typeMetadata {
			isHint := strings.HasPrefix(name, "llvm.dbg.") || name == "llvm.experimental.noalias.scope.decl"
			f.incomparable = f.incomparable || !isHint
		} else if origin := f.operand(f.relative(r.ops[at+i])); listed {
			call.Arguments = append(call.Arguments, origin)
		}
	}
	f.operands("*V", r.ops[at+len(t.signature())-1:])

	result := -1
	if f.irType(t.signature()[0]).code != typeVoid {
		result, f.locals = len(f.locals), append(f.locals, local{})
	}
	if listed {
		f.Calls, f.callResults = append(f.Calls, call), append(f.callResults, result)
	}
}

// callee notes what a call goes to, and returns its name if that is a function of the right type.
func (f *functionReader) callee(value uint64, t irType) string {
	if value < uint64(len(f.Globals)) {
		if g := &f.Globals[value]; (g.Kind == Function || f.functionBehind(g) != nil) && g.Type == t.digest {
			f.use(f.Definition, value)
			f.Digest = f.Digest.with(uint64(g.nameDigest))
			return g.Name
		}
	}
	f.operand(value)
	if c := f.constant(value); c != nil && c.isAsm {
		f.HasAssembly = true
	} else {
		f.CallsIndirectly = true
	}
	return ""
}
