package bundler

import "io"

// relay passes chunks to a writer that runs on a core of its own. It serves the
// slowest stage of a job, which sets the pace and must never wait: MD5 in
// decompression, and the encoder in compression.
type relay struct {
	filled  chan []byte
	free    chan []byte
	result  chan error
	pending []byte // what Write has gathered of a chunk
}

const (
	chunkSize  = 128 << 10 // one zstd block
	chunkCount = 8
)

// startRelay returns a relay on which the caller must call finish.
func startRelay(w io.Writer) *relay {
	r := &relay{filled: make(chan []byte, chunkCount), free: make(chan []byte, chunkCount), result: make(chan error, 1)}
	for range chunkCount {
		r.free <- make([]byte, chunkSize)
	}
	go func() {
		var err error
		for chunk := range r.filled {
			if err == nil {
				_, err = w.Write(chunk)
			}
			r.free <- chunk[:chunkSize]
		}
		r.result <- err
	}()
	return r
}

// buffer lends a chunk to fill and pass to add.
func (r *relay) buffer() []byte { return <-r.free }

// add passes on a chunk, which the caller may go on reading until it next calls buffer.
func (r *relay) add(chunk []byte) { r.filled <- chunk }

// Write passes on a copy of p, in whole chunks.
func (r *relay) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if r.pending == nil {
			r.pending = r.buffer()[:0]
		}
		n := min(len(rest), chunkSize-len(r.pending))
		if r.pending, rest = append(r.pending, rest[:n]...), rest[n:]; len(r.pending) == chunkSize {
			r.add(r.pending)
			r.pending = nil
		}
	}
	return len(p), nil
}

// finish waits for the writer, and returns its first error.
func (r *relay) finish() error {
	if r.pending != nil {
		r.add(r.pending)
	}
	close(r.filled)
	return <-r.result
}
