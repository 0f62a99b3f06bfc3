// Package parts splits the bitcode of one amdgcn link into batches whose code can
// be generated, and cached, one batch at a time.
//
// Each module owns the definitions that the image must keep: its kernels and
// exported variables. Two modules are in one part if their definitions reach
// something of which the program has exactly one, such as a variable. Code and
// constants whose addresses nobody can see do not join their users: each batch
// borrows the module that defines them, and ends up with a private copy.
//
// That keeps the program's meaning. To keep its instructions too, parts are also
// joined where LLVM compiles one function by what it finds in others; joins.go
// and callers.go list those cases. Whatever is not understood is linked whole.
//
// The result depends on the modules' contents and order, and on nothing else.
package parts

import (
	"context"
	"fmt"

	"fatlink/internal/span"
)

// Options describe the optimiser that the link will run.
type Options struct {
	Inlines    bool // it runs at -O2 or above
	Partitions bool // linking whole would generate code in several threads
}

// Plan is how to link a target.
type Plan struct {
	// Batches is empty if the target is to be linked whole.
	Batches []Batch
	// Parts counts the independent parts, before small ones were batched.
	Parts int
	// Notes say what joined each part, or why the target is linked whole.
	Notes []string
}

// Batch is one run of the code generator.
type Batch struct {
	// Own and Inputs index the modules, in link order. Inputs is Own and what it borrows.
	Own, Inputs []int
	// Foreign symbols are defined in Inputs, but are another batch's to emit.
	Foreign []string
	// Callers, if not empty, is one more module for Inputs, in LLVM's assembly
	// language. It stands in for other batches' calls of shared functions.
	Callers string
	// Separable, if not empty, names all that the batch emits: kernels that call
	// nothing, and variables. Their code is the same when generated together with
	// that of other such batches, and can be told apart afterwards.
	Separable []string

	work int
}

// Split plans the link of some modules. Damaged input is linked whole, so that
// the linker reports it.
func Split(ctx context.Context, inputs []span.Span, options Options) *Plan {
	p, err := load(ctx, inputs, options)
	if err != nil {
		return whole(err)
	}
	if err := p.classify(); err != nil {
		return whole(err)
	}
	parts, notes := p.partition()
	plan := &Plan{Parts: len(parts), Batches: batch(parts)}
	summary := fmt.Sprintf("%s in %s", count(len(parts), "independent part"), count(len(plan.Batches), "batch"))
	if len(plan.Batches) < 2 {
		summary, plan.Batches = "linked whole: "+summary, nil
	} else if options.Partitions && isLopsided(plan.Batches) {
		summary, plan.Batches = "linked whole: "+summary+", one of them too large for a single thread", nil
	}
	plan.Notes = append([]string{summary}, notes...)
	return plan
}

func whole(reason error) *Plan {
	return &Plan{Parts: 1, Notes: []string{"linked whole: " + reason.Error()}}
}

func count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case noun == "batch":
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
