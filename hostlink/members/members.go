// Package members decides which archive members the host linker takes.
//
// There are two routes to the answer. Predict follows a model of the linker over
// the archives' indexes, with no process and no copy. A PartialLink asks the
// linker itself. The real link then reports what it took, and ReadReport holds
// either answer to that. All three give a linkset.Set.
package members

import (
	"context"
	"iter"
	"slices"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/resolve"
	"fatlink/internal/linkset"
)

// Link is the link whose members are to be chosen.
type Link struct {
	Linker   *linker.Linker
	Line     *ldline.Line
	Resolved *resolve.Result
	// Needs are the symbols that objects added by fatlink will refer to.
	Needs []string
}

// Choice is a member that the linker says it took, and why.
type Choice struct {
	Member           *linkset.Object
	Symbol, Referrer string
}

// Predict computes what the linker will take.
func (l *Link) Predict(ctx context.Context) (*linkset.Set, error) {
	return l.run(ctx, nil)
}

// Adopt turns the linker's own list into a Set. No linker reports the order in
// which it loaded files, which decides between weak definitions, so the model
// supplies that: it runs with only these members on offer.
func (l *Link) Adopt(ctx context.Context, choices []Choice) (*linkset.Set, error) {
	return l.run(ctx, &choices)
}

func (l *Link) run(ctx context.Context, choices *[]Choice) (*linkset.Set, error) {
	m, err := newModel(ctx, l)
	if err != nil {
		return nil, err
	}
	if choices != nil {
		m.restrictTo(*choices)
	}
	switch l.Linker.Rules.Extraction {
	case linker.Sequential:
		(&sequential{model: m}).run()
	case linker.Lazy:
		(&lazy{model: m}).run()
	case linker.Ranked:
		(&ranked{model: m}).run()
	}
	if choices != nil {
		m.takeRest(*choices)
	}
	if m.err != nil {
		return nil, m.err
	}
	if l.Resolved.AddDependentLibraries(linkset.Objects(m.taken)) {
		return l.run(ctx, choices)
	}
	if l.Linker.Rules.Extraction == linker.Ranked {
		slices.SortStableFunc(m.taken, m.byPosition)
	}
	return &linkset.Set{
		Inputs: m.inputs, Taken: m.taken, Owner: m.owner, Offers: m.offersOf,
		LooksBack: l.Linker.Rules.Extraction != linker.Sequential,
		Wraps:     l.Line.Values("wrap"), Aliases: l.Resolved.Aliases,
		AllowsDuplicates: l.Line.AllowsDuplicates(), AllowsUndefined: l.Line.AllowsUndefined(), CollectsSections: l.Line.Enabled("gc-sections"),
	}, nil
}

// forced are the symbols that are undefined from the start, each with who wants it.
func (l *Link) forced() iter.Seq2[string, string] {
	return func(yield func(name, referrer string) bool) {
		own := l.Line.Values("undefined", "require-defined")
		for i, name := range append(own, l.Needs...) {
			referrer := "the command line"
			if i >= len(own) {
				referrer = "the registration object"
			}
			if !yield(name, referrer) {
				return
			}
		}
	}
}

// entry is the symbol that the linker looks for as the entry point; "" if none.
func (l *Link) entry() string {
	switch kind := l.Line.OutputKind(); {
	case l.Line.Has("entry"):
		return l.Line.Value("entry")
	case l.Resolved.ScriptEntry != "":
		return l.Resolved.ScriptEntry
	case kind == ldline.Executable, l.Linker.Flavor == linker.Mold,
		kind == ldline.Shared && l.Linker.Rules.StartsSharedAtEntry:
		return "_start"
	}
	return ""
}

// Doubts lists why a prediction cannot be vouched for. It is empty if it can.
func (l *Link) Doubts(predicted *linkset.Set) []string {
	doubts := slices.Clone(l.Resolved.Doubts)
	if l.Linker.Flavor == linker.Unknown {
		doubts = append(doubts, "the linker "+l.Linker.Path)
	}
	if gcc := predicted.Owner("__gnu_lto_slim"); gcc.Object != nil {
		doubts = append(doubts, gcc.Object.Name()+", whose symbols are inside GCC's LTO data")
	}
	return doubts
}
