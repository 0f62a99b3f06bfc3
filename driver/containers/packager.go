package containers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
)

const packagerName = "llvm-offload-binary"

const packagerUsage = `Packs device images into OffloadBinaries, or extracts them from an object,
bitcode file, archive or bare OffloadBinary.

Usage: llvm-offload-binary -o FILE --image=file=FILE,triple=TRIPLE,arch=ARCH,kind=KIND...
       llvm-offload-binary INPUT [--image=[file=FILE,]KEY=VALUE,...]... [--archive]

In extraction, the keys of an --image other than file select images. Without
file, each goes to INPUT's stem-TRIPLE-ARCH.INDEX.EXTENSION in this folder.
`

// Packager is llvm-offload-binary, which was clang-offload-packager before LLVM 22.
func Packager(ctx context.Context, env *cli.Env, args []string) error {
	var output string
	var images []string
	var toArchive bool
	packager := tool{name: packagerName, usage: packagerUsage, options: []option{
		textOption("o", "FILE", &output, "pack into this file; - is standard output"),
		listOption("image", "KEY=VALUE", &images, "an image's properties, with commas between them"),
		flagOption("archive", &toArchive, "extract into a static library"),
	}}
	inputs, done, err := packager.parse(env, args)
	switch {
	case done || err != nil:
		return err
	case len(inputs) > 1:
		return packager.misuse("unexpected argument %q", inputs[1])
	case len(inputs) > 0 && output != "":
		return packager.misuse("packaging to an output file and extracting from an input file cannot be done together")
	case len(inputs) > 0:
		return inSession(ctx, env, func(s *session) error { return unpack(s, inputs[0], images, toArchive) })
	case output != "":
		return inSession(ctx, env, func(s *session) error { return pack(s, output, images) })
	}
	packager.printHelp(env.Stdout)
	return nil
}

// imageSpec is one --image.
type imageSpec struct{ bundler.OffloadEntry }

// parseImage joins the values of a repeated key with commas.
func parseImage(text string) (spec imageSpec) {
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, "=")
		if at := spec.index(key); at >= 0 {
			spec.Properties[at].Value += "," + value
		} else {
			spec.Properties = append(spec.Properties, bundler.Property{Key: key, Value: value})
		}
	}
	return spec
}

func (spec imageSpec) index(key string) int {
	return slices.IndexFunc(spec.Properties, func(p bundler.Property) bool { return p.Key == key })
}

func (spec imageSpec) selects(entry bundler.OffloadEntry) bool {
	return !slices.ContainsFunc(spec.Properties, func(p bundler.Property) bool {
		switch p.Key {
		case "file":
			return false
		case "kind":
			return bundler.Kind(p.Value).Number(0) != entry.Kind().Number(0)
		}
		return entry.Value(p.Key) != p.Value
	})
}

func pack(s *session, output string, images []string) error {
	var entries []bundler.OffloadEntry
	for _, text := range images {
		spec := parseImage(text)
		if spec.Value("file") == "" {
			return misuse(packagerName, "'file' is a required image argument, and --image=%s lacks it", text)
		}
		kind := bundler.Kind(spec.Value("kind"))
		spec.KindNumber = kind.Number(0)
		if kind == bundler.HIP { // the one kind whose number depends on the reader
			spec.KindNumber = kind.Number(s.callerVersion())
		}
		stored := slices.DeleteFunc(bundler.PackagerOrder(spec.Properties), func(p bundler.Property) bool {
			return p.Key == "file" || p.Key == "kind"
		})
		for name := range strings.SplitSeq(spec.Value("file"), ",") {
			entry, err := packedEntry(s, name)
			if err != nil {
				return err
			}
			entry.KindNumber, entry.Properties = spec.KindNumber, stored
			entries = append(entries, entry)
		}
	}
	return s.write(output, func(w io.Writer) error { return bundler.WriteOffloadBinary(w, entries, 1) })
}

// packedEntry tells bitcode by its contents, and all else by the extension.
func packedEntry(s *session, name string) (entry bundler.OffloadEntry, err error) {
	if entry.Data, err = s.open(name); err != nil {
		return entry, err
	}
	if entry.Format, err = bundler.FormatOf(entry.Data, bundler.Target{}); entry.Format == bundler.Bitcode {
		return entry, err
	}
	_, extension := splitName(name)
	if entry.Format = bundler.FormatNamed(extension); entry.Format == bundler.SPIRV && s.callerVersion() < 23 {
		entry.Format = bundler.UnknownFormat
	}
	return entry, err
}

// packed is an image, and the file or archive's member that it came from.
type packed struct {
	bundler.OffloadEntry
	source string
}

func unpack(s *session, name string, filters []string, toArchive bool) error {
	all, err := packedImages(s, name)
	if err != nil {
		return err
	}
	if len(filters) == 0 {
		filters = []string{""}
	}
	for _, filter := range filters {
		spec := parseImage(filter)
		selected := slices.DeleteFunc(slices.Clone(all), func(p packed) bool { return !spec.selects(p.OffloadEntry) })
		switch file := spec.Value("file"); {
		case toArchive && file == "":
			return misuse(packagerName, "an --image must have a 'file' argument for --archive")
		case len(selected) == 0:
			s.env.Warnf("%s: no image matches --image=%s", name, filter)
		case toArchive:
			err = s.write(file, func(w io.Writer) error { return writeImageArchive(w, selected) })
		case file != "":
			if len(selected) > 1 {
				s.env.Warnf("%d images match the single file %s; writing the last", len(selected), file)
			}
			err = s.extract([]bundler.Payload{bundler.PayloadOf(selected[len(selected)-1].Data)}, []string{file})
		default:
			err = extractNamed(s, name, selected)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func packedImages(s *session, name string) (all []packed, err error) {
	members, err := s.members(name)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		containers, err := bundler.OffloadBinaries(member.Data)
		if err != nil {
			return nil, err
		}
		for _, c := range containers {
			for _, entry := range c.Entries {
				all = append(all, packed{OffloadEntry: entry, source: cmp.Or(member.Name, name)})
			}
		}
	}
	return all, nil
}

func writeImageArchive(w io.Writer, images []packed) error {
	members := make([]bundler.NewMember, len(images))
	for i, image := range images {
		stem, extension := splitName(image.source)
		members[i] = bundler.NewMember{Name: stem + extension, Payload: bundler.PayloadOf(image.Data)}
	}
	return bundler.WriteArchive(w, members)
}

func extractNamed(s *session, input string, images []packed) error {
	stem, _ := splitName(input)
	payloads, names := make([]bundler.Payload, len(images)), make([]string, len(images))
	for i, image := range images {
		payloads[i] = bundler.PayloadOf(image.Data)
		names[i] = safeName(fmt.Sprintf("%s-%s-%s.%d%s", stem, image.Value("triple"), image.Value("arch"), i, cmp.Or(image.Format.Extension(), ".")))
	}
	return s.extract(payloads, names)
}
