package devicelink

import (
	"context"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// fromIndexes looks for a symbol where the host has it, or else where the host
// would find it if it were needed there.
func (c *closure) fromIndexes(ref reference) (bool, error) {
	owner := c.set.Owner(ref.name)
	offers := c.set.Offers(ref.name)
	switch {
	case owner.Shared != nil && c.native:
		c.useShared(owner.Shared)
		return true, nil
	case isAllocator(ref.name) && c.fromShared(offers): // a process has one heap
		return true, nil
	case c.native && isSanitizers(ref.name, owner):
		c.open = true
		return true, nil
	case owner.Object != nil:
		return c.fromOwner(ref, owner, offers)
	case ref.weak: // it takes no member, on either side
		return c.fromShared(offers), nil
	}
	return c.fromOffers(ref, offers)
}

// fromOwner handles a symbol that the host has in an object, which lacks it on the device.
func (c *closure) fromOwner(ref reference, owner linkset.Owner, offers []linkset.Offer) (bool, error) {
	// What a sanitizer replaces comes by --whole-archive, and must not be copied: the
	// program exports it, and the device reaches it through the C library's name.
	if owner.Object.Whole && c.fromShared(offers) {
		return true, nil
	}
	if found, err := c.offer(ref, owner.Object.Object, owner.Object.Position); found || err != nil {
		return found, err
	}
	if c.fromShared(offers) {
		return true, nil
	}
	if ref.weak {
		return false, nil
	}
	// Any member that would do now is one that the host passed over, unless a
	// finished partial link took it earlier.
	before := len(c.pieces)
	found, err := c.fromOffers(ref, offers)
	if !found || err != nil || owner.Weak || owner.Object.Finished() {
		return found, err
	}
	return false, diag.Errorf(owner.Object.Name(), "defines %s for the host but not for %s, where %s needs it; %s has it, but then host and device would run different code",
		ref.name, c.target, ref.from.object.Name(), c.pieces[before].object.Name()).
		WithFix("compile this definition for the device too, or leave it out of the link")
}

func (c *closure) fromOffers(ref reference, offers []linkset.Offer) (bool, error) {
	if !c.set.LooksBack { // the host linker would go on from the referrer
		next := max(0, slices.IndexFunc(offers, func(o linkset.Offer) bool { return o.Position >= ref.from.position }))
		offers = slices.Concat(offers[next:], offers[:next])
	}
	for _, o := range offers {
		if c.fromShared([]linkset.Offer{o}) {
			return true, nil
		}
		archive := c.set.Inputs[o.Position].Archive
		if archive == nil {
			continue
		}
		member, err := archive.Member(o.Offset)
		if err != nil {
			return false, err
		}
		if found, err := c.offer(ref, member, o.Position); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (c *closure) fromShared(offers []linkset.Offer) bool {
	for _, o := range offers {
		if shared := c.set.Inputs[o.Position].Shared; shared != nil && c.native {
			c.useShared(shared)
			return true
		}
	}
	return false
}

func (c *closure) useShared(shared *linkset.Shared) {
	if !slices.Contains(c.shared, shared) {
		c.shared = append(c.shared, shared)
	}
}

// offer adds an object if it can give the device the symbol: by its device code
// or, for a member that has none, by a copy of its host code.
func (c *closure) offer(ref reference, object *linkset.Object, position int) (bool, error) {
	if c.included[object] {
		return false, nil
	}
	pieces, err := c.piecesOf(object, position, nil)
	if err == nil && c.native && object.Archive != nil && !object.Fat() && !object.Finished() {
		pieces, err = c.hostCopy(object, position)
	}
	if images, _ := object.Images(); len(pieces) == 0 && slices.ContainsFunc(images, func(image bundler.Image) bool { return compatibleWith(c.target)(image.Target) }) {
		c.narrower[ref.name] = append(c.narrower[ref.name], object)
	}
	if err != nil || !slices.ContainsFunc(pieces, func(p *piece) bool { return p.defines(ref.name) }) {
		return false, err
	}
	c.addExtra(pieces, ref)
	return true, nil
}

// unusable lists the members that would complete the link if its target were
// narrower: gfx90a:xnack+, say, where it is gfx90a.
func (c *closure) unusable() []*linkset.Object {
	var members []*linkset.Object
	for name, candidates := range c.narrower {
		if c.defined[name] == nil {
			members = append(members, candidates...)
		}
	}
	return members
}

func (c *closure) hostCopy(member *linkset.Object, position int) ([]*piece, error) {
	image := bundler.Image{Kind: c.kinds[0], Target: c.target, Format: bundler.Object, Data: member.Data}
	if member.Bitcode {
		image.Format = bundler.Bitcode
	}
	symbols, err := member.Symbols()
	return []*piece{{Input: backend.Input{Image: image, Symbols: symbols}, object: member, position: position}}, err
}

func (p *piece) defines(name string) bool {
	return slices.ContainsFunc(p.Symbols, func(s symtab.Symbol) bool {
		plain, _, _ := strings.Cut(s.Name, "@@")
		return plain == name && s.State != symtab.Undefined
	})
}

// resolveByScan looks for symbols that only device code defines, which no index
// lists. What is still undefined then is for the device linker: it has libraries
// of its own, and knows which references matter.
func (c *closure) resolveByScan(ctx context.Context, fat []*linkset.Taken, unresolved []reference) ([]reference, error) {
	providers := map[string][]linkset.Offer{}
	for position, input := range c.set.Inputs {
		if input.Archive == nil {
			continue
		}
		symbols, err := input.Archive.DeviceOnlySymbols(ctx)
		if err != nil {
			return nil, err
		}
		for name, offset := range symbols {
			providers[name] = append(providers[name], linkset.Offer{Position: position, Offset: offset})
		}
	}
	// Code of another kind is not linked unasked, but may be called.
	others := slices.DeleteFunc(slices.Clone(fat), func(t *linkset.Taken) bool { return c.included[t.Object] || t.Archive != nil })

	c.pending = unresolved
	clear(c.asked)
	return c.resolve(ctx, func(ref reference) (bool, error) {
		found, err := c.fromIndexes(ref)
		for i := 0; i < len(others) && !found && err == nil && !ref.weak; i++ {
			found, err = c.offer(ref, others[i].Object, others[i].Position)
		}
		if found || err != nil || ref.weak {
			return found, err
		}
		return c.fromOffers(ref, providers[ref.name])
	})
}

// isProvidedByLinker lists the names that no library has to be searched for.
func isProvidedByLinker(name string) bool {
	return name == "_GLOBAL_OFFSET_TABLE_" || name == "_DYNAMIC" || name == dsoHandle ||
		strings.HasPrefix(name, "__start_") || strings.HasPrefix(name, "__stop_")
}

// applyWraps passes on each --wrap whose wrapper exists on the device. One that
// does not, such as a profiler's, wraps the host's calls alone.
func (c *closure) applyWraps() {
	c.renamed = map[string]string{}
	for _, name := range c.set.Wraps {
		wrapper := "__wrap_" + name
		if c.defined[wrapper] != nil || slices.ContainsFunc(c.set.Offers(wrapper), c.hasDeviceCode) {
			c.renamed[name], c.renamed["__real_"+name] = wrapper, name
			c.options = append(c.options, "--wrap="+name)
		}
	}
}

func (c *closure) hasDeviceCode(o linkset.Offer) bool {
	archive := c.set.Inputs[o.Position].Archive
	if archive == nil {
		return false
	}
	member, err := archive.Member(o.Offset)
	return err == nil && member.Fat()
}

// applyAlias passes on the alias, if any, that defines what device code refers to.
func (c *closure) applyAlias(ref reference) bool {
	for _, alias := range slices.Backward(c.set.Aliases) {
		if alias.Symbol != ref.name || alias.Provided && c.set.Owner(ref.name) != (linkset.Owner{}) {
			continue
		}
		if option := "--defsym=" + alias.Text; !slices.Contains(c.options, option) {
			c.options = append(c.options, option)
		}
		for _, name := range alias.Needs {
			c.pending = append(c.pending, reference{name: name, from: ref.from})
		}
		return true
	}
	return false
}
