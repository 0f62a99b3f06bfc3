package bundler

// A compressed bundle is a header and one zlib or zstd stream, which holds a
// whole binary or text bundle:
//
//	"CCOB"  u16 version  u16 method
//	version 1:                  u32 plain size  hash
//	version 2:  u32 total size  u32 plain size  hash
//	version 3:  u64 total size  u64 plain size  hash
//
// The hash is the first 8 bytes of the plain bundle's MD5. "CCOB" may occur
// inside a stream, so only sizes lead to the next bundle.

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/zstd"
)

// CompressedMagic opens a compressed bundle.
const CompressedMagic = "CCOB"

const noBundleInStream = "the compressed stream holds no bundle"

// Method is a compression format.
type Method uint16

// The methods, as headers number them.
const (
	Zlib Method = iota
	Zstd
)

func (m Method) String() string {
	if m == Zlib {
		return "zlib"
	}
	return "zstd"
}

// CompressedHeader is what a compressed bundle says of itself.
type CompressedHeader struct {
	Version   int
	Method    Method
	PlainSize int64
	Hash      [8]byte
}

func (h CompressedHeader) size() int64 { return [...]int64{1: 20, 2: 24, 3: 32}[h.Version] }

func (h CompressedHeader) encode(streamSize int64) []byte {
	order := binary.LittleEndian
	header := order.AppendUint16(order.AppendUint16([]byte(CompressedMagic), uint16(h.Version)), uint16(h.Method))
	switch total := h.size() + streamSize; h.Version {
	case 1:
		header = order.AppendUint32(header, uint32(h.PlainSize))
	case 2:
		header = order.AppendUint32(order.AppendUint32(header, uint32(total)), uint32(h.PlainSize))
	default:
		header = order.AppendUint64(order.AppendUint64(header, uint64(total)), uint64(h.PlainSize))
	}
	return append(header, h.Hash[:]...)
}

func readCompressed(data Data) (Bundle, error) {
	order := binary.LittleEndian
	raw, err := data.Read("the compressed bundle's header", 0, 8)
	if err != nil {
		return Bundle{}, err
	}
	h := CompressedHeader{Version: int(order.Uint16(raw[4:])), Method: Method(order.Uint16(raw[6:]))}
	if h.Version < 1 || h.Version > 3 || h.Method > Zstd {
		return Bundle{}, data.Damaged(4, "compressed bundle of version %d and method %d; known are versions 1 to 3, zlib (0) and zstd (1)", h.Version, uint16(h.Method))
	}
	if raw, err = data.Read("the compressed bundle's header", 0, uint64(h.size())); err != nil {
		return Bundle{}, err
	}
	var total, plain uint64
	switch h.Version {
	case 1:
		plain = uint64(order.Uint32(raw[8:]))
		total, err = streamLength(from(data, h.size()), h.Method, int64(plain))
		total += uint64(h.size())
	case 2:
		total, plain = uint64(order.Uint32(raw[8:])), uint64(order.Uint32(raw[12:]))
	default:
		total, plain = order.Uint64(raw[8:]), order.Uint64(raw[16:])
	}
	switch {
	case err != nil:
		return Bundle{}, err
	case total <= uint64(h.size()):
		return Bundle{}, data.Damaged(8, "a total size of %d bytes leaves no room for the stream", total)
	case plain > MaxPlainSize || isBomb(int64(min(total, plain)), int64(plain)):
		return Bundle{}, data.Damaged(8, "%d bytes claim to expand to %d; the limits are %d GiB and %d to 1", total, plain, MaxPlainSize>>30, MaxExpansion)
	}
	h.PlainSize, h.Hash = int64(plain), [8]byte(raw[len(raw)-8:])
	data, err = data.Slice("the compressed bundle", 0, total)
	return Bundle{Data: data, Compressed: &h}, err
}

// streamLength finds the end of a stream, which version 1 does not record.
func streamLength(stream Data, method Method, plainSize int64) (uint64, error) {
	if method == Zstd {
		return zstdFrameLength(stream)
	}
	source := stream.Reader()
	buffered := bufio.NewReader(source) // zlib takes no byte too many from an io.ByteReader
	plain, err := zlib.NewReader(buffered)
	if err == nil {
		contents := bufio.NewReader(io.LimitReader(plain, plainSize+1))
		if head, err := contents.Peek(headSize); err == nil && !HasTextMagic(head) && !bytes.HasPrefix(head, []byte(Magic)) {
			return 0, stream.Damaged(0, noBundleInStream)
		}
		_, err = io.Copy(io.Discard, contents)
	}
	read, _ := source.Seek(0, io.SeekCurrent)
	read -= int64(buffered.Buffered())
	if err != nil {
		return 0, stream.Damaged(read, "in the zlib stream: %v", err)
	}
	return uint64(read), nil
}

// zstdFrameLength steps over a frame's blocks (RFC 8878, 3.1.1.2).
func zstdFrameLength(stream Data) (uint64, error) {
	const lastBlock, typeMask, repeatedByte = 1, 6, 2
	head, err := stream.Head(zstd.HeaderMaxSize)
	if err != nil {
		return 0, err
	}
	var frame zstd.Header
	if err := frame.Decode(head); err != nil {
		return 0, stream.Damaged(0, "in the zstd stream: %v", err)
	}
	at := uint64(frame.HeaderSize)
	for last := false; !last; {
		block, err := stream.Read("a zstd block", at, 3)
		if err != nil {
			return 0, err
		}
		size := uint64(block[0])>>3 | uint64(block[1])<<5 | uint64(block[2])<<13
		if block[0]&typeMask == repeatedByte {
			size = 1
		}
		if last = block[0]&lastBlock != 0; size == 0 && !last {
			return 0, stream.Damaged(int64(at), "the zstd stream ends without its last block")
		}
		at += 3 + size
	}
	if frame.HasCheckSum {
		at += 4
	}
	return at, nil
}
