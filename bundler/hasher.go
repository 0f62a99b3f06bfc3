package bundler

import "crypto/md5"

// hasher computes a compressed bundle's hash on a core of its own. MD5 is
// slower than zstd's decoder, so it sets the pace and must never wait.
type hasher struct {
	filled chan []byte
	free   chan []byte
	result chan [8]byte
}

const (
	chunkSize  = 128 << 10 // one zstd block
	chunkCount = 8
)

// startHasher returns a hasher on which the caller must call sum.
func startHasher() hasher {
	h := hasher{filled: make(chan []byte, chunkCount), free: make(chan []byte, chunkCount), result: make(chan [8]byte, 1)}
	for range chunkCount {
		h.free <- make([]byte, chunkSize)
	}
	go func() {
		digest := md5.New()
		for chunk := range h.filled {
			digest.Write(chunk)
			h.free <- chunk[:chunkSize]
		}
		h.result <- [8]byte(digest.Sum(nil))
	}()
	return h
}

// buffer lends a chunk to fill and pass to add.
func (h hasher) buffer() []byte { return <-h.free }

// add hashes a chunk, which the caller may go on reading until it next calls buffer.
func (h hasher) add(chunk []byte) { h.filled <- chunk }

// Write hashes a copy of p.
func (h hasher) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		chunk := h.buffer()
		n := copy(chunk, rest)
		h.add(chunk[:n])
		rest = rest[n:]
	}
	return len(p), nil
}

func (h hasher) sum() [8]byte {
	close(h.filled)
	return <-h.result
}
