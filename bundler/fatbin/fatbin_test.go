package fatbin

import (
	"encoding/binary"
	"strings"
	"testing"

	"fatlink/bundler"
)

// Real fat binaries are compared with cuobjdump in testdata/script/inspect.

func TestExpandLZ4(t *testing.T) {
	for _, c := range []struct{ block, want string }{
		{"\x30abc", "abc"},
		{"\x22ab\x02\x00\x10c", "ababababc"},
		{"\x1fa\x01\x00\xff\x01", strings.Repeat("a", 1+4+15+255+1)},
	} {
		if got, err := expandLZ4([]byte(c.block), len(c.want)); err != nil || string(got) != c.want {
			t.Errorf("%q gave %q, %v", c.block, got, err)
		}
	}
	for _, block := range []string{"\x50abc", "\x10a\x02\x00", "\x10a\x00\x00", "\x1fa\x01\x00\xff\x01"} {
		if got, err := expandLZ4([]byte(block), 16); err == nil {
			t.Errorf("%q gave %q", block, got)
		}
	}
}

func seed(flags uint64, payload string, plainSize uint64) []byte {
	order := binary.LittleEndian
	entry := make([]byte, entryHeaderSize)
	order.PutUint16(entry, uint16(PTX))
	order.PutUint32(entry[4:], entryHeaderSize)
	order.PutUint64(entry[8:], uint64(len(payload)))
	order.PutUint32(entry[16:], uint32(len(payload)))
	order.PutUint64(entry[40:], flags)
	order.PutUint64(entry[56:], plainSize)
	header := order.AppendUint64([]byte(Magic+"\x01\x00\x10\x00"), uint64(len(entry)+len(payload)))
	return append(append(header, entry...), payload...)
}

func FuzzRead(f *testing.F) {
	f.Add(seed(0, "text", 0))
	f.Add(seed(flagLZ4, "\x22ab\x02\x00\x10c", 9))
	f.Add(seed(flagZstd, "\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00a", 1))
	f.Add(seed(flagLZ4, "\x10a", 8<<30))
	f.Fuzz(func(t *testing.T, data []byte) {
		binary, err := Read(bundler.FromBytes("fuzz", data))
		if err != nil {
			return
		}
		for _, entry := range binary.Entries {
			if payload, err := entry.Payload(); err == nil && payload.Size() > entry.PlainSize {
				t.Errorf("%d bytes, where the header says %d", payload.Size(), entry.PlainSize)
			}
		}
		if size := binary.Subset(binary.Entries).Size(); size != binary.Data.Size() {
			t.Errorf("all entries make %d bytes of %d", size, binary.Data.Size())
		}
	})
}
