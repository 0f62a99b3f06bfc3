package bundler

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/md5"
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
	// Interrupted, if set, is asked as the work goes on, and ends it with an error.
	Interrupted func() error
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
	hash := md5.New()
	stream, err := c.encode(plain, hash)
	header.Hash = [8]byte(hash.Sum(nil))
	if err := cmp.Or(err, header.check(stream.Size())); err != nil {
		return nil, err
	}
	if c.Report != nil {
		c.Report(header, header.size()+stream.Size())
	}
	return append(span.Of(header.encode(stream.Size())), stream...), nil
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

// encode compresses plain, and copies it to hash on the way.
//
// Code objects for sibling GPUs repeat each other at long range, so the window
// spans the bundle. The quick encoder's tables remember too little of it when
// the bundle is large, or when nearly all of it is such repeats. The bounds keep
// the bundles of rocRAND and rocSPARSE within 5% of the size that LLVM gives.
func (c Compression) encode(plain span.List, hash io.Writer) (span.List, error) {
	const (
		alwaysQuick, neverQuick = 4 << 20, 16 << 20
		mostlyRepeats           = 12 // to 1
	)
	size, level := plain.Size(), zstd.SpeedDefault
	switch {
	case c.Method == Zlib:
		return c.encodeWith(plain, hash, func(w io.Writer) (io.WriteCloser, error) {
			return zlib.NewWriterLevel(w, min(max(cmp.Or(c.Level, 6), zlib.BestSpeed), zlib.BestCompression))
		})
	case c.Level >= 10:
		level = zstd.SpeedBestCompression
	case c.Level > 3 || size > neverQuick:
		level = zstd.SpeedBetterCompression
	}
	stream, err := c.encodeWith(plain, hash, zstdEncoder(level, size))
	if err == nil && level == zstd.SpeedDefault && size > max(alwaysQuick, mostlyRepeats*stream.Size()) {
		return c.encodeWith(plain, io.Discard, zstdEncoder(zstd.SpeedBetterCompression, size))
	}
	return stream, err
}

type newEncoder func(io.Writer) (io.WriteCloser, error)

func (c Compression) encodeWith(plain span.List, hash io.Writer, start newEncoder) (span.List, error) {
	var stream collector
	encoder, err := start(&stream)
	if err != nil {
		return nil, err
	}
	toEncoder := startRelay(encoder)
	_, err = plain.WriteTo(interruptible{io.MultiWriter(toEncoder, hash), c.Interrupted})
	err = cmp.Or(err, toEncoder.finish(), encoder.Close())
	return span.List(stream), err
}

// interruptible asks before each write whether to go on.
type interruptible struct {
	io.Writer
	interrupted func() error
}

func (w interruptible) Write(p []byte) (int, error) {
	if w.interrupted != nil {
		if err := w.interrupted(); err != nil {
			return 0, err
		}
	}
	return w.Writer.Write(p)
}

// collector keeps what is written to it, without the copying of a buffer that grows.
type collector span.List

func (c *collector) Write(p []byte) (int, error) {
	*c = append(*c, FromBytes("", bytes.Clone(p)))
	return len(p), nil
}

func zstdEncoder(level zstd.EncoderLevel, size int64) newEncoder {
	block := 128 << 10
	switch {
	case size > bombSize:
		block = 32 << 10 // a block takes 4 bytes at least, so this stays within MaxExpansion
	case level == zstd.SpeedDefault:
		block = 64 << 10 // it follows the changes from code to tables more closely, and gains 1%
	}
	window := int(min(max(int64(1)<<bits.Len64(uint64(size)), zstd.MinWindowSize), maxWindow))
	return func(w io.Writer) (io.WriteCloser, error) {
		// Blocks have no option of their own: they shrink to the smallest window named.
		// The library's concurrency starts a goroutine for each block, which moves the
		// encoder from core to core and away from its cached tables.
		encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(block), zstd.WithWindowSize(window), zstd.WithEncoderLevel(level),
			zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		encoder.ResetContentSize(w, size)
		return withHugePages(encoder, size), nil
	}
}
