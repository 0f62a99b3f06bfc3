package inventory

import (
	"cmp"
	"strings"

	"fatlink/bundler"
	"fatlink/bundler/fatbin"
)

const headSize = 64

// HasMagic reports whether head is the start of a container that Scan reads.
func HasMagic(head []byte) bool {
	return bundler.HasBundleMagic(head) || bundler.HasOffloadMagic(head) || fatbin.HasMagic(head)
}

// Scan lists the binary containers that lie end to end in data.
func Scan(data bundler.Data) ([]Container, error) {
	var expansion bundler.Expansion
	return bundler.EndToEnd(data, func(rest bundler.Data) (Container, int64, error) {
		c, err := first(rest, &expansion)
		return c, c.Data.Size(), err
	})
}

// scanStart is Scan for data in which the containers are followed by other things.
func scanStart(data bundler.Data) ([]Container, error) {
	var expansion bundler.Expansion
	containers, err := bundler.EndToEnd(data, func(rest bundler.Data) (Container, int64, error) {
		if head, err := rest.Head(headSize); err != nil || !HasMagic(head) {
			return Container{}, rest.Size(), err
		}
		c, err := first(rest, &expansion)
		return c, c.Data.Size(), err
	})
	if last := len(containers) - 1; last >= 0 && containers[last].Type == "" {
		containers = containers[:last]
	}
	return containers, err
}

func first(data bundler.Data, expansion *bundler.Expansion) (Container, error) {
	head, err := data.Head(headSize)
	switch {
	case err != nil:
		return Container{}, err
	case bundler.HasOffloadMagic(head):
		binary, err := bundler.ReadOffloadBinary(data)
		if err != nil {
			return Container{}, err
		}
		return ofOffloadBinary(binary)
	case fatbin.HasMagic(head):
		binary, err := fatbin.Read(data)
		return ofFatbin(binary), err
	case bundler.HasBundleMagic(head):
		bundle, err := bundler.FirstContainer(data)
		if err := cmp.Or(err, expansion.Add(bundle)); err != nil {
			return Container{}, err
		}
		return ofBundle(bundle, Bundle)
	}
	return Container{}, data.Damaged(0, "no bundle, OffloadBinary or CUDA fat binary starts here")
}

func imageOf(kind bundler.Kind, target bundler.Target, payload bundler.Payload) Image {
	return Image{Kind: kind, Target: target, Size: payload.Size(), StoredSize: payload.Size(), payload: payload}
}

func ofOffloadBinary(binary bundler.OffloadBinary) (Container, error) {
	c := Container{Type: OffloadBinary, Data: binary.Data}
	for _, entry := range binary.Entries {
		if entry.Data.Size() > 0 {
			image := imageOf(entry.Kind(), entry.Image().Target, bundler.PayloadOf(entry.Data))
			image.format = entry.Format
			if err := c.add(image); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// add tells by an NVIDIA image's bytes whether it may be PTX or hold some, since
// bundles declare no format, and packagers go by a file's name.
func (c *Container) add(image Image) error {
	if strings.HasPrefix(image.Target.Triple, "nvptx") {
		format, err := image.Format()
		if err != nil {
			return err
		}
		image.Portable = format == bundler.PTX || format == bundler.Fatbinary || format == bundler.UnknownFormat
	}
	c.Images = append(c.Images, image)
	return nil
}

// FatbinTarget is the target of an entry of a CUDA fat binary.
func FatbinTarget(entry fatbin.Entry) bundler.Target {
	return bundler.Target{Triple: "nvptx64-nvidia-cuda", Arch: entry.Arch}
}

func ofFatbin(binary fatbin.Fatbin) Container {
	c := Container{Type: Fatbin, Data: binary.Data}
	for i, entry := range binary.Entries {
		image := Image{
			Kind: bundler.CUDA, Target: FatbinTarget(entry), Compression: entry.Compression,
			Size: entry.PlainSize, StoredSize: entry.Stored.Size(), Portable: entry.Portable(), entry: &binary.Entries[i],
		}
		switch entry.Type {
		case fatbin.PTX:
			image.format = bundler.PTX
		case fatbin.Cubin:
			image.format = bundler.Cubin
		}
		c.Images = append(c.Images, image)
	}
	return c
}

func ofBundle(bundle bundler.Container, containerType Type) (Container, error) {
	c := Container{Type: containerType, Data: bundle.Data}
	for i, stored := range bundle.IDs {
		id := bundler.ParseID(stored)
		if id.Kind == bundler.Host {
			continue
		}
		payloads, err := bundle.Payloads(i)
		if err != nil {
			return c, err
		}
		for _, payload := range payloads {
			if payload.Size() == 0 {
				continue
			}
			image := imageOf(id.Kind, id.Target, payload)
			if image.ID = stored; id.Kind == bundler.HIPv4 {
				image.Kind, image.format = bundler.HIP, bundler.Object
			}
			if packed := bundle.Compressed; packed != nil {
				image.Compression = packed.Method.String()
				image.StoredSize = int64(float64(image.Size) / float64(cmp.Or(packed.PlainSize, 1)) * float64(bundle.Data.Size()))
			}
			if err := c.add(image); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}
