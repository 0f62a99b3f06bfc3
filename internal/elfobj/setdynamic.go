package elfobj

// SetDynamic replaces the dynamic entry at entry.Offset.
func (e *Editor) SetDynamic(entry DynamicEntry) {
	record := encoder{Header: e.file.Header}
	record.word(uint64(entry.Tag), entry.Value)
	e.Overwrite(entry.Offset, record.out)
}
