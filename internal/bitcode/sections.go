package bitcode

import (
	"bytes"
	"encoding/binary"
	"slices"

	"fatlink/internal/diag"
)

// Placed is an array of bytes that a module puts in a named section.
type Placed struct {
	Section string
	Bytes   []byte

	module int
	value  uint64 // the number of its constant
}

// PlacedIn returns the arrays in the sections that match, in the order of their variables.
func (f *File) PlacedIn(matches func(section string) bool) ([]Placed, error) {
	isPlaced := func(g Global) bool { return g.Kind == Variable && matches(g.Section) }
	modules, err := f.Modules(Outline)
	if !slices.ContainsFunc(modules, func(m *Module) bool { return slices.ContainsFunc(m.Globals, isPlaced) }) {
		return nil, err
	}
	modules, err = f.Modules(Data)
	var all []Placed
	for i, module := range modules {
		for _, global := range module.Globals {
			if contents := module.initialBytes(&global); isPlaced(global) && len(contents) > 0 {
				all = append(all, Placed{Section: global.Section, Bytes: contents, module: i, value: global.initializer - 1})
			}
		}
	}
	return all, err
}

// Replace returns a copy of the file in which arrays from PlacedIn have the Bytes
// that they hold now, of any length.
func (f *File) Replace(arrays []Placed) ([]byte, error) {
	whole, err := f.data.Bytes()
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(whole, []byte(rawMagic)) {
		return nil, cannotRewrite(f.data.Name(), "is in Darwin's wrapper")
	}
	modules, err := f.Modules(Outline)
	if err != nil {
		return nil, err
	}
	var out []byte
	var copied int64
	index := 0
	for _, block := range f.blocks {
		if block.id != blockModule {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(arrays), func(a Placed) bool { return a.module != index })
		globals := len(modules[index].Globals)
		if index++; len(own) == 0 {
			continue
		}
		body, err := rewriteModule(block, globals, own)
		if err != nil {
			return nil, err
		}
		start := block.body.Offset() - f.data.Offset()
		out = binary.LittleEndian.AppendUint32(append(out, whole[copied:start-wordSize]...), uint32(len(body)/wordSize))
		out, copied = append(out, body...), start+block.body.Size()
	}
	return append(out, whole[copied:]...), nil
}

func cannotRewrite(name, reason string) error {
	return diag.Errorf(name, "cannot rewrite bitcode that %s", reason).WithFix("compile it without -flto, or for fewer targets")
}
