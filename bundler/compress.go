package bundler

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"io"
	"math"
	"math/bits"

	"github.com/klauspost/compress/zstd"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Compression says how a bundle is compressed. NewCompression gives the usual values.
type Compression struct {
	Version int // of the header, 1 to 3
	Method  Method
	Level   int // on the scale of the method's own tool; 0 is the default
	// Report, if set, is told the header and total size of the result.
	Report func(header CompressedHeader, size int64)
}

// NewCompression returns what the tools and runtime of an LLVM major version
// read; 0 stands for the current one. Before 18 none can be read, so it is nil.
func NewCompression(llvm int) *Compression {
	switch {
	case llvm == 0 || llvm >= 22:
		return &Compression{Version: 3, Method: Zstd}
	case llvm >= 19:
		return &Compression{Version: 2, Method: Zstd}
	case llvm == 18:
		return &Compression{Version: 1, Method: Zstd}
	}
	return nil
}

// compress holds the stream in memory, since its size and hash lead it.
func (c Compression) compress(plain span.List) (span.List, error) {
	header := CompressedHeader{Version: c.Version, Method: c.Method, PlainSize: plain.Size()}
	if err := header.check(0); err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	encoder, err := c.encoder(&stream, header.PlainSize)
	if err != nil {
		return nil, err
	}
	hash := startHasher()
	_, err = plain.WriteTo(io.MultiWriter(hash, encoder))
	err = cmp.Or(err, encoder.Close(), header.check(int64(stream.Len())))
	header.Hash = hash.sum()
	if c.Report != nil && err == nil {
		c.Report(header, header.size()+int64(stream.Len()))
	}
	return append(span.Of(header.encode(int64(stream.Len()))), FromBytes("", stream.Bytes())), err
}

func (h CompressedHeader) check(streamSize int64) error {
	switch {
	case h.Version < 1 || h.Version > 3 || h.Method > Zstd:
		return diag.Errorf("", "compressed bundles have no version %d with method %d", h.Version, uint16(h.Method))
	case h.PlainSize > MaxPlainSize:
		return diag.Errorf("", "a bundle of %d bytes passes the limit of %d GiB for compression", h.PlainSize, MaxPlainSize>>30).
			WithFix("leave it uncompressed")
	case h.Version < 3 && max(h.PlainSize, h.size()+streamSize) > math.MaxUint32:
		return diag.Errorf("", "a compressed bundle of version %d cannot hold %d bytes", h.Version, h.PlainSize).
			WithFix("use version 3 (COMPRESSED_BUNDLE_FORMAT_VERSION=3), which LLVM 20 and later read")
	}
	return nil
}

// maxWindow is the largest window that zstd's own decoder takes unasked.
const maxWindow = 128 << 20

func (c Compression) encoder(w io.Writer, size int64) (io.WriteCloser, error) {
	if c.Method == Zlib {
		return zlib.NewWriterLevel(w, min(max(cmp.Or(c.Level, 6), zlib.BestSpeed), zlib.BestCompression))
	}
	// Code objects for sibling GPUs repeat each other, so the window spans the bundle.
	window := min(max(1<<bits.Len64(uint64(size)), zstd.MinWindowSize), maxWindow)
	level := zstd.SpeedBetterCompression
	if c.Level > 9 {
		level = zstd.SpeedBestCompression
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	encoder.ResetContentSize(w, size)
	return encoder, nil
}
