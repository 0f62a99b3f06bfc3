package span

import "fatlink/internal/diag"

// MaxTable is the size of the largest table of symbols, sections or names.
const MaxTable = 2 << 30

// Table is Bytes for a table whose size the file declares.
func (s Span) Table(what string) ([]byte, error) {
	if s.size > MaxTable {
		return nil, diag.Errorf(s.name, "%s has %d bytes, which passes the limit of %d GiB", what, s.size, MaxTable>>30).
			WithFix("if the file is not damaged, divide its contents among several files")
	}
	return s.Bytes()
}

// Names may share their bytes, so a small table can spell terabytes. What they
// have beyond shortName may come to maxSharing times the table, plus spareNameBytes.
const (
	shortName      = 1 << 10
	maxSharing     = 16
	spareNameBytes = 256 << 20
)

// NameBudget is how many more bytes one pass over a string table may yield.
type NameBudget int64

// NewNameBudget takes the size of the table.
func NewNameBudget(table int) NameBudget { return NameBudget(table)*maxSharing + spareNameBytes }

// Spend counts a name.
func (b *NameBudget) Spend(name string) { *b -= NameBudget(max(len(name)-shortName, 0)) }

// Check fails if the budget of a table in file is overspent.
func (b *NameBudget) Check(file Span) error {
	if *b >= 0 {
		return nil
	}
	return file.Damaged(0, "its names overlap, past the limit of %d times their table", maxSharing)
}
