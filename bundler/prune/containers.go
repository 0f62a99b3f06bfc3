package prune

import (
	"bytes"
	"slices"

	"fatlink/bundler"
	"fatlink/bundler/fatbin"
	"fatlink/bundler/inventory"
	"fatlink/internal/diag"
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
// reports true keeps its offset; stays may be nil.
func (p *pruner) row(data bundler.Data, containers []inventory.Container, stays func(offset uint64) bool) (row, error) {
	pruned := make([]span.List, len(containers))
	if err := parallel.Each(p.ctx, len(containers), func(i int) (err error) {
		pruned[i], err = p.container(containers[i])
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
		if m.newSize > m.oldSize && stays != nil {
			return row{}, diag.Errorf(data.Name(), "the %s at offset %#x would grow from %d to %d bytes, and has no room to",
				c.Type, c.Data.Offset(), m.oldSize, m.newSize).WithFix("keep the file as it is, or rebuild it for fewer targets")
		}
		if stays != nil && stays(m.from) {
			m.to = m.from
		}
		r.contents = append(append(r.contents, span.Zeros(int64(m.to-end))...), pruned[i]...)
		r.moves, end = append(r.moves, m), m.to+m.newSize
	}
	return r, nil
}

func lowestBit(n uint64) uint64 { return n & -n }

// container prunes one binary container.
func (p *pruner) container(c inventory.Container) (span.List, error) {
	switch {
	case c.Registered || p.wantsAll(c):
		return span.List{c.Data}, nil
	case c.Type == inventory.OffloadBinary:
		return p.offloadBinary(c.Data)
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
		return p.compressedBundle(bundle)
	}
	return p.plainBundle(c.Data, nil)
}

func (p *pruner) offloadBinary(data bundler.Data) (span.List, error) {
	binary, err := bundler.ReadOffloadBinary(data)
	if err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(binary.Entries, func(e bundler.OffloadEntry) bool {
		return !p.wants(e.Image().Target, e.Format == bundler.PTX)
	})
	var out bytes.Buffer // only version 2, with its several images, leaves any
	err = bundler.WriteOffloadBinary(&out, kept, binary.Version)
	return span.Of(out.Bytes()), err
}

// compressedBundle keeps the header's version and the method, which the file's
// runtime is known to read.
func (p *pruner) compressedBundle(bundle bundler.Bundle) (span.List, error) {
	const bestLevel = 19
	plain, err := bundle.Decompress()
	if err != nil {
		return nil, err
	}
	compression := bundler.Compression{Version: bundle.Compressed.Version, Method: bundle.Compressed.Method}
	pruned, err := p.plainBundle(plain, &compression)
	if err != nil || pruned.Size() <= bundle.Data.Size() {
		return pruned, err
	}
	compression.Level = bestLevel
	return p.plainBundle(plain, &compression)
}

// plainBundle prunes a bundle that is not compressed, and may compress the result.
func (p *pruner) plainBundle(data bundler.Data, compression *bundler.Compression) (span.List, error) {
	head, err := data.Head(len(bundler.Magic))
	if err != nil {
		return nil, err
	}
	if !bundler.HasBundleMagic(head) {
		return p.textBundle(data, compression)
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
	return bundler.BundleBytes(p.wantedEntries(entries), bundler.WriteOptions{Align: int64(lowestBit(offsets)), Compression: compression})
}

func (p *pruner) wantedEntries(entries []bundler.Entry) []bundler.Entry {
	return slices.DeleteFunc(entries, func(e bundler.Entry) bool { return !p.wantsID(e.ID) })
}

func (p *pruner) textBundle(data bundler.Data, compression *bundler.Compression) (span.List, error) {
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
	err = bundler.WriteText(&out, p.wantedEntries(entries), comment, compression)
	return span.Of(out.Bytes()), err
}
