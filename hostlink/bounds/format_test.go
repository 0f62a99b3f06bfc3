package bounds

import (
	"encoding/csv"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestVectors(t *testing.T) {
	file := must(os.Open("testdata/vectors.csv"))
	defer file.Close()
	rows := must(csv.NewReader(file).ReadAll())[1:]
	if len(rows) != 293 {
		t.Fatalf("%d vectors", len(rows))
	}
	for _, row := range rows {
		number := func(column int) uint64 { return must(strconv.ParseUint(row[column], 10, 64)) }
		if padded, align, err := must(ParseFormat(row[0])).Representable(number(1)); err != nil || padded != number(2) || align != number(3) {
			t.Errorf("%v: got %d, %d, %v", row, padded, align, err)
		}
	}
}

func TestOverflow(t *testing.T) {
	for name, first := range map[string]uint64{
		"morello": 0xfff0000000000001, "cheri128": 0xffc0000000000001, "cheri128r": 0xffc0000000000001,
		"cheri64": 0xf0000001, "cheri64r": 0xfe000001,
	} {
		format := must(ParseFormat(name))
		_, _, below := format.Representable(first - 1)
		if _, _, at := format.Representable(first); below != nil || at == nil {
			t.Errorf("%s: below %#x: %v; at it: %v", name, first, below, at)
		}
	}
}

// The relinking relies on both of these to come to an end.
func TestPaddingIsFinalAndAlignmentGrows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom(Formats()).Draw(t, "format")
		length := rapid.Uint64Range(0, 1<<30).Draw(t, "length")
		padded, align, _ := format.Representable(length)
		if again, alignAgain, _ := format.Representable(padded); again != padded || alignAgain != align || padded%align != 0 {
			t.Fatalf("%d pads to %d at %d, and that to %d at %d", length, padded, align, again, alignAgain)
		}
		if _, later, _ := format.Representable(length + rapid.Uint64Range(0, 1<<30).Draw(t, "more")); later < align {
			t.Fatalf("the alignment falls from %d to %d", align, later)
		}
	})
}
