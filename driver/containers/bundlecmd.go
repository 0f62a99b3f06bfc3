package containers

import (
	"cmp"
	"context"
	"debug/elf"
	"io"
	"runtime"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/internal/bitcode"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
)

// BundleCmd is fatlink bundle.
type BundleCmd struct {
	Entries  []string `arg:"" name:"target=file" help:"A target and its file."`
	Output   string   `short:"o" required:"" placeholder:"FILE" help:"Where to write; - is standard output."`
	Format   string   `enum:"auto,binary,text,object,offload" default:"auto" help:"The container: auto, binary, text, object or offload (OffloadBinary)."`
	Kind     string   `enum:"auto,openmp,hip,hipv4,cuda,sycl" default:"auto" help:"For targets that name no kind: auto, openmp, hip, hipv4, cuda or sycl."`
	Align    uint32   `default:"1" placeholder:"N" help:"Align the payloads of a binary bundle. HIP's runtime wants 4096."`
	Compress bool     `short:"z" help:"Compress a binary or text bundle."`
	Method   string   `enum:"zstd,zlib" default:"zstd" help:"How to compress: zstd or zlib."`
	Level    int      `placeholder:"N" help:"The compression level."`
	Revision int      `placeholder:"N" help:"The version of the compressed header (1 to 3), or of the OffloadBinary (1 or 2)."`
	LLVM     int      `name:"llvm" placeholder:"MAJOR" help:"Write for the tools and runtime of this LLVM. The default is 22."`
}

// Help is the command's details.
func (BundleCmd) Help() string {
	return `A target is "host", a GPU, a triple with or without a processor, or a whole bundle ID. The container is a fat object if the host's file is an object, a text bundle if the names are those of text files (.i, .ii, .cui, .hipi, .d, .s, .ll), and otherwise a binary bundle.

Examples:
  fatlink bundle -o fat.o host=main.o gfx90a=main-gfx90a.bc
  fatlink bundle -z --align 4096 -o k.hipfb gfx90a:xnack+=a.co gfx942=b.co
  fatlink bundle --format offload -o k.bin x86_64-pc-linux-gnu=k.o`
}

// Run writes the container.
func (c *BundleCmd) Run(ctx context.Context, env *cli.Env) error {
	return inSession(ctx, env, func(s *session) error {
		entries, err := c.entries(s)
		if err != nil {
			return err
		}
		if c.Format == "offload" {
			return s.write(c.Output, func(w io.Writer) error { return c.writeOffload(w, entries) })
		}
		job, err := c.job(ctx, entries)
		if err != nil {
			return err
		}
		return job.run(s, c.Output)
	})
}

func (c *BundleCmd) entries(s *session) ([]bundler.Entry, error) {
	var entries []bundler.Entry
	for _, argument := range c.Entries {
		target, name, _ := strings.Cut(argument, "=")
		if name == "" {
			return nil, cli.Usagef("%q is not of the form TARGET=FILE, as in gfx90a=kernel.bc", argument)
		}
		data, err := s.open(name)
		if err != nil {
			return nil, err
		}
		id, err := c.completeID(target, data)
		if err != nil {
			return nil, err
		}
		entries = append(entries, bundler.Entry{ID: id.Spelling(c.LLVM), Data: data})
	}
	return entries, nil
}

// completeID supplies what a short target leaves out, from the file and the options.
func (c *BundleCmd) completeID(target string, data bundler.Data) (bundler.ID, error) {
	switch first, _, _ := strings.Cut(target, "-"); {
	case target == string(bundler.Host):
		triple, err := hostTriple(data)
		return bundler.ParseID(target + "-" + triple), err
	case slices.Contains(bundleKinds(), bundler.Kind(first)), first == string(bundler.CUDA):
		return bundler.ParseID(target), nil
	case strings.HasPrefix(target, "gfx"):
		target = "amdgcn-amd-amdhsa--" + target
	case strings.HasPrefix(target, "sm_"):
		target = "nvptx64-nvidia-cuda--" + target
	}
	id := bundler.ParseID(c.Kind + "-" + target)
	if c.Kind != "auto" {
		return id, nil
	}
	format, err := bundler.FormatOf(data, id.Target)
	switch {
	case !strings.HasPrefix(id.Target.Triple, "amdgcn"):
		id.Kind = bundler.OpenMP
	case format == bundler.Object:
		id.Kind = bundler.HIPv4
	default:
		id.Kind = bundler.HIP
	}
	return id, err
}

