package members

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"

	"fatlink/bundler"
	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// pieces is the device code that a partial link kept, by content.
type pieces map[[sha256.Size]byte]bundler.Target

func piecesOf(object *linkset.Object) (pieces, error) {
	images, err := object.Images()
	if err != nil {
		return nil, err
	}
	found := pieces{}
	for _, image := range images {
		digest := sha256.New()
		if _, err := image.Data.WriteTo(digest); err != nil {
			return nil, err
		}
		found[[sha256.Size]byte(digest.Sum(nil))] = image.Target
	}
	return found, nil
}

// holds reports whether all of an object's device code is among the pieces.
func (p pieces) holds(object *linkset.Object) bool {
	own, _ := piecesOf(object) // damaged code is in no piece
	for digest := range own {
		if _, found := p[digest]; !found {
			return false
		}
	}
	return len(own) > 0
}

func (p pieces) remove(object *linkset.Object) error {
	own, err := piecesOf(object)
	for digest := range own {
		delete(p, digest)
	}
	return err
}

// split works out which members went into the partial link: from the linker's
// report as far as that goes, and from the pieces of device code beyond it.
func (p *PartialLink) split(ctx context.Context) ([]Choice, error) {
	data, err := span.Open(p.output())
	if err != nil {
		return nil, err
	}
	defer data.Close()
	linked, err := linkset.ReadObject(data.Named("the partial link of the inputs"))
	if err != nil {
		return nil, err
	}
	kept, splitErr := piecesOf(linked)

	id := newIdentifier(p.Link)
	id.ours = p.dir + "/"
	id.prefers = func(member *linkset.Object) bool {
		if member.Fat() {
			return kept.holds(member)
		}
		return definesAllOf(linked, member)
	}
	if err := id.read(ctx, p.report); err != nil {
		return nil, err
	}
	unclaimed := maps.Clone(kept)
	if err := p.claimKnown(ctx, id, unclaimed); err != nil {
		return nil, err // which names the input at fault, as splitErr cannot
	}
	if splitErr != nil {
		return nil, splitErr
	}
	if p.Line.Has("plugin") && p.Linker.Flavor != linker.Unknown {
		err = p.claimBitcode(ctx, id)
	} else {
		err = p.claimRest(ctx, id, unclaimed)
	}
	return id.choices, err
}

// claimBitcode stands in for the pieces, which say nothing once a plugin has
// run: it keeps the device code of every member that it was shown. mold does not
// report bitcode members either, so they are predicted.
func (p *PartialLink) claimBitcode(ctx context.Context, id *identifier) error {
	predicted, err := p.Predict(ctx)
	if err != nil {
		return err
	}
	for _, t := range predicted.Taken {
		if t.Archive != nil && (p.Linker.Flavor == linker.Mold || t.Archive.File == nil) && p.goesUnreported(t.Object, false) {
			id.choose(t.Object, mention{symbol: t.Symbol, referrer: t.Referrer})
		}
	}
	return nil
}

func definesAllOf(linked, member *linkset.Object) bool {
	symbols, _ := member.Symbols() // an unreadable member was not linked
	return !slices.ContainsFunc(symbols, func(s symtab.Symbol) bool {
		return s.State != symtab.Undefined && linked.Definition(s.Name) == nil
	})
}

// claimKnown removes the pieces of all that is known to be in the link.
func (p *PartialLink) claimKnown(ctx context.Context, id *identifier, unclaimed pieces) error {
	var known []*linkset.Object
	for _, input := range p.Resolved.Inputs {
		if input.Object != nil {
			known = append(known, input.Object)
		} else if input.Whole {
			members, err := input.Archive.Members(ctx)
			if err != nil {
				return err
			}
			known = append(known, members...)
		}
	}
	for _, choice := range id.choices {
		known = append(known, choice.Member)
	}
	for _, object := range known {
		if err := unclaimed.remove(object); err != nil {
			return err
		}
	}
	return nil
}

// claimRest finds the members that the linker took without reporting it.
func (p *PartialLink) claimRest(ctx context.Context, id *identifier, unclaimed pieces) error {
	for _, input := range p.Resolved.Inputs {
		if len(unclaimed) == 0 || input.Archive == nil || !input.Archive.HasDeviceCode(ctx) {
			continue
		}
		members, err := input.Archive.Members(ctx)
		if err != nil {
			return err
		}
		for _, member := range members {
			if unclaimed.holds(member) {
				id.choose(member, mention{})
				_ = unclaimed.remove(member) // holds has just read it
			}
		}
	}
	if len(unclaimed) > 0 {
		return diag.Errorf(p.Linker.Path, "linked %d device objects that are in none of the inputs on its command line", len(unclaimed)).
			WithFix("name every object and static library on the line itself")
	}
	return nil
}
