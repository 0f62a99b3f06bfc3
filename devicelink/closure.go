package devicelink

import (
	"context"
	"fmt"
	"slices"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/internal/linkset"
	"fatlink/internal/parallel"
	"fatlink/internal/symtab"
)

// piece is one input of a device link, and the host object that it came from.
type piece struct {
	backend.Input
	object   *linkset.Object
	position int  // on the host's line
	extra    bool // the host does not take its object for this link's sake
}

// reference is a device symbol that a piece needs.
type reference struct {
	name string
	weak bool
	from *piece
}

// closure is one target's device code: that of the objects the host takes, and
// whatever that code needs in turn.
type closure struct {
	set    *linkset.Set
	target bundler.Target
	kinds  []bundler.Kind
	dir    string
	native bool // the device is the host's own machine, and can use its libraries

	pieces  []*piece
	shared  []*linkset.Shared
	options []string // the host's ways of resolving symbols that apply here too
	notes   []string

	included map[*linkset.Object]bool
	defined  map[string]*piece // by its first definition
	asked    map[string]bool
	renamed  map[string]string // by --wrap
	pending  []reference
	// narrower are the members that have a symbol only for a variant of the target.
	narrower map[string][]*linkset.Object
	// unresolved are the strong references that nothing on the line serves.
	unresolved []reference
	// open says that the image leaves some symbols to the dynamic loader.
	open bool
}

// gather computes the closure. fat are the taken objects that carry device code.
func (c *closure) gather(ctx context.Context, fat []*linkset.Taken) error {
	c.included, c.defined, c.asked = map[*linkset.Object]bool{}, map[string]*piece{}, map[string]bool{}
	c.narrower = map[string][]*linkset.Object{}
	own := make([][]*piece, len(fat))
	err := parallel.Each(ctx, len(fat), func(i int) (err error) {
		own[i], err = c.piecesOf(fat[i].Object, fat[i].Position, c.kinds)
		return err
	})
	if err != nil {
		return err
	}
	for _, p := range slices.Concat(own...) {
		c.add(p)
	}
	c.applyWraps()

	// The indexes answer nearly everything. Only what they leave justifies a scan.
	unresolved, err := c.resolve(ctx, c.fromIndexes)
	if err == nil && len(unresolved) > 0 {
		unresolved, err = c.resolveByScan(ctx, fat, unresolved)
	}
	if err != nil {
		return err
	}
	c.unresolved = slices.DeleteFunc(unresolved, c.leaveIfHostDoes)
	return c.keepHostPrecedence()
}

// piecesOf reads an object's images that serve the target. nil kinds means any.
func (c *closure) piecesOf(object *linkset.Object, position int, kinds []bundler.Kind) ([]*piece, error) {
	images, err := object.Images()
	if err != nil {
		return nil, err
	}
	var pieces []*piece
	for _, image := range images {
		if !image.Target.Serves(c.target) || kinds != nil && !slices.Contains(kinds, image.Kind) {
			continue
		}
		if image.Data, err = image.Data.Buffered(); err != nil {
			return nil, err
		}
		symbols, err := symtab.Read(image.Data)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, &piece{Input: backend.Input{Image: image, Symbols: symbols}, object: object, position: position})
	}
	return pieces, nil
}

func (c *closure) add(p *piece) {
	c.pieces = append(c.pieces, p)
	c.included[p.object] = true
	for _, s := range p.Symbols {
		switch {
		case s.State == symtab.Undefined:
			c.pending = append(c.pending, reference{name: s.Name, weak: s.Weak, from: p})
		case c.defined[s.Name] == nil:
			c.defined[s.Name] = p
		}
	}
}

// addExtra adds an object that only device code needs.
func (c *closure) addExtra(pieces []*piece, ref reference) {
	for _, p := range pieces {
		p.extra = true
		c.add(p)
	}
	c.notes = append(c.notes, fmt.Sprintf("%s: device code only, for %s, needed by %s", pieces[0].object.Name(), ref.name, ref.from.object.Name()))
}

// resolve works off the pending references, and returns the strong ones that find leaves.
func (c *closure) resolve(ctx context.Context, find func(reference) (bool, error)) ([]reference, error) {
	var unresolved []reference
	for i := 0; i < len(c.pending) && ctx.Err() == nil; i++ {
		ref := c.pending[i]
		if to, wrapped := c.renamed[ref.name]; wrapped {
			ref.name = to
		}
		if c.asked[ref.name] {
			continue
		}
		c.asked[ref.name] = !ref.weak
		if c.applyAlias(ref) || c.defined[ref.name] != nil || isProvidedByLinker(ref.name) {
			continue
		}
		found, err := find(ref)
		if err != nil {
			return nil, err
		}
		if !found && !ref.weak {
			unresolved = append(unresolved, c.pending[i])
		}
	}
	c.pending = nil
	return unresolved, ctx.Err()
}
