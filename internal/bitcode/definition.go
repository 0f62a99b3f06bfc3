package bitcode

import "fmt"

// Definition is what a function's body or a variable's initializer does with
// the rest of the program. It is read at depth Code.
type Definition struct {
	// Digest covers types, attributes, code and the names of the globals used,
	// but neither debug information nor the contents of optimisation hints.
	// It is zero if the definition cannot be compared.
	Digest Digest
	Uses   []Use // each global once, in order of first use

	// The rest describes a function.
	Instructions    int
	UsesParameter   []bool
	Calls           []Call // direct ones, other than of intrinsics
	CallsIndirectly bool
	HasAssembly     bool
	HasBranchHints  bool // so some of its code may be cold
}

// Use is a definition's reference to a global.
type Use struct {
	Global       int  // index in Module.Globals
	TakesAddress bool // does more than call it
}

// Call is one call site.
type Call struct {
	Callee        int // index in Module.Globals
	Arguments     []Origin
	NoInline      bool
	Tail          bool // it is marked as one that could be a jump
	IgnoresResult bool // there is one, and it is not used
}

// Origin is what is plain to see about an argument.
type Origin struct {
	IsConstant bool
	Integer    int64
	IsInteger  bool // a constant one
	Space      int  // the address space of the variable or stack slot that it points into; else 0
	Indexed    bool // it points at an offset that is computed
	// Parameter, counted from 1, is the caller's own that it is, or if Derived
	// that it is a cast or an offset of; else 0.
	Parameter int
	Derived   bool
}

// StackSpace is the Space of a stack slot, on any target.
const StackSpace = -1

// use returns the entry of by.Uses for a global, adding it if need be.
func (m *moduleReader) use(by *Definition, global uint64) *Use {
	g := &m.Globals[global]
	if g.lastUser != by {
		g.lastUser, g.lastUse = by, len(by.Uses)
		by.Uses = append(by.Uses, Use{Global: int(global)})
	}
	return &by.Uses[g.lastUse]
}

func (m *moduleReader) notUnderstood(format string, args ...any) {
	if m.NotUnderstood == "" {
		m.NotUnderstood = fmt.Sprintf(format, args...)
	}
}

// defineData reads the initializers, once all constants are known.
func (m *moduleReader) defineData() {
	for i := range m.Globals {
		switch g := &m.Globals[i]; {
		case g.initializer == 0 && g.Defined && g.Definition == nil:
			m.notUnderstood("%s, which has no body", g.Name)
		case m.functionBehind(g) != nil:
			m.forward(g)
		case g.initializer != 0:
			g.Definition = &Definition{}
			g.Definition.Digest = g.header.with(uint64(m.mention(g.Definition, g.initializer-1, 0)))
		}
	}
}

// functionBehind returns the function that an alias plainly stands for; nil for any other global.
func (m *Module) functionBehind(g *Global) *Global {
	if g.Kind != Alias || g.initializer-1 >= uint64(len(m.Globals)) {
		return nil
	}
	if f := &m.Globals[g.initializer-1]; f.Kind == Function && f.Type == g.Type && f.Defined && !f.Kernel {
		return f
	}
	return nil
}

func (m *moduleReader) forward(alias *Global) {
	f, call := m.functionBehind(alias), Call{Callee: int(alias.initializer - 1)}
	for i := range max(len(m.irType(f.valueType).signature())-1, 0) {
		call.Arguments = append(call.Arguments, Origin{Parameter: i + 1})
	}
	alias.Forwards, alias.Attributes, alias.Convention = true, f.Attributes, f.Convention
	alias.Definition = &Definition{Digest: alias.header.with(uint64(f.nameDigest)), Uses: []Use{{Global: call.Callee}}, Calls: []Call{call}}
}

// describe adds what only depth Code needs from a global's record.
func (m *moduleReader) describe(g *Global, r *record) {
	g.nameDigest, g.valueType = Digest(0).withText(g.Name), r.op(2)
	g.Type = m.irType(g.valueType).digest
	g.header = g.Type.withText(g.Section)
	switch g.Kind {
	case Variable:
		// …, visibility, thread-local, unnamed_addr, externally_initialized
		g.Constant, g.AddressSpace = r.op(3)&1 != 0 && r.op(11) == 0, int(r.op(3)>>2)
		g.UnnamedAddress = r.op(10) != 0
		g.header = g.header.with(r.op(3), r.op(6))
	case Function:
		// …, visibility, collector, unnamed_addr, prologue, DLL class, comdat, prefix, personality
		g.Convention, g.Attributes = int(r.op(3)), m.attributes(r.op(6))
		g.UnnamedAddress = r.op(11) != 0
		g.header = g.header.with(r.op(3), r.op(7), uint64(g.Attributes.digest))
		if r.op(12)|r.op(15)|r.op(16) != 0 {
			m.notUnderstood("the prologue, prefix or personality of %s", g.Name)
		}
	}
}
