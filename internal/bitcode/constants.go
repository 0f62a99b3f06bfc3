package bitcode

// Codes of the records in a constants block.
const (
	constantSetType = 1
	constantString  = 8
)

// constant is a value of a module's constants block.
type constant struct {
	bytes []byte // of a string
}

func (m *moduleReader) readConstants() {
	for r := range m.records() {
		switch {
		case r.code == constantSetType:
		case r.code == constantString && r.blob == nil:
			m.constants = append(m.constants, constant{bytes: []byte(text(r.ops))})
		default:
			m.constants = append(m.constants, constant{bytes: r.blob})
		}
	}
}

// initialBytes returns the initializer of a variable that is an array of bytes.
func (m *Module) initialBytes(global *Global) []byte {
	if i := global.initializer - 1 - uint64(len(m.Globals)); i < uint64(len(m.constants)) {
		return m.constants[i].bytes
	}
	return nil
}
