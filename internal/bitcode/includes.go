package bitcode

import (
	"slices"
	"strings"

	"fatlink/internal/span"
)

// IncludesFiles reports whether generating code for the bitcode reads other
// files, as inline assembly can with .include and .incbin.
func IncludesFiles(data span.Span) (bool, error) {
	modules, err := ReadModules(data, Code)
	return slices.ContainsFunc(modules, func(m *Module) bool { return m.IncludesFiles }), err
}

func (m *Module) noteIncludes(assembly string) {
	assembly = strings.ToLower(assembly)
	m.IncludesFiles = m.IncludesFiles || strings.Contains(assembly, ".include") || strings.Contains(assembly, ".incbin")
}
