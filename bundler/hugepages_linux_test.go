package bundler

import (
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestTheEncodersMemoryIsFound(t *testing.T) {
	const size = 2 * hugePageSize
	for _, level := range []zstd.EncoderLevel{zstd.SpeedDefault, zstd.SpeedBetterCompression, zstd.SpeedBestCompression} {
		w, err := zstdEncoder(level, size)(io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		adviser := w.(*windowAdviser)
		if _, err := w.Write(make([]byte, chunkSize)); err != nil {
			t.Fatal(err)
		}
		if tables, window := memoryOf(adviser.encoder); len(tables) < 1<<20 || len(window) < size || !adviser.advised {
			t.Errorf("%v: found %d bytes of tables and a window of %d", level, len(tables), len(window))
		}
	}
}
