package bundler

// What a tool that walks or rewrites containers needs beyond the streaming writers.

import "fatlink/internal/span"

// EndToEnd reads the containers that a linker has joined, with or without zeros
// between them. read takes the one at the start of its data, and gives its size.
func EndToEnd[T any](data Data, read func(Data) (T, int64, error)) ([]T, error) {
	data, err := skipZeros(data)
	if err != nil {
		return nil, err
	}
	return endToEnd(data, read)
}

// FirstContainer reads the table of the binary or compressed bundle with which data starts.
func FirstContainer(data Data) (Container, error) {
	bundle, err := ReadBundle(data)
	if err != nil {
		return Container{}, err
	}
	return bundle.container()
}

// BundleBytes returns what WriteBundle would write. The payloads of a plain
// bundle stay unread.
func BundleBytes(entries []Entry, options WriteOptions) (span.List, error) {
	list := layOutBundle(entries, max(options.Align, 1))
	if options.Compression != nil {
		return options.Compression.compress(list)
	}
	return list, nil
}

// EditedPayload returns contents that define the same symbols as original.
func EditedPayload(contents span.List, original Data) Payload {
	return Payload{contents: contents, symbolsOf: original}
}

// InPlace returns the payload's range of its file, if it lies there as it is.
func (p Payload) InPlace() (data Data, ok bool) {
	if p.bundle != nil || len(p.contents) != 1 {
		return Data{}, false
	}
	return p.contents[0], true
}

// CheckExpansion fails for a payload that is too large for its compressed size
// to be held in memory.
func (p Payload) CheckExpansion() error {
	if p.bundle == nil {
		return nil
	}
	return checkExpansion(p.bundle.Data, p.Size())
}
