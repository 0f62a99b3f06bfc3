package bundler

import "fatlink/internal/diag"

// Limits on what compressed bundles may claim to hold. Code shrinks less than a
// hundredfold; what shrinks by MaxExpansion and is large is a compression bomb.
const (
	MaxPlainSize = 64 << 30
	MaxExpansion = 10_000
	bombSize     = 512 << 20

	// What is held in memory has stricter limits.
	maxHeldExpansion = MaxExpansion / 10
	heldBombSize     = 32 << 20

	trustedSize = 1 << 30 // the most that is allocated on a header's word
)

func isBomb(stored, plain int64) bool { return plain > bombSize && plain/stored > MaxExpansion }

// Expansion applies the limits to the sum of many compressed bundles, such as
// those of an archive, each of which may be within them. The zero value is ready.
type Expansion struct{ stored, plain, held int64 }

// Add counts a container, and fails once those counted are a bomb together.
func (e *Expansion) Add(c Container) error {
	if c.Compressed == nil {
		return nil
	}
	return e.add(c.Data, c.Compressed.PlainSize, c.inMemory)
}

// add counts stored bytes that expand to plain ones, of which held stay in memory.
func (e *Expansion) add(stored Data, plain, held int64) error {
	e.stored, e.plain, e.held = e.stored+stored.Size(), e.plain+plain, e.held+held
	const cause = "%d bytes claim to expand to %d, which passes the limit of %d to 1"
	switch {
	case isBomb(e.stored, e.plain):
		return diag.Errorf(stored.Name(), cause, e.stored, e.plain, MaxExpansion).
			WithFix("if the file is not damaged, divide its bundles among several files")
	case e.held > heldBombSize && e.held/e.stored > maxHeldExpansion:
		return diag.Errorf(stored.Name(), cause, e.stored, e.held, maxHeldExpansion).
			WithFix("if the file is not damaged, take it apart with fatlink unbundle, and bundle it again uncompressed")
	}
	return nil
}

// checkExpansion is the limit for stored bytes of which size plain ones are to be held in memory.
func checkExpansion(stored Data, size int64) error { return new(Expansion).add(stored, size, size) }
