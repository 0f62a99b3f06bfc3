package backend

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
	"fatlink/plans"
)

// Package plans the one file in which a kind's runtime takes its images: a
// bundle for HIP, a fatbin for CUDA, and OffloadBinaries end to end for the rest.
// The last action writes path; those of the links are not included.
func Package(ctx context.Context, kind bundler.Kind, linked []*Linked, dir string, opts *Options) (path string, actions []*plans.Action, err error) {
	action := &plans.Action{Name: "package " + string(kind)}
	for _, image := range linked {
		if n := len(image.Actions); n > 0 {
			action.After = append(action.After, image.Actions[n-1])
		}
	}
	path = opts.packagePath(kind, dir)
	write := opts.writeOffloadBinaries
	switch kind {
	case bundler.CUDA:
		action.Command, err = opts.fatbinary(ctx, linked, path)
		return path, []*plans.Action{action}, err
	case bundler.HIP:
		write = func(w io.Writer, images []bundler.Image) error { return opts.writeBundle(ctx, w, images) }
	}
	action.Run = func(context.Context, *plans.Job) error { return writePackage(path, linked, write) }
	return path, []*plans.Action{action}, nil
}

// packagePath is in dir, or with SaveTemps where LLVM leaves the package.
func (o *Options) packagePath(kind bundler.Kind, dir string) string {
	extension := cmp.Or(map[bundler.Kind]string{bundler.HIP: ".hipfb", bundler.CUDA: ".fatbin"}[kind], ".offload")
	if o.SaveTemps {
		return "./" + filepath.Base(o.output()) + extension
	}
	return filepath.Join(dir, string(kind)+extension)
}

// writePackage opens the finished images, and has write put them into a new file.
func writePackage(path string, linked []*Linked, write func(io.Writer, []bundler.Image) error) error {
	images := make([]bundler.Image, len(linked))
	for i, image := range linked {
		data, err := span.Open(image.Path)
		if err != nil {
			return err
		}
		defer data.Close()
		images[i] = bundler.Image{Kind: image.Kind, Target: image.Target, Format: image.Format, Data: data}
	}
	return scratch.Write(path, func(w io.Writer) error { return write(w, images) })
}

// llvm is the major version whose runtime reads the package; 0 if there is no clang to tell.
func (o *Options) llvm() int {
	if clang, err := o.Clang(); err == nil {
		return clang.Major
	}
	return 0
}

func (o *Options) writeBundle(ctx context.Context, w io.Writer, images []bundler.Image) error {
	// The runtime maps code objects in place, page by page.
	const pageSize = 4096
	llvm := o.llvm()
	// The host's entry is empty, and has this name on every machine.
	host := bundler.ID{Kind: bundler.Host, Target: bundler.Target{Triple: "x86_64-unknown-linux-gnu"}}
	entries := []bundler.Entry{{ID: host.Spelling(llvm)}}
	for _, image := range images {
		id := bundler.ID{Kind: cmp.Or(o.BundleKind, bundler.HIP), Target: image.Target}
		entries = append(entries, bundler.Entry{ID: id.Spelling(llvm), Data: image.Data})
	}
	options := bundler.WriteOptions{Align: pageSize}
	if o.Compress {
		options.Compression = o.compression(ctx, llvm)
	}
	return bundler.WriteBundle(w, entries, options)
}

// compression is nil for an LLVM whose runtime reads no compressed bundle.
func (o *Options) compression(ctx context.Context, llvm int) *bundler.Compression {
	compression := bundler.NewCompression(llvm)
	if compression == nil {
		return nil
	}
	compression.Level, compression.Interrupted = o.CompressionLevel, ctx.Err
	// By this variable users of LLVM serve a runtime that is older than their clang.
	if version := os.Getenv("COMPRESSED_BUNDLE_FORMAT_VERSION"); version == "2" || version == "3" {
		compression.Version = int(version[0] - '0')
	}
	return compression
}

func (o *Options) writeOffloadBinaries(w io.Writer, images []bundler.Image) error {
	llvm := o.llvm()
	for _, image := range images {
		header, padding := bundler.OffloadBinaryHeader(image, llvm)
		for _, part := range []span.Span{span.FromBytes("", header), image.Data, span.FromBytes("", make([]byte, padding))} {
			if _, err := part.WriteTo(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// fatbinary returns the run of NVIDIA's packager that writes path.
func (o *Options) fatbinary(ctx context.Context, linked []*Linked, path string) (*plans.Command, error) {
	tool, err := cudaTool("fatbinary", o.findCUDA(ctx, linked))
	if err != nil {
		return nil, err
	}
	command := &plans.Command{Path: tool, Args: []string{"-64", "--create", path}, Files: &plans.Files{Outputs: []string{path}}}
	for _, image := range linked {
		file := "file=" + image.Path
		if strings.Contains(file, ",") {
			file = `"` + file + `"`
		}
		command.Args = append(command.Args, "--image3=kind=elf,sm="+strings.TrimPrefix(image.Target.Arch, "sm_")+","+file)
		command.Files.Inputs = append(command.Files.Inputs, image.Path)
	}
	return command, checkNVIDIAPaths(path)
}

// findCUDA returns the toolkit that the user named, or else the one that clang finds.
func (o *Options) findCUDA(ctx context.Context, linked []*Linked) string {
	if o.CUDAPath != "" || len(linked) == 0 {
		return o.CUDAPath
	}
	l, err := newLink(&Job{Target: linked[0].Target, Options: o})
	if err != nil {
		return ""
	}
	r, err := l.askNVPTX(ctx)
	if err != nil {
		return ""
	}
	return r.cudaPath()
}