// hostTriple is that of the host's file, or else of this machine.
func hostTriple(data bundler.Data) (string, error) {
	head, err := data.Head(elfobj.HeaderSize)
	if bitcode.HasMagic(head) {
		return bitcode.Triple(data)
	}
	machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64}[runtime.GOARCH]
	if elfobj.HasMagic(head) {
		var header elfobj.Header
		header, err = elfobj.ReadHeader(data)
		machine = header.Machine
	}
	arch, known := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64", elf.EM_PPC64: "powerpc64le"}[machine]
	if isObject, _ := bundler.IsObject(data); err == nil && (!known || isObject && !elfobj.HasMagic(head)) {
		err = diag.Errorf(data.Name(), "cannot tell the host's triple").WithFix("name it, as in host-x86_64-pc-windows-msvc=FILE")
	}
	return arch + "-unknown-linux-gnu", err
}

func (c *BundleCmd) job(ctx context.Context, entries []bundler.Entry) (bundleJob, error) {
	job := bundleJob{entries: entries, fatIfObject: c.Format == "auto" || c.Format == "object", align: int64(c.Align)}
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	if fault := targetsFault(ids); fault != "" {
		return job, cli.Usagef("%s", fault)
	}
	if c.Format == "auto" || c.Format == "text" {
		job.comment = cmp.Or(commentOf(c.Output), commentOf(entries[0].Data.Name()))
	}
	fat, err := job.isFatObject()
	switch {
	case err != nil:
		return job, err
	case c.Format == "text" && job.comment == bundler.AnyComment:
		job.comment = bundler.Slashes
	case c.Format == "object" && !fat:
		return job, cli.Usagef("--format object needs host=FILE, with an ELF or COFF object")
	case fat && c.Compress:
		return job, cli.Usagef("a fat object cannot be compressed; --format binary makes a bundle of the same files")
	case fat:
		job.comment = bundler.AnyComment
	}
	job.compression, err = c.compression(ctx)
	return job, err
}

func commentOf(name string) bundler.Comment {
	_, extension := splitName(name)
	return fileType(strings.TrimPrefix(extension, ".")).comment()
}

func (c *BundleCmd) compression(ctx context.Context) (*bundler.Compression, error) {
	if !c.Compress {
		return nil, nil
	}
	compression := bundler.NewCompression(c.LLVM)
	if compression == nil {
		return nil, cli.Usagef("LLVM %d reads no compressed bundles; 18 is the first that does", c.LLVM)
	}
	compression.Level, compression.Version = c.Level, cmp.Or(c.Revision, compression.Version)
	compression.Interrupted = ctx.Err
	if c.Method == "zlib" {
		compression.Method = bundler.Zlib
	}
	return compression, nil
}

func (c *BundleCmd) writeOffload(w io.Writer, entries []bundler.Entry) error {
	var images []bundler.OffloadEntry
	for _, entry := range entries {
		id := bundler.ParseID(entry.ID)
		switch {
		case c.Compress || id.Kind == bundler.Host:
			return cli.Usagef("an OffloadBinary has no host entry and no compression")
		case !knownArchitecture(id.Target.Triple):
			return cli.Usagef("unknown target triple %q", id.Target.Triple)
		}
		format, err := bundler.FormatOf(entry.Data, id.Target)
		if err != nil {
			return err
		}
		images = append(images, bundler.NewOffloadEntry(bundler.Image{Kind: id.Kind, Target: id.Target, Format: format, Data: entry.Data}, c.LLVM))
	}
	return bundler.WriteOffloadBinary(w, images, cmp.Or(c.Revision, 1))
}
