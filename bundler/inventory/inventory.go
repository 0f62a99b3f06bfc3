// Package inventory lists the device images in a file of any kind: a container,
// an object, an archive, an executable or a shared library.
//
// Listing reads headers only, so its cost goes by the number of images and not
// by their size. Of a compressed bundle it expands just the table.
package inventory

import (
	"bytes"
	"io"

	"fatlink/bundler"
	"fatlink/bundler/fatbin"
)

// Type is a container's format.
type Type string

// The types of container.
const (
	Bundle        Type = "bundle"
	TextBundle    Type = "text-bundle"
	FatObject     Type = "fat-object"
	OffloadBinary Type = "offload-binary"
	Fatbin        Type = "cuda-fatbin"
	Bare          Type = "bare" // an image that clang 14 linked into a program as it is
)

// Container is one container and its images. Host entries and empty ones are no images.
type Container struct {
	Type    Type
	Member  string       // of the archive; empty outside one
	Section string       // of the object or linked file; empty outside one
	Data    bundler.Data // the bytes that it takes in its file
	Images  []Image
	// Registered marks OpenMP images that have been linked. A table of the host's
	// points to each of them.
	Registered bool
}

// Image is the code for one target, unread.
type Image struct {
	Kind        bundler.Kind
	Target      bundler.Target
	ID          string // as a bundle stores it; empty in other containers
	Compression string // zlib, zstd or lz4; empty for none
	Size        int64  // after decompression
	// StoredSize is what the image takes in its file. A bundle is compressed as a
	// whole, so its size is shared out among its images by their sizes.
	StoredSize int64
	Portable   bool // the driver may compile it for the device at hand, as with PTX

	format  bundler.Format // as declared
	payload bundler.Payload
	entry   *fatbin.Entry
}

// Read lists the containers of a file, in file order.
func Read(data bundler.Data) ([]Container, error) {
	members, err := bundler.Members(data)
	if err != nil {
		return nil, err
	}
	var all []Container
	for _, member := range members {
		containers, err := ReadMember(member)
		if err != nil {
			return nil, err
		}
		all = append(all, containers...)
	}
	return all, nil
}

// ReadMember is Read for one of the files that bundler.Members gives.
func ReadMember(member bundler.Member) ([]Container, error) {
	containers, err := readFile(member.Data)
	for i := range containers {
		containers[i].Member = member.Name
	}
	return containers, err
}

// Format says what the image is. That of a compressed bundle's image is known
// only if its ID tells; bundler.FormatOf can tell once it has been opened.
func (i Image) Format() (bundler.Format, error) {
	data, inPlace := i.payload.InPlace()
	if !inPlace {
		return i.format, nil
	}
	format, err := bundler.FormatOf(data, i.Target)
	if format == bundler.UnknownFormat {
		format = i.format
	}
	return format, err
}

// Payload returns the image for bundler.Extract, which streams it. Only the
// compressed or textual entry of a CUDA fat binary is read here, into memory.
func (i Image) Payload() (bundler.Payload, error) {
	if i.entry == nil {
		return i.payload, nil
	}
	data, err := i.entry.Payload()
	return bundler.PayloadOf(data), err
}

// Open passes each image's bytes to use, not always in order. A compressed
// bundle is expanded once, and one image at a time is held in memory.
func (c Container) Open(use func(image int, data bundler.Data) error) error {
	var packed []bundler.Payload
	var indexes []int
	for i, image := range c.Images {
		payload, err := image.Payload()
		if err != nil {
			return err
		}
		if data, inPlace := payload.InPlace(); inPlace {
			err = use(i, data)
		} else {
			packed, indexes, err = append(packed, payload), append(indexes, i), payload.CheckExpansion()
		}
		if err != nil {
			return err
		}
	}
	return bundler.Extract(packed, func(i int) (io.WriteCloser, error) {
		return &collector{done: func(data []byte) error { return use(indexes[i], bundler.FromBytes(c.Data.Name(), data)) }}, nil
	})
}

type collector struct {
	bytes.Buffer
	done func([]byte) error
}

func (c *collector) Close() error { return c.done(c.Bytes()) }
