package plans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
)

// state is how far an action got. The values appear in the JSON form.
type state string

const (
	skipped   state = "skipped" // never started
	running   state = "running"
	planned   state = "planned" // left out by a dry run
	succeeded state = "done"
	failed    state = "failed"
	stopped   state = "stopped" // by a signal or by another's failure
)

// cacheUse is what the cache did for an action, or in a dry run would do.
type cacheUse string

const (
	cacheUnused cacheUse = ""
	cacheHit    cacheUse = "hit"
	cacheMiss   cacheUse = "miss"
)

// Graph is the record of one run: every action that became known, and its fate.
type Graph struct {
	roots []*Action
	nodes map[*Action]*node
	began time.Time
}

// node is an action's place in a graph. Its job owns the outcome while it runs;
// all else belongs to the scheduler.
type node struct {
	*Action
	needs      []*node // After, and the action that added it
	dependents []*node
	waiting    int           // needs that have yet to succeed
	priority   time.Duration // cost of the longest path that starts here
	serial     int           // breaks ties of priority
	hungry     bool          // its command can use many cores
	pooling    pooling
	job        *Job
	state      state
	lane       int // the slot that it ran in
	start, end time.Time
	outcome
}

// outcome is what a job leaves behind.
type outcome struct {
	added     []*Action
	successor *Action // among them
	notes     []string
	commands  []string // as a shell would take them
	cache     cacheUse
	err       error
}

func newGraph(roots []*Action) *Graph {
	return &Graph{roots: roots, nodes: map[*Action]*node{}, began: time.Now()}
}

// ordered lists the nodes, each after all that it needs, in an order that does
// not depend on which finished first.
func (g *Graph) ordered() []*node {
	order := make([]*node, 0, len(g.nodes))
	seen := make(map[*node]bool, len(g.nodes))
	queue := slices.Clone(g.roots)
	var visit func(*node)
	visit = func(n *node) {
		if n == nil || seen[n] {
			return
		}
		seen[n] = true
		for _, need := range n.needs {
			visit(need)
		}
		order = append(order, n)
		queue = append(queue, n.added...)
	}
	for i := 0; i < len(queue); i++ {
		visit(g.nodes[queue[i]])
	}
	return order
}

// err gathers the failures, or says why actions were left undone without one.
func (g *Graph) err(ctx context.Context) error {
	var failures []error
	var undone []string
	reported := map[string]bool{}
	for _, n := range g.ordered() {
		switch {
		case n.state == skipped || n.state == stopped:
			undone = append(undone, n.Name)
		case n.state == failed && !reported[n.err.Error()]:
			reported[n.err.Error()] = true
			failures = append(failures, n.err)
		}
	}
	if ctx.Err() != nil && len(undone) > 0 {
		failures = append(failures, context.Cause(ctx))
	}
	switch {
	case len(failures) > 1:
		return &multierror.Error{Errors: failures, ErrorFormat: oneToALine}
	case len(failures) == 1:
		return failures[0]
	case len(undone) > 0:
		return fmt.Errorf("actions wait for one another: %s", strings.Join(undone, ", "))
	}
	return nil
}

func oneToALine(failures []error) string { return errors.Join(failures...).Error() }

// allNotes are those that the action came with and those that its job added.
func (n *node) allNotes() []string { return slices.Concat(n.Notes, n.notes) }
