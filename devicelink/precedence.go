package devicelink

import (
	"debug/elf"
	"slices"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// keepHostPrecedence makes a later definition yield wherever it does on the host.
//
// A member that only the device needs may bring a strong definition of a symbol
// that the host has from elsewhere, and --allow-multiple-definition is unknown to
// nvlink. In both cases the later definition is made weak, and the first wins.
func (c *closure) keepHostPrecedence() error {
	strong := map[string]bool{}
	for _, p := range c.pieces {
		if !p.extra && !c.set.AllowsDuplicates {
			continue
		}
		var yielding []string
		for _, s := range p.Symbols {
			if s.State != symtab.Defined || s.Weak {
				continue
			}
			if c.set.AllowsDuplicates && strong[s.Name] || c.hostHasElsewhere(p, s.Name) {
				yielding = append(yielding, s.Name)
			}
			strong[s.Name] = true
		}
		if err := c.makeYield(p, yielding); err != nil {
			return err
		}
	}
	return nil
}

func (c *closure) hostHasElsewhere(p *piece, name string) bool {
	owner := c.set.Owner(name).Object
	return p.extra && owner != nil && owner.Object != p.object && c.defined[name].object == owner.Object
}

func (c *closure) makeYield(p *piece, names []string) (err error) {
	const option = "--allow-multiple-definition"
	switch {
	case len(names) == 0:
	case p.Image.Format != bundler.Bitcode:
		p.Image.Data, err = weaken(p.Image.Data, names)
		p.Symbols = slices.Clone(p.Symbols)
		for i := range p.Symbols {
			p.Symbols[i].Weak = p.Symbols[i].Weak || slices.Contains(names, p.Symbols[i].Name)
		}
	case p.extra && c.set.Owner(names[0]).Weak:
		return diag.Errorf(p.object.Name(), "is needed on %s only, where its %s would replace the weak one that the host takes from %s",
			c.target, names[0], c.defined[names[0]].object.Name()).
			WithFix("link this member for the host too, with -u and one of its other symbols")
	case !slices.Contains(c.options, option):
		c.options = append(c.options, option)
	}
	return err
}

// weaken returns a copy of an ELF object in which these definitions are weak.
func weaken(data span.Span, names []string) (span.Span, error) {
	file, err := elfobj.Parse(data)
	if err != nil {
		return data, err
	}
	symbols, err := file.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return data, err
	}
	bytes, err := data.Bytes()
	if err != nil {
		return data, err
	}
	bytes = slices.Clone(bytes)
	for i, s := range symbols {
		if s.Bind() == elf.STB_GLOBAL && slices.Contains(names, s.Name) {
			bytes[file.InfoOffset(i)] = elf.ST_INFO(elf.STB_WEAK, s.Type())
		}
	}
	return span.FromBytes(data.Name(), bytes), nil
}
