package bundler

import (
	"cmp"
	"context"
	"io"
	"slices"
)

// Extract writes each payload to the writer that create makes for its index, and
// closes that. A compressed bundle is expanded once for all of its payloads, as a
// stream, and its hash is checked at the end: after an error, nothing that was
// written may be used, and writers may have been left open.
func Extract(payloads []Payload, create func(index int) (io.WriteCloser, error)) error {
	return ExtractContext(context.Background(), payloads, create)
}

// ExtractContext is Extract with a way to end an expansion, most of which may pass no writer.
func ExtractContext(ctx context.Context, payloads []Payload, create func(index int) (io.WriteCloser, error)) error {
	var bundles []*Bundle
	wanted := map[*Bundle][]extraction{}
	for i, payload := range payloads {
		if payload.bundle != nil {
			if wanted[payload.bundle] == nil {
				bundles = append(bundles, payload.bundle)
			}
			wanted[payload.bundle] = append(wanted[payload.bundle], extraction{index: i, Row: payload.row})
			continue
		}
		w, err := create(i)
		if err != nil {
			return err
		}
		if err := cmp.Or(write(w, payload.contents, nil), w.Close()); err != nil {
			return err
		}
	}
	for _, bundle := range bundles {
		e := extractor{create: create, waiting: wanted[bundle]}
		slices.SortStableFunc(e.waiting, func(a, b extraction) int { return cmp.Compare(a.Offset, b.Offset) })
		err := bundle.expand(func(offset int64, chunk []byte) error {
			return cmp.Or(context.Cause(ctx), e.deliver(offset, chunk))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// extraction is one payload on its way out of a compressed bundle.
type extraction struct {
	Row
	index  int
	writer io.WriteCloser
}

// extractor hands a stream's bytes to the payloads that they belong to.
type extractor struct {
	create  func(index int) (io.WriteCloser, error)
	waiting []extraction // by offset
	active  []extraction // several, if one entry fills several outputs
}

func (e *extractor) deliver(offset int64, chunk []byte) (err error) {
	end := offset + int64(len(chunk))
	for len(e.waiting) > 0 && e.waiting[0].Offset <= end {
		e.active, e.waiting = append(e.active, e.waiting[0]), e.waiting[1:]
	}
	unfinished := e.active[:0]
	for _, x := range e.active {
		if x.writer == nil {
			if x.writer, err = e.create(x.index); err != nil {
				return err
			}
		}
		if _, err := x.writer.Write(chunk[max(x.Offset, offset)-offset : min(x.Offset+x.Size, end)-offset]); err != nil {
			return err
		}
		if x.Offset+x.Size > end {
			unfinished = append(unfinished, x)
		} else if err := x.writer.Close(); err != nil {
			return err
		}
	}
	e.active = unfinished
	return nil
}
