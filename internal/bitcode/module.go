package bitcode

import (
	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Depth says how much of a module to read. Each level includes those before it.
type Depth uint8

// The depths.
const (
	Outline Depth = iota // the target and the globals
	Data                 // constants and metadata
	Code                 // types, attributes and function bodies
)

// Module is one LLVM module.
type Module struct {
	Triple     string
	DataLayout string
	Assembly   string // module-level inline assembly
	ThinLTO    bool
	// IncludesFiles says that some assembly reads a file. Only depth Code sees that in functions.
	IncludesFiles bool
	Globals       []Global // in the order of their value numbers
	// NotUnderstood names something that depth Code could not follow. If it is
	// set, no Definition can be relied on.
	NotUnderstood string

	types     []irType
	constants []constant // their value numbers follow those of Globals
	metadata  metadata
}

// Kind is the kind of a global.
type Kind uint8

// The kinds, in the order in which a symbol table lists them.
const (
	Function Kind = iota
	Variable
	Alias
	IFunc
)

// Linkage is how a global takes part in linking; see LLVM's language reference.
type Linkage uint8

// The linkages.
const (
	External Linkage = iota
	Appending
	Internal // or private
	ExternWeak
	Common
	AvailableExternally
	WeakAny
	WeakODR
	LinkOnceAny
	LinkOnceODR
)

func decodeLinkage(code uint64) Linkage {
	switch code {
	case 2:
		return Appending
	case 3, 9, 13, 14:
		return Internal
	case 7:
		return ExternWeak
	case 8:
		return Common
	case 12:
		return AvailableExternally
	case 1, 16:
		return WeakAny
	case 10, 17:
		return WeakODR
	case 4, 18:
		return LinkOnceAny
	case 11, 19:
		return LinkOnceODR
	}
	return External
}

// Weak reports whether another definition, or the lack of any, is no error.
func (l Linkage) Weak() bool { return l == ExternWeak || l >= WeakAny }

// Visibility is ELF's notion, in LLVM's numbering.
type Visibility uint8

// The visibilities.
const (
	Default Visibility = iota
	Hidden
	Protected
)

// Global is a function, variable, alias or ifunc.
type Global struct {
	Name       string
	Section    string
	Kind       Kind
	Linkage    Linkage
	Visibility Visibility
	Defined    bool
	Kernel     bool // a function that a GPU's host launches

	// These are read at depth Code.
	Definition     *Definition // nil for a declaration
	Type           Digest
	Attributes     *Attributes // of a function
	Convention     int         // of a function
	AddressSpace   int         // of a variable
	Constant       bool        // neither the program nor its loader writes the variable
	UnnamedAddress bool        // this module does not care where the global is
	// Forwards marks another name for a function, as clang gives constructors. It is
	// described as if it were a function that passes its parameters on to that one.
	Forwards bool

	initializer uint64 // value number plus one; for an alias, of what it stands for
	valueType   uint64
	nameDigest  Digest
	header      Digest      // of all but the body or initializer
	lastUser    *Definition // with lastUse, finds the global in its Uses
	lastUse     int
}

// Codes of a module's own records.
const (
	moduleVersion    = 1
	moduleTriple     = 2
	moduleDataLayout = 3
	moduleAssembly   = 4
	moduleSection    = 5
	moduleVariable   = 7
	moduleFunction   = 8
	moduleAlias      = 14
	moduleIFunc      = 15
)

// Modules reads the file's modules. There are two in a split LTO unit, and otherwise one.
func (f *File) Modules(depth Depth) ([]*Module, error) {
	var modules []*Module
	var names string
	haveNames := false
	for i, block := range f.blocks {
		// A string table serves the modules between it and the table before.
		haveNames = haveNames && block.id != blockStrings
		if block.id != blockModule {
			continue
		}
		if !haveNames {
			table, err := f.blob(blockStrings, i)
			if err != nil {
				return nil, err
			}
			names, haveNames = string(table), true
		}
		c, err := block.open()
		if err != nil {
			return nil, err
		}
		reader := moduleReader{cursor: c, Module: &Module{}, depth: depth, names: names, budget: span.NewNameBudget(len(names))}
		if reader.read(); c.err != nil {
			return nil, c.err
		}
		if err := reader.budget.Check(block.body); err != nil {
			return nil, err
		}
		modules = append(modules, reader.Module)
	}
	return modules, nil
}

type moduleReader struct {
	*cursor
	*Module
	depth    Depth
	names    string
	budget   span.NameBudget
	sections []string

	groups       map[uint64]attributeGroup
	lists        []attributeList
	noAttributes Attributes
	nextBody     int // index in Globals
}

func (m *moduleReader) read() {
	for r := range m.entries() {
		switch {
		case !r.isBlock:
			m.readRecord(r)
		case r.code == blockThinSummary:
			m.ThinLTO = true
		case m.depth == Outline:
		case r.code == blockInfo:
			m.enter(m.readBlockInfo)
		case r.code == blockConstants:
			m.enter(m.readConstants)
		case r.code == blockMetadata:
			m.enter(m.readMetadata)
		case m.depth == Data:
		case r.code == blockTypes:
			m.enter(m.readTypes)
		case r.code == blockAttributes:
			m.enter(m.readAttributeGroups)
		case r.code == blockAttributeLists:
			m.enter(m.readAttributeLists)
		case r.code == blockFunction:
			m.enter(m.readFunction)
		}
	}
	if m.depth == Code {
		m.defineData()
	}
}

func (m *moduleReader) readRecord(r *record) {
	switch r.code {
	case moduleVersion:
		const withStringTable = 2 // since LLVM 5
		if r.op(0) != withStringTable {
			m.err = diag.Errorf(m.source.Name(), "has bitcode module version %d, and only %d is known", r.op(0), withStringTable).
				WithFix("recompile it with LLVM 14 to 23")
		}
	case moduleTriple:
		m.Triple = text(r.ops)
	case moduleDataLayout:
		m.DataLayout = text(r.ops)
	case moduleAssembly:
		m.Assembly = text(r.ops)
		m.noteIncludes(m.Assembly)
	case moduleSection:
		m.sections = append(m.sections, text(r.ops))
	case moduleVariable:
		// name, size, type, flags, initializer, linkage, alignment, section, visibility
		m.addGlobal(r, Global{
			Kind: Variable, Defined: r.op(4) != 0, initializer: r.op(4),
			Section: m.section(r.op(7)), Visibility: Visibility(r.op(8)),
		})
	case moduleFunction:
		// name, size, type, convention, is declaration, linkage, attributes, alignment, section, visibility
		m.addGlobal(r, Global{
			Kind: Function, Defined: r.op(4) == 0, Kernel: isKernelConvention(r.op(3)),
			Section: m.section(r.op(8)), Visibility: Visibility(r.op(9)),
		})
	case moduleAlias:
		// name, size, type, address space, target, linkage, visibility
		m.addGlobal(r, Global{Kind: Alias, Defined: true, initializer: r.op(4) + 1, Visibility: Visibility(r.op(6))})
	case moduleIFunc:
		m.addGlobal(r, Global{Kind: IFunc, Defined: true, initializer: r.op(4) + 1, Visibility: Visibility(r.op(6))})
	}
}

func isKernelConvention(convention uint64) bool {
	const ptxKernel, spirKernel, amdgpuKernel = 71, 76, 91
	return convention == ptxKernel || convention == spirKernel || convention == amdgpuKernel
}

// addGlobal fills in what the records of all kinds hold in the same place.
func (m *moduleReader) addGlobal(r *record, global Global) {
	name, ok := substring(m.names, r.op(0), r.op(1))
	if !ok {
		m.fail("a global's name lies outside the bitcode string table")
	}
	m.budget.Spend(name)
	global.Name, global.Linkage = name, decodeLinkage(r.op(5))
	if m.depth == Code {
		m.describe(&global, r)
	}
	m.Globals = append(m.Globals, global)
}

func (m *moduleReader) section(number uint64) string {
	if number > uint64(len(m.sections)) {
		m.fail("bitcode section %d is not defined", number)
	} else if number > 0 {
		return m.sections[number-1]
	}
	return ""
}

func substring(table string, offset, size uint64) (string, bool) {
	if offset > uint64(len(table)) || size > uint64(len(table))-offset {
		return "", false
	}
	return table[offset:][:size], true
}

// base follows aliases to the object that they stand for; nil if an expression intervenes.
func (m *Module) base(global *Global) *Global {
	const maxChain = 16 // also ends a cycle
	for range maxChain {
		if global.Kind != Alias {
			return global
		}
		if global.initializer-1 >= uint64(len(m.Globals)) {
			break
		}
		global = &m.Globals[global.initializer-1]
	}
	return nil
}
