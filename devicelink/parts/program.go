package parts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
)

// program is the modules of a link, with their symbols resolved as lld does.
type program struct {
	options Options
	modules []*module
	symbols []*symbol // in order of first mention
	// reachable is every definition that the image needs.
	reachable []*global
}

type module struct {
	*bitcode.Module
	index   int
	name    string
	globals []global
	roots   []*global // the definitions that are emitted on its account
	escorts []*global // other parts' functions that its own part takes along
	// unlendable names something that any link with this module in it would emit.
	unlendable string
	// annotated is set if its object would hold more than its code, or other remarks than the first module's.
	annotated bool
	joined    *module // towards the first module of its part; nil in that one
}

// symbol is a name that modules share.
type symbol struct {
	mentions   []*global
	prevailing *global // nil if undefined
	// interchangeable is set if every definition is the same code, so that a
	// batch can use whichever it has.
	interchangeable bool
}

// global is one module's mention of a function or variable.
type global struct {
	*bitcode.Global
	module *module
	symbol *symbol // nil if it is local
	traits         // only of one that is its own target
}

// defines reports whether the linker sees a definition.
func (g *global) defines() bool { return g.Defined && g.Linkage != bitcode.AvailableExternally }

// target is the global that a mention stands for in the linked program.
func (g *global) target() *global {
	if g.symbol == nil {
		return g
	}
	return cmp.Or(g.symbol.prevailing, g.symbol.mentions[0])
}

// isCallable reports whether it is a function that others may call.
func (g *global) isCallable() bool { return g.Kind == bitcode.Function && !g.Kernel || g.Forwards }

func (g *global) isLDS() bool {
	const localAddressSpace = 3
	return g.Kind == bitcode.Variable && g.AddressSpace == localAddressSpace
}

func load(ctx context.Context, inputs []span.Span, options Options) (*program, error) {
	p := &program{options: options, modules: make([]*module, len(inputs))}
	err := parallel.Each(ctx, len(inputs), func(i int) (err error) {
		p.modules[i], err = readModule(inputs[i], i)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, m := range p.modules {
		if setting := m.differsFrom(p.modules[0]); setting != "" {
			return nil, fmt.Errorf("%s and %s differ in their %s", p.modules[0].name, m.name, setting)
		}
		m.annotated = len(m.NamedMetadata("llvm.dbg.cu")) > 0 || !slices.Equal(m.producers(), p.modules[0].producers())
	}
	return p, p.resolve()
}

func readModule(data span.Span, index int) (*module, error) {
	modules, err := bitcode.ReadModules(data, bitcode.Code)
	if err != nil {
		return nil, err
	}
	m := &module{Module: modules[0], index: index, name: data.Name()}
	switch {
	case m.ThinLTO || len(modules) > 1:
		return nil, fmt.Errorf("%s is built for ThinLTO, which lld splits by itself", m.name)
	case m.NotUnderstood != "":
		return nil, fmt.Errorf("%s has %s", m.name, m.NotUnderstood)
	case m.Assembly != "":
		return nil, fmt.Errorf("%s has assembly outside any function", m.name)
	case len(m.DependentLibraries()) > 0:
		return nil, fmt.Errorf("%s asks for a library", m.name)
	case len(m.NamedMetadata("llvm.printf.fmts")) > 0:
		return nil, fmt.Errorf("%s adds to the image's one table of printf formats", m.name)
	}
	m.globals = make([]global, len(m.Globals))
	for i := range m.Globals {
		m.globals[i] = global{Global: &m.Globals[i], module: m}
	}
	return m, nil
}

// differsFrom names a setting that LTO merges over all modules and applies to
// every kernel. A batch would miss the values of the modules outside it.
func (m *module) differsFrom(other *module) string {
	language := func(m *module) bitcode.Tuple { return append(m.NamedMetadata("opencl.ocl.version"), nil)[0] }
	switch {
	case m.Triple != other.Triple || m.DataLayout != other.DataLayout:
		return "triple or data layout"
	case !slices.Equal(m.flags(), other.flags()):
		return "module flags"
	case !slices.Equal(language(m), language(other)):
		return "use of the ROCm device libraries"
	}
	return ""
}

// flags returns the module flags, less those that -g adds.
func (m *module) flags() []string {
	var flags []string
	for _, flag := range m.NamedMetadata("llvm.module.flags") {
		if !slices.ContainsFunc(flag, isDebugFlag) {
			flags = append(flags, strings.Join(flag, "\x00"))
		}
	}
	slices.Sort(flags)
	return flags
}

// producers names the compilers, as the .comment section will.
func (m *module) producers() []string {
	var names []string
	for _, name := range slices.Concat(m.NamedMetadata("llvm.ident")...) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func isDebugFlag(name string) bool {
	return name == "Dwarf Version" || name == "Debug Info Version" || name == "debug-info-assignment-tracking"
}

// resolve gives each name its strong definition, or else its first weak one.
func (p *program) resolve() error {
	byName := map[string]*symbol{}
	for _, m := range p.modules {
		for i := range m.globals {
			g := &m.globals[i]
			if g.Kind == bitcode.IFunc || g.Linkage == bitcode.Common {
				return fmt.Errorf("%s defines %s as a common symbol or an ifunc", m.name, g.Name)
			}
			if !g.IsSymbol() || g.Linkage == bitcode.Appending {
				continue
			}
			s := byName[g.SymbolName()]
			if s == nil {
				s = &symbol{}
				byName[g.SymbolName()], p.symbols = s, append(p.symbols, s)
			}
			g.symbol, s.mentions = s, append(s.mentions, g)
			switch old := s.prevailing; {
			case !g.defines():
			case old == nil, old.Linkage.Weak() && !g.Linkage.Weak():
				s.prevailing = g
			case !g.Linkage.Weak():
				return fmt.Errorf("%s and %s both define %s", old.module.name, m.name, g.Name)
			}
		}
	}
	return nil
}
