package inspect

// These types are the JSON that docs/inspect.md describes. Fields may be added;
// any other change takes a new schemaVersion.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/parallel"
)

const schemaVersion = 1

type report struct {
	Schema  int            `json:"schema"`
	Targets []targetReport `json:"targets"`
	Files   []fileReport   `json:"files"`
}

type targetReport struct {
	Triple     string         `json:"triple"`
	Arch       string         `json:"arch"`
	Kinds      []bundler.Kind `json:"kinds"`
	Count      int            `json:"count"`
	Size       int64          `json:"size"`
	StoredSize int64          `json:"stored_size"`
	Share      float64        `json:"share"`
}

type fileReport struct {
	Path       string             `json:"path"`
	Size       int64              `json:"size"`
	Containers int                `json:"containers"`
	Images     []imageReport      `json:"images"`
	Attributes []attributesReport `json:"attributes,omitzero"`
}

type imageReport struct {
	Member        string         `json:"member"`
	Section       string         `json:"section"`
	Container     int            `json:"container"`
	ContainerType inventory.Type `json:"container_type"`
	ID            string         `json:"id"`
	Kind          bundler.Kind   `json:"kind"`
	Triple        string         `json:"triple"`
	Arch          string         `json:"arch"`
	Format        string         `json:"format"`
	Compression   string         `json:"compression"`
	Size          int64          `json:"size"`
	StoredSize    int64          `json:"stored_size"`
	Kernels       []string       `json:"kernels,omitzero"`
}

// depth says what to read beyond the containers' headers.
type depth struct{ formats, kernels, attributes bool }

func readFile(ctx context.Context, data bundler.Data, d depth) (fileReport, error) {
	file := fileReport{Path: data.Name(), Size: data.Size(), Images: []imageReport{}}
	members, err := bundler.Members(data)
	if err != nil {
		return file, err
	}
	found := make([][]inventory.Container, len(members))
	if err := parallel.Each(ctx, len(members), func(i int) (err error) {
		found[i], err = inventory.ReadMember(members[i])
		return err
	}); err != nil {
		return file, err
	}
	containers := slices.Concat(found...)
	images := make([][]imageReport, len(containers))
	if err := parallel.Each(ctx, len(containers), func(i int) (err error) {
		images[i], err = readImages(containers[i], i, d)
		return err
	}); err != nil {
		return file, err
	}
	file.Containers, file.Images = len(containers), append(file.Images, slices.Concat(images...)...)
	if d.attributes {
		file.Attributes, err = readAttributes(members)
	}
	return file, err
}

func readImages(c inventory.Container, index int, d depth) ([]imageReport, error) {
	images := make([]imageReport, len(c.Images))
	for i, image := range c.Images {
		images[i] = imageReport{
			Member: c.Member, Section: c.Section, Container: index, ContainerType: c.Type, ID: image.ID,
			Kind: image.Kind, Triple: image.Target.Triple, Arch: image.Target.Arch,
			Compression: image.Compression, Size: image.Size, StoredSize: image.StoredSize,
		}
		if d.formats {
			format, err := image.Format()
			if err != nil {
				return nil, err
			}
			images[i].Format = formatName(format)
		}
	}
	if !d.kernels {
		return images, nil
	}
	return images, c.Open(func(i int, data bundler.Data) error {
		target := c.Images[i].Target
		kernels, err := inventory.Kernels(data, target)
		images[i].Kernels = append([]string{}, kernels...)
		if format, _ := bundler.FormatOf(data, target); c.Type == inventory.Bundle {
			images[i].Format = formatName(format) // a compressed bundle hid it until now
		}
		return err
	})
}

func formatName(format bundler.Format) string {
	names := [...]string{
		bundler.Object: "elf", bundler.Bitcode: "bitcode", bundler.Cubin: "cubin",
		bundler.Fatbinary: "fatbin", bundler.PTX: "ptx", bundler.SPIRV: "spirv",
	}
	if format == bundler.UnknownFormat || int(format) >= len(names) {
		return "unknown"
	}
	return names[format]
}

func summarize(files []fileReport) []targetReport {
	targets, places := []targetReport{}, map[bundler.Target]int{}
	var total int64
	for _, file := range files {
		for _, image := range file.Images {
			key := bundler.Target{Triple: image.Triple, Arch: image.Arch}
			if _, known := places[key]; !known {
				places[key], targets = len(targets), append(targets, targetReport{Triple: key.Triple, Arch: key.Arch})
			}
			t := &targets[places[key]]
			t.Count, t.Size, t.StoredSize, total = t.Count+1, t.Size+image.Size, t.StoredSize+image.StoredSize, total+image.Size
			if at, known := slices.BinarySearch(t.Kinds, image.Kind); !known {
				t.Kinds = slices.Insert(t.Kinds, at, image.Kind)
			}
		}
	}
	for i := range targets {
		targets[i].Share = float64(targets[i].Size) / float64(max(total, 1))
	}
	slices.SortFunc(targets, func(a, b targetReport) int {
		return cmp.Or(cmp.Compare(a.Triple, b.Triple), cmp.Compare(generationWidth(a.Arch), generationWidth(b.Arch)), cmp.Compare(a.Arch, b.Arch))
	})
	return targets
}

// generationWidth orders gfx90a before gfx1030, and sm_90a before sm_100.
func generationWidth(arch string) int {
	processor := bundler.Target{Arch: arch}.Processor()
	if strings.HasPrefix(processor, "sm_") {
		processor = strings.TrimRight(processor, "af")
	}
	return len(processor)
}
