package bundler

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"fatlink/internal/diag"
)

// plainReader decompresses a bundle, and reports faults at their place in the file.
type plainReader struct {
	stream  Data
	source  *io.SectionReader
	method  Method
	decoder io.ReadCloser
}

// openPlain starts decompressing. With tableOnly, only the first MiB is sure to decode.
func (b Bundle) openPlain(tableOnly bool) (r *plainReader, err error) {
	stream := from(b.Data, b.Compressed.size())
	r = &plainReader{stream: stream, source: stream.Reader(), method: b.Compressed.Method}
	if r.method == Zlib {
		r.decoder, err = zlib.NewReader(r.source)
		return r, r.explain(err)
	}
	var source io.Reader = r.source
	if tableOnly {
		source = r.withSmallWindow()
	}
	decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	r.decoder = decoder.IOReadCloser()
	return r, nil
}

// withSmallWindow swaps the frame's header for one that asks for 1 MiB. The
// decoder allocates the whole window first, which would cost a listing of many
// bundles up to 128 MiB for each.
func (r *plainReader) withSmallWindow() io.Reader {
	const smallFrame = "\x28\xb5\x2f\xfd\x00\x50" // RFC 8878, 3.1.1.1
	var frame zstd.Header
	head, _ := r.stream.Head(zstd.HeaderMaxSize) // the decoder will meet any fault again
	if frame.Decode(head) != nil || frame.Skippable || max(frame.WindowSize, frame.FrameContentSize) <= 1<<20 {
		return r.source
	}
	_, _ = r.source.Seek(int64(frame.HeaderSize), io.SeekStart) // it fails only before the start
	return io.MultiReader(strings.NewReader(smallFrame), r.source)
}

func (r *plainReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, r.explain(err)
}

func (r *plainReader) close() { _ = r.decoder.Close() } // Read has reported any fault

func (r *plainReader) explain(err error) error {
	if _, explained := errors.AsType[*diag.Error](err); explained || err == nil {
		return err
	}
	at, _ := r.source.Seek(0, io.SeekCurrent)
	return r.stream.Damaged(at, "in the %s stream: %v", r.method, err)
}

// binaryRows decompresses the table of a binary bundle. isText reports a text bundle instead.
func (b Bundle) binaryRows() (rows []Row, isText bool, err error) {
	if rows, isText, err = b.decodeRows(true); err != nil {
		return b.decodeRows(false)
	}
	return rows, isText, nil
}

func (b Bundle) decodeRows(tableOnly bool) (rows []Row, isText bool, err error) {
	decoder, err := b.openPlain(tableOnly)
	if err != nil {
		return nil, false, err
	}
	defer decoder.close()
	plain := bufio.NewReader(decoder)
	head, err := plain.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	case HasTextMagic(head):
		return nil, true, nil
	case !bytes.HasPrefix(head, []byte(Magic)):
		return nil, false, b.Data.Damaged(b.Compressed.size(), noBundleInStream)
	}
	// Offsets in messages count from the start of the plain bundle.
	rows, end, err := readRows(FromBytes(b.Data.Name()+" (decompressed)", nil), plain, b.Compressed.PlainSize)
	if padding := int64(64 << 10); err == nil && b.Compressed.PlainSize-end > padding {
		err = b.Data.Damaged(8, "the header states %d plain bytes, but the entries end at %d", b.Compressed.PlainSize, end)
	}
	return rows, false, err
}

func (b Bundle) compressedRows() ([]Row, error) {
	rows, isText, err := b.binaryRows()
	if !isText {
		return rows, err
	}
	entries, err := b.Entries()
	for _, entry := range entries {
		rows = append(rows, Row{ID: entry.ID, Offset: entry.Data.Offset(), Size: entry.Data.Size()})
	}
	return rows, err
}

// expand passes the plain bundle to use, a chunk at a time, and then checks its
// size and hash.
func (b Bundle) expand(use func(offset int64, chunk []byte) error) error {
	plain, err := b.openPlain(false)
	if err != nil {
		return err
	}
	defer plain.close()
	hash := md5.New()
	toHash := startRelay(hash)
	var at int64
	for err == nil && at <= b.Compressed.PlainSize {
		chunk := toHash.buffer()
		var n int
		n, err = plain.Read(chunk)
		toHash.add(chunk[:n])
		if useErr := use(at, chunk[:n]); useErr != nil {
			err = useErr
		}
		at += int64(n)
	}
	_ = toHash.finish() // a hash never fails
	switch sum := [8]byte(hash.Sum(nil)); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case at != b.Compressed.PlainSize:
		return b.Data.Damaged(8, "the stream does not expand to the %d bytes that its header states", b.Compressed.PlainSize)
	case sum != b.Compressed.Hash:
		return b.Data.Damaged(b.Compressed.size()-8, "the contents have the hash %x, but the header states %x", sum, b.Compressed.Hash)
	}
	return nil
}

// Decompress returns the plain form of a bundle, in memory if it was
// compressed. The hash is checked.
func (b Bundle) Decompress() (Data, error) {
	if b.Compressed == nil {
		return b.Data, nil
	}
	if err := checkExpansion(b.Data, b.Compressed.PlainSize); err != nil {
		return Data{}, err
	}
	if _, _, err := b.binaryRows(); err != nil {
		return Data{}, err
	}
	plain := make([]byte, 0, min(b.Compressed.PlainSize, trustedSize))
	err := b.expand(func(_ int64, chunk []byte) error {
		plain = append(plain, chunk...)
		return nil
	})
	return FromBytes(b.Data.Name(), plain), err
}

func plainEntries(plain Data) ([]Entry, error) {
	head, err := plain.Head(len(Magic))
	if err != nil {
		return nil, err
	}
	if string(head) != Magic {
		return ReadText(plain, AnyComment)
	}
	bundle, err := ReadBundle(plain)
	if err != nil {
		return nil, err
	}
	return bundle.Entries()
}

// expanded returns the payload as plain bytes. It keeps no more of a compressed bundle than that.
func (p Payload) expanded() (Payload, error) {
	if p.bundle == nil {
		return p, nil
	}
	plain := bytes.NewBuffer(make([]byte, 0, min(p.Size(), trustedSize)))
	_, err := p.WriteTo(plain)
	return PayloadOf(FromBytes(p.bundle.Data.Name(), plain.Bytes())), err
}
