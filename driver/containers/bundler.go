package containers

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"fatlink/bundler"
	"fatlink/driver/cli"
)

// Bundler is clang-offload-bundler.
func Bundler(ctx context.Context, env *cli.Env, args []string) error {
	a, err := parseBundlerArgs(env, args)
	if a == nil || err != nil {
		return err
	}
	return inSession(ctx, env, func(s *session) error {
		if !a.list && !a.unbundle {
			return a.bundle(s)
		}
		input, err := a.read(s)
		switch {
		case err != nil:
			return err
		case a.list:
			return input.list(env.Stdout)
		case a.fileType == archiveType:
			return a.unbundleArchive(s, input)
		case a.fileType.onlyUnbundles():
			return a.unbundleToLists(s, input)
		}
		return a.unbundleOne(s, input)
	})
}

func (a *bundlerArgs) bundle(s *session) error {
	llvm := s.callerVersion()
	job := bundleJob{fatIfObject: a.fileType == objectType, comment: a.fileType.comment(), align: a.align}
	for i, name := range a.inputs {
		data, err := s.open(name)
		if err != nil {
			return err
		}
		job.entries = append(job.entries, bundler.Entry{ID: bundler.StoredID(a.targets[i], llvm), Data: data})
	}
	if a.compress && !a.fileType.staysText() {
		job.compression = bundler.NewCompression(llvm)
	}
	if c := job.compression; c != nil {
		c.Level, c.Interrupted = int(a.level), s.ctx.Err
		if llvm == 0 || llvm >= 20 { // earlier bundlers have no such variable, and cannot read all that it names
			c.Version = cmp.Or(a.compressVersion, c.Version)
		}
		if a.verbose {
			c.Report = func(header bundler.CompressedHeader, size int64) { describe(s.env.Stderr, header, size) }
		}
	}
	return job.run(s, a.outputs[0])
}

// bundleJob is a bundle or fat object to be written.
type bundleJob struct {
	entries     []bundler.Entry
	fatIfObject bool
	comment     bundler.Comment // AnyComment unless it is text
	align       int64
	compression *bundler.Compression
}

func (j bundleJob) run(s *session, output string) error {
	if j.compression != nil {
		// The window would start collections, which stall the encoder and find next to nothing.
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
	}
	return s.write(output, j.write)
}

func (j bundleJob) write(w io.Writer) error {
	if j.comment != bundler.AnyComment {
		return bundler.WriteText(w, j.entries, j.comment, j.compression)
	}
	switch fat, err := j.isFatObject(); {
	case err != nil:
		return err
	case fat:
		return bundler.WriteFatObject(w, j.entries)
	}
	return bundler.WriteBundle(w, j.entries, bundler.WriteOptions{Align: j.align, Compression: j.compression})
}

func (j bundleJob) isFatObject() (bool, error) {
	host := slices.IndexFunc(j.entries, bundler.Entry.IsHost)
	if !j.fatIfObject || host < 0 {
		return false, nil
	}
	return bundler.IsObject(j.entries[host].Data)
}

func describe(w io.Writer, header bundler.CompressedHeader, size int64) {
	fmt.Fprintf(w, "Compressed bundle format version: %d\n", header.Version)
	fmt.Fprintf(w, "Total file size (including headers): %d bytes\n", size)
	fmt.Fprintf(w, "Compression method used: %s\n", header.Method)
	fmt.Fprintf(w, "Binary size before compression: %d bytes\n", header.PlainSize)
	fmt.Fprintf(w, "Compression rate: %.2f\n", float64(header.PlainSize)/float64(size))
	fmt.Fprintf(w, "Truncated MD5 hash: %#x\n", binary.LittleEndian.Uint64(header.Hash[:]))
}

// input is a file to be taken apart, with the containers that it holds.
type input struct {
	bundler.Data
	isArchive  bool
	containers []container
}

// container is one of an input's, and the archive's member that holds it, if any.
type container struct {
	bundler.Container
	member string
}

func (a *bundlerArgs) read(s *session) (in input, err error) {
	if in.Data, err = s.open(a.inputs[0]); err != nil {
		return in, err
	}
	members := []bundler.Member{{Data: in.Data}}
	if in.isArchive = a.fileType == archiveType || a.fileType == archiveListType; in.isArchive {
		if members, err = archiveMembers(in.Data); err != nil {
			return in, err
		}
	}
	for _, member := range members {
		found, err := s.containers(member.Data, a.fileType.comment())
		if err != nil {
			return in, err
		}
		for _, c := range found {
			if a.verbose && c.Compressed != nil {
				describe(s.env.Stderr, *c.Compressed, c.Data.Size())
			}
			in.containers = append(in.containers, container{Container: c, member: member.Name})
		}
	}
	return in, nil
}

// containers returns those of an input or an archive's member.
func (s *session) containers(data bundler.Data, comment bundler.Comment) ([]bundler.Container, error) {
	data, err := data.Buffered()
	if err := cmp.Or(err, context.Cause(s.ctx)); err != nil {
		return nil, err
	}
	found, err := bundler.Containers(data, comment)
	for i := 0; i < len(found) && err == nil; i++ {
		err = s.expansion.Add(found[i])
	}
	return found, err
}

// list prints the IDs of an archive's members once each.
func (in input) list(w io.Writer) error {
	out := bufio.NewWriter(w)
	seen := map[string]bool{}
	for _, c := range in.containers {
		for _, id := range c.IDs {
			if !seen[id] {
				fmt.Fprintln(out, id)
			}
			seen[id] = in.isArchive
		}
	}
	return out.Flush()
}
