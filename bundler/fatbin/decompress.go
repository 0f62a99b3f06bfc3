package fatbin

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/zstd"

	"fatlink/bundler"
)

// Payload returns the entry's code, in memory if it is compressed or text.
func (e Entry) Payload() (bundler.Data, error) {
	if e.Compression == "" && e.Type != PTX {
		return e.Stored, nil
	}
	const alwaysAllowed = 32 << 20
	if e.PlainSize > max(alwaysAllowed, e.Stored.Size()*bundler.MaxExpansion) {
		return bundler.Data{}, e.Stored.Damaged(0, "%d bytes claim to expand to %d, which passes the limit of %d to 1",
			e.Stored.Size(), e.PlainSize, bundler.MaxExpansion)
	}
	code, err := e.Stored.Bytes()
	if err != nil {
		return bundler.Data{}, err
	}
	switch e.Compression {
	case "lz4":
		code, err = expandLZ4(code, int(e.PlainSize))
	case "zstd":
		code, err = expandZstd(code, int(e.PlainSize))
	}
	if err == nil && int64(len(code)) != e.PlainSize {
		err = errWrongSize
	}
	if err != nil {
		return bundler.Data{}, e.Stored.Damaged(0, "in the %s stream: %v", e.Compression, err)
	}
	if e.Type == PTX {
		code = bytes.TrimRight(code, "\x00")
	}
	return bundler.FromBytes(e.Stored.Name(), code), nil
}

var (
	errWrongSize = errors.New("it does not expand to the size that its header states")
	errBadMatch  = errors.New("a match starts before the data")
)

func expandZstd(stream []byte, size int) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(stream, make([]byte, 0, size))
}

// expandLZ4 decodes one LZ4 block: a row of sequences, each some literal bytes
// and then a copy of earlier output. The last has no copy.
func expandLZ4(block []byte, size int) ([]byte, error) {
	const minMatch = 4
	// length finishes a 4-bit length, which 15 continues in whole bytes.
	length := func(n int) int {
		for more := n == 15; more && len(block) > 0; block = block[1:] {
			n, more = n+int(block[0]), block[0] == 255
		}
		return n
	}
	plain := make([]byte, 0, size)
	for len(block) > 0 {
		token := int(block[0])
		block = block[1:]
		literals := length(token >> 4)
		if literals > len(block) || literals > size-len(plain) {
			return nil, errWrongSize
		}
		if plain, block = append(plain, block[:literals]...), block[literals:]; len(block) < 2 {
			break
		}
		from := len(plain) - int(binary.LittleEndian.Uint16(block))
		block = block[2:]
		end := len(plain) + length(token&15) + minMatch
		if from < 0 || from == len(plain) {
			return nil, errBadMatch
		}
		if end > size {
			return nil, errWrongSize
		}
		for len(plain) < end { // a copy may overlap its own output
			plain = append(plain, plain[from:min(len(plain), from+end-len(plain))]...)
		}
	}
	return plain, nil
}
