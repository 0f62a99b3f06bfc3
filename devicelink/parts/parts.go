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
// joined where LLVM compiles one function by what it finds in others: joins.go
// lists the cases that are plain to see, and rehearsal.go asks LLVM about the
// rest. Whatever is not understood is linked whole.
//
// The result depends on the modules' contents and order, and on the version of LLVM.
package parts

import (
	"context"
	"fmt"

	"fatlink/internal/span"
)

// Options describe the optimiser that the link will run.
type Options struct {
	LLVM       int  // its major version
	Level      int  // from -O0 to -O3
	Partitions bool // linking whole would generate code in several threads
}

// inlines reports whether it also propagates constants between functions.
func (o Options) inlines() bool { return o.Level >= 2 }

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

// Split plans the link of some modules, or returns the first trial that the plan
// depends on. Damaged input is linked whole, so that the linker reports it.
func Split(ctx context.Context, inputs []span.Span, options Options) (*Plan, *Trial) {
	p, err := load(ctx, inputs, options)
	if err != nil {
		return Whole(err), nil
	}
	if err := p.classify(); err != nil {
		return Whole(err), nil
	}
	j := &joiner{program: p}
	j.joinBySharing()
	return j.rehearse()
}

// plan batches the parts as they stand.
func (j *joiner) plan() *Plan {
	plan := &Plan{Parts: len(j.current), Batches: batch(j.current, j.users)}
	summary := fmt.Sprintf("%s in %s", count(plan.Parts, "independent part"), count(len(plan.Batches), "batch"))
	if len(plan.Batches) < 2 {
		summary, plan.Batches = "linked whole: "+summary, nil
	} else if j.options.Partitions && isLopsided(plan.Batches) {
		summary, plan.Batches = "linked whole: "+summary+", one of them too large for a single thread", nil
	}
	plan.Notes = append([]string{summary}, j.notes...)
	return plan
}

// Whole is the plan of a link that cannot be split.
func Whole(reason error) *Plan {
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
