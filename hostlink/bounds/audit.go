package bounds

import (
	"encoding/json"

	"fatlink/internal/elfobj"
)

// recordSection holds the scope of the link that made a file, as JSON. The file
// alone does not tell which symbols its objects referred to. It is not loaded.
const recordSection = ".fatlink.bounds"

// maxRecordSize is far above what 65,000 spanned sections would take.
const maxRecordSize = 16 << 20

// Report is the state of a linked file's ranges.
type Report struct {
	Format string
	Ranges []Range // the sections in address order, and then the PCC
}

// Audit measures a linked file. The format may be empty, for the one that the file
// was linked for, or else its machine's.
func Audit(file *elfobj.File, format string) (Report, error) {
	m, err := readImage(file)
	if err != nil {
		return Report{}, err
	}
	s, err := m.scope()
	if err != nil {
		return Report{}, err
	}
	if format != "" {
		s.Format = format
	}
	ranges, err := m.measure(s)
	return Report{Format: s.Format, Ranges: ranges}, err
}

func (m *image) scope() (scope, error) {
	record := m.Section(recordSection)
	if record == nil {
		return m.likelyScope()
	}
	var s scope
	if record.Size > maxRecordSize {
		return s, m.Data.Damaged(int64(record.Offset), "%s is larger than %d bytes", recordSection, maxRecordSize)
	}
	text, err := m.Bytes(record)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, m.Data.Damaged(int64(record.Offset), "%s: %v", recordSection, err)
	}
	return s, nil
}

func (m *image) likelyScope() (scope, error) {
	code, err := CodeOf(m.File)
	s := scope{Format: DefaultFormat(m.Header).Name, PCC: code.HasPCC(), Sections: map[string]string{}}
	for _, name := range m.likelySymbols() {
		s.include(name, m.spannedBy(name, nil))
	}
	return s, err
}
