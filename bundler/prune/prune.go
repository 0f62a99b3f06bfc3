// Package prune drops the device code of unwanted targets from containers,
// objects, archives and linked files. The code that it keeps is copied unchanged.
package prune

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/bitcode"
	"fatlink/internal/coff"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/parallel"
	"fatlink/internal/span"
)

// Options say what to keep.
type Options struct {
	Keep       []Device
	AllowEmpty bool // a container may lose all of its device code
	// Progress, if set, is told how many of the containers' bytes have been dealt
	// with. It is called from several goroutines.
	Progress func(done, total int64)
}

// Result is a pruned file, of which nothing has been written yet.
type Result struct {
	Kept, Dropped int      // images
	Stuck         int      // unwanted images that cannot be dropped, and count as kept
	Crowded       int      // likewise, since their container would grow without them, and has no room to
	InputSize     int64    // with the members of a thin archive
	Unmatched     []Device // those of Options.Keep for which the file has no code

	contents span.List
	members  []bundler.NewMember // in its place, for an archive
}

// Write writes the pruned file.
func (r *Result) Write(w io.Writer) error {
	if r.members != nil {
		return bundler.WriteArchive(w, r.members)
	}
	_, err := r.contents.WriteTo(w)
	return err
}

// File prunes a file of any kind that package inventory reads. A thin archive
// becomes a regular one, since its members are files that must not change.
func File(ctx context.Context, data bundler.Data, options Options) (*Result, error) {
	members, err := bundler.Members(data)
	if err != nil {
		return nil, err
	}
	p := &pruner{Options: options, ctx: ctx}
	result := &Result{InputSize: data.Size()}
	used := map[Device]bool{}
	pruned := make([]span.List, len(members))
	found := make([][]inventory.Container, len(members))
	if err := parallel.Each(ctx, len(members), func(i int) (err error) {
		found[i], err = inventory.ReadMember(members[i])
		return err
	}); err != nil {
		return nil, err
	}
	for _, c := range slices.Concat(found...) {
		p.count(result, c, used)
		p.totalBytes += c.Data.Size()
	}
	if err := parallel.Each(ctx, len(members), func(i int) (err error) {
		pruned[i], err = p.member(members[i].Data, found[i])
		return err
	}); err != nil {
		return nil, err
	}
	result.Crowded = int(p.crowded.Load())
	result.Kept, result.Dropped = result.Kept+result.Crowded, result.Dropped-result.Crowded
	result.Unmatched = slices.DeleteFunc(slices.Clone(options.Keep), func(d Device) bool { return used[d] })
	return result, result.assemble(data, members, pruned)
}

func (r *Result) assemble(data bundler.Data, members []bundler.Member, pruned []span.List) error {
	isArchive, err := bundler.IsArchive(data)
	switch {
	case err != nil:
		return err
	case r.Kept+r.Dropped == 0:
		return diag.Errorf(data.Name(), "holds no container of device code").
			WithFix("name a bundle, or an object, archive or program that was compiled for offloading")
	case r.Dropped == 0 && r.Stuck > 0:
		return diag.Errorf(data.Name(), "OpenMP images cannot be dropped once they are linked").
			WithFix("prune the objects and archives, and link again")
	case !isArchive:
		r.contents = pruned[0]
		return nil
	}
	return r.setArchive(data, members, pruned)
}

type pruner struct {
	Options
	ctx        context.Context
	totalBytes int64
	doneBytes  atomic.Int64
	crowded    atomic.Int64 // images
}

func (p *pruner) advance(c inventory.Container) {
	if p.Progress != nil {
		p.Progress(p.doneBytes.Add(c.Data.Size()), p.totalBytes)
	}
}

// wants keeps what names no triple, since nothing tells who needs it.
func (p *pruner) wants(target bundler.Target, portable bool) bool {
	return target.Triple == "" || slices.ContainsFunc(p.Keep, func(d Device) bool { return d.Runs(target, portable) })
}

func (p *pruner) wantsImage(image inventory.Image) bool { return p.wants(image.Target, image.Portable) }

// wantedIDs tells which entries of these bundles stay. Those of the host do.
func (p *pruner) wantedIDs(containers ...inventory.Container) func(stored string) bool {
	portable := map[string]bool{}
	for _, c := range containers {
		for _, image := range c.Images {
			portable[image.ID] = portable[image.ID] || image.Portable
		}
	}
	return func(stored string) bool {
		id := bundler.ParseID(stored)
		return id.Kind == bundler.Host || p.wants(id.Target, portable[stored])
	}
}

func (p *pruner) wantsAll(containers ...inventory.Container) bool {
	return !slices.ContainsFunc(containers, func(c inventory.Container) bool {
		return slices.ContainsFunc(c.Images, func(image inventory.Image) bool { return !p.wantsImage(image) })
	})
}

func (p *pruner) count(r *Result, c inventory.Container, used map[Device]bool) {
	for _, image := range c.Images {
		for _, d := range p.Keep {
			used[d] = used[d] || d.Runs(image.Target, image.Portable)
		}
		switch {
		case p.wantsImage(image):
			r.Kept++
		case c.Registered:
			r.Kept++
			r.Stuck++
		default:
			r.Dropped++
		}
	}
}

// checkNotEmptied fails if containers that make up one unit would lose all images.
func (p *pruner) checkNotEmptied(unit ...inventory.Container) error {
	targets := map[string]bool{}
	for _, c := range unit {
		for _, image := range c.Images {
			if p.wantsImage(image) {
				return nil
			}
			targets[Device(image.Target).String()] = true
		}
	}
	if p.AllowEmpty || len(targets) == 0 {
		return nil
	}
	return diag.Errorf(unit[0].Data.Name(), "the %s at offset %#x would be left with no device code; it has code for %s",
		unit[0].Type, unit[0].Data.Offset(), strings.Join(slices.Sorted(maps.Keys(targets)), ", ")).
		WithFix("keep one of those too, or pass --allow-empty")
}

// member prunes a file that is no archive.
func (p *pruner) member(data bundler.Data, containers []inventory.Container) (span.List, error) {
	containers = slices.DeleteFunc(slices.Clone(containers), func(c inventory.Container) bool { return c.Registered })
	if p.wantsAll(containers...) {
		return span.List{data}, nil
	}
	// An OffloadBinary holds one image as a rule, so those of a file count together.
	var binaries []inventory.Container
	for _, c := range containers {
		if c.Type == inventory.OffloadBinary {
			binaries = append(binaries, c)
		} else if err := p.checkNotEmptied(c); err != nil {
			return nil, err
		}
	}
	if err := p.checkNotEmptied(binaries...); err != nil {
		return nil, err
	}
	head, err := data.Head(elfobj.HeaderSize)
	switch {
	case err != nil:
		return nil, err
	case elfobj.HasMagic(head):
		return p.elfFile(data, p.wantedIDs(containers...))
	case inventory.HasMagic(head):
		row, err := p.row(data, containers, nil)
		return row.contents, err
	case coff.HasMagic(head):
		return p.coffObject(data, p.wantedIDs(containers...))
	case bitcode.HasMagic(head):
		return p.hostBitcode(data)
	}
	return textBundle(data, p.wantedIDs(containers...), nil)
}

func dropsSection(name string, wanted func(id string) bool) bool {
	id, isBundle := strings.CutPrefix(name, bundler.Magic)
	if !isBundle {
		id, isBundle = strings.CutPrefix(name, bundler.SizeMagic)
	}
	return isBundle && !wanted(id)
}
