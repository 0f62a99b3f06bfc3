package prune

import (
	"bytes"
	"slices"

	"fatlink/bundler"
	"fatlink/bundler/fatbin"
	"fatlink/bundler/inventory"
	"fatlink/internal/elfobj"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
)

// pageAlign is the most alignment that is kept: the HIP runtime's.
const pageAlign = 4096

// row is containers that lie end to end, after pruning.
type row struct {
	contents span.List
	moves    []move // by old offset
}

// move says where one container went. Offsets count from the row's start.
type move struct{ from, to, oldSize, newSize uint64 }

// row prunes the containers of data and closes the gaps. One for which stays
// reports true keeps its offset. If stays is nil, all may move, and even grow.
func (p *pruner) row(data bundler.Data, containers []inventory.Container, stays func(offset uint64) bool) (row, error) {
	pruned := make([]span.List, len(containers))
	if err := parallel.Each(p.ctx, len(containers), func(i int) (err error) {
		c := containers[i]
		if pruned[i], err = p.container(c); stays != nil && pruned[i].Size() > c.Data.Size() {
			pruned[i] = span.List{c.Data}
			p.crowded.Add(int64(len(slices.DeleteFunc(slices.Clone(c.Images), p.wantsImage))))
		}
		p.advance(c)
		return err
	}); err != nil {
		return row{}, err
	}
	offsetOf := func(c inventory.Container) uint64 { return uint64(c.Data.Offset() - data.Offset()) }
	offsets := uint64(pageAlign)
	for _, c := range containers {
		if offsets |= offsetOf(c); c.Type == inventory.OffloadBinary {
			offsets |= 8 // LLVM's reader allows no padding beyond that
		}
	}
	var r row
	var end uint64
	for i, c := range containers {
		m := move{from: offsetOf(c), to: elfobj.AlignUp(end, lowestBit(offsets)), oldSize: uint64(c.Data.Size()), newSize: uint64(pruned[i].Size())}
		if stays != nil && stays(m.from) {
			m.to = m.from
		}
		r.contents = append(append(r.contents, span.Zeros(int64(m.to-end))...), pruned[i]...)
		r.moves, end = append(r.moves, m), m.to+m.newSize
	}
	return r, nil
}

// joinedRow is row for containers that may all move, read into memory.
func (p *pruner) joinedRow(data bundler.Data, containers []inventory.Container) ([]byte, error) {
	row, err := p.row(data, containers, nil)
	if err != nil {
		return nil, err
	}
	var joined bytes.Buffer
	_, err = row.contents.WriteTo(&joined)
	return joined.Bytes(), err
}

func lowestBit(n uint64) uint64 { return n & -n }

// container prunes one binary container.
func (p *pruner) container(c inventory.Container) (span.List, error) {
	switch {
	case p.ctx.Err() != nil:
		return nil, p.ctx.Err()
	case c.Registered || p.wantsAll(c):
		return span.List{c.Data}, nil
	case c.Type == inventory.OffloadBinary:
		return p.offloadBinary(c)
	case c.Type == inventory.Fatbin:
		binary, err := fatbin.Read(c.Data)
		if err != nil {
			return nil, err
		}
		return binary.Subset(slices.DeleteFunc(binary.Entries, func(e fatbin.Entry) bool {
			return !p.wants(inventory.FatbinTarget(e), e.Portable())
		})), nil
	}
	bundle, err := bundler.ReadBundle(c.Data)
	if err != nil {
		return nil, err
	}
	if bundle.Compressed != nil {
		return p.compressedBundle(bundle, p.wantedIDs(c))
	}
	return plainBundle(c.Data, p.wantedIDs(c), nil)
}

func (p *pruner) offloadBinary(c inventory.Container) (span.List, error) {
	binary, err := bundler.ReadOffloadBinary(c.Data)
	if err != nil {
		return nil, err
	}
	var kept []bundler.OffloadEntry
	images := c.Images // one for each entry that is not empty
	for _, entry := range binary.Entries {
		portable := false
		if entry.Data.Size() > 0 && len(images) > 0 {
			portable, images = images[0].Portable, images[1:]
		}
		if p.wants(entry.Image().Target, portable) {
			kept = append(kept, entry)
		}
	}
	var out bytes.Buffer // only version 2, with its several images, leaves any
	err = bundler.WriteOffloadBinary(&out, kept, binary.Version)
	return span.Of(out.Bytes()), err
}

// compressedBundle keeps the header's version and the method, which the file's
// runtime is known to read.
func (p *pruner) compressedBundle(bundle bundler.Bundle, wanted func(id string) bool) (span.List, error) {
	const bestLevel = 19
	plain, err := bundle.Decompress()
	if err != nil {
		return nil, err
	}
	compression := bundler.Compression{Version: bundle.Compressed.Version, Method: bundle.Compressed.Method, Interrupted: p.ctx.Err}
	pruned, err := plainBundle(plain, wanted, &compression)
	if err != nil || pruned.Size() <= bundle.Data.Size() {
		return pruned, err
	}
	compression.Level = bestLevel
	return plainBundle(plain, wanted, &compression)
}

// plainBundle prunes a bundle that is not compressed, and may compress the result.
func plainBundle(data bundler.Data, wanted func(id string) bool, compression *bundler.Compression) (span.List, error) {
	head, err := data.Head(len(bundler.Magic))
	if err != nil {
		return nil, err
	}
	if !bundler.HasBundleMagic(head) {
		return textBundle(data, wanted, compression)
	}
	bundle, err := bundler.ReadBundle(data)
	if err != nil {
		return nil, err
	}
	entries, err := bundle.Entries()
	if err != nil {
		return nil, err
	}
	offsets := uint64(pageAlign)
	for _, entry := range entries {
		if entry.Data.Size() > 0 {
			offsets |= uint64(entry.Data.Offset() - data.Offset())
		}
	}
	return bundler.BundleBytes(wantedEntries(entries, wanted), bundler.WriteOptions{Align: int64(lowestBit(offsets)), Compression: compression})
}

func wantedEntries(entries []bundler.Entry, wanted func(id string) bool) []bundler.Entry {
	return slices.DeleteFunc(entries, func(e bundler.Entry) bool { return !wanted(e.ID) })
}

func textBundle(data bundler.Data, wanted func(id string) bool, compression *bundler.Compression) (span.List, error) {
	entries, err := bundler.ReadText(data, bundler.AnyComment)
	if err != nil {
		return nil, err
	}
	// The file starts with a marker line, so its first comment sign is that line's.
	head, err := data.Head(elfobj.HeaderSize)
	if err != nil {
		return nil, err
	}
	comment := bundler.Slashes
	if at := bytes.IndexAny(head, "/#;"); at >= 0 && head[at] != '/' {
		comment = bundler.Comment(head[at : at+1])
	}
	var out bytes.Buffer
	err = bundler.WriteText(&out, wantedEntries(entries, wanted), comment, compression)
	return span.Of(out.Bytes()), err
}
