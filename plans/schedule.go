package plans

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// After a failure, other actions get minGrace plus as long as the failed one
// took, since a sibling with the same fault needs about that long to reach it.
const (
	minGrace = 1500 * time.Millisecond
	maxGrace = 10 * time.Second
)

// discoveryCost stands for the unknown work behind a discovering action.
const discoveryCost = time.Hour

// scheduler decides what starts when. All its methods run on one goroutine.
type scheduler struct {
	shared  *run
	graph   *Graph
	limit   int
	ready   []*node // the most urgent last
	lanes   []*node // running actions; nil where a slot is free
	running int
	settled int
	hungry  int // among the ready and the running

	workers  errgroup.Group
	finished chan *node
	slots    slots
}

func newScheduler(shared *run, graph *Graph) *scheduler {
	s := &scheduler{shared: shared, graph: graph, limit: shared.Jobs, finished: make(chan *node)}
	if s.limit <= 0 {
		s.limit = shared.cores
	}
	s.slots.server = shared.tokens
	s.add(nil, graph.roots)
	return s
}

func (s *scheduler) run(parent context.Context) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	defer s.slots.close()
	defer s.shared.console.setStatus("")
	progress := time.NewTimer(progressDelay)
	defer progress.Stop()

	var graceOver <-chan time.Time
	for s.startReady(ctx); s.running > 0; s.startReady(ctx) {
		select {
		case n := <-s.finished:
			s.finish(ctx, n)
			if n.state == failed && graceOver == nil {
				graceOver = time.After(min(minGrace+n.end.Sub(n.start), maxGrace))
			}
		case token, ok := <-s.slots.offers:
			s.slots.accept(token, ok)
		case <-graceOver:
			stop()
		case now := <-progress.C:
			if columns, ok := s.shared.console.columns(); ok {
				s.shared.console.setStatus(statusLine(s.lanes, s.settled, len(s.graph.nodes), now, columns))
				progress.Reset(progressInterval)
			}
		}
	}
	_ = s.workers.Wait() // failures are kept in the nodes
}

// add brings actions into the graph, with any unknown ones that they come after.
func (s *scheduler) add(adder *node, actions []*Action) {
	for _, action := range actions {
		s.register(adder, action)
	}
	slices.SortFunc(s.ready, byUrgency)
}

func (s *scheduler) register(adder *node, action *Action) *node {
	if n, known := s.graph.nodes[action]; known || action == nil {
		return n
	}
	n := s.newNode(action)
	for _, before := range action.After {
		for need := s.register(adder, before); need != nil; need = s.successorOf(need, adder) {
			n.needs = append(n.needs, need)
		}
	}
	if adder != nil && !slices.Contains(n.needs, adder) {
		n.needs = append(n.needs, adder)
	}
	for _, need := range n.needs {
		if need.state != succeeded && need.state != planned {
			need.dependents = append(need.dependents, n)
			n.waiting++
		}
	}
	n.raise(0, len(s.graph.nodes))
	if n.waiting == 0 {
		s.enqueue(n, len(s.ready))
	}
	return n
}

// successorOf returns what has taken over from n, for any action but those that n adds itself.
func (s *scheduler) successorOf(n, adder *node) *node {
	if n.state != succeeded || n == adder {
		return nil
	}
	return s.graph.nodes[n.successor]
}

func (s *scheduler) newNode(action *Action) *node {
	n := &node{Action: action, job: &Job{run: s.shared, action: action}, state: skipped, serial: len(s.graph.nodes)}
	n.hungry = n.Command != nil && (n.Command.Heavy || n.Command.ThreadsArg != "")
	if s.shared.mayPool(action) {
		n.pooling = asking
	}
	s.graph.nodes[action] = n
	return n
}

func (s *scheduler) enqueue(n *node, at int) {
	s.ready = slices.Insert(s.ready, at, n)
	s.count(n, +1)
}

func (s *scheduler) enqueueInOrder(n *node) {
	at, _ := slices.BinarySearchFunc(s.ready, n, byUrgency)
	s.enqueue(n, at)
}

// count follows a node into, or out of, the ready and the running.
func (s *scheduler) count(n *node, change int) {
	if n.hungry {
		s.hungry += change
	}
}

// raise records that a path costing rest follows n. No path is longer than
// depth, unless it is a cycle.
func (n *node) raise(rest time.Duration, depth int) {
	priority := rest + max(n.Cost, 1)
	if n.Discovers {
		priority = max(priority, discoveryCost)
	}
	if priority <= n.priority || n.state != skipped || depth == 0 {
		return
	}
	n.priority = priority
	for _, need := range n.needs {
		need.raise(priority, depth-1)
	}
}

func byUrgency(a, b *node) int {
	return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), cmp.Compare(b.serial, a.serial))
}

// urgency puts first the moments that pooled actions spend with the cache: all
// misses are then known when a run is shared, and its results are kept at once.
func (n *node) urgency() time.Duration {
	if n.pooling == asking || n.pooling == served {
		return discoveryCost
	}
	return n.priority
}

// startReady starts all that there is room for, and gives back the slots left over.
func (s *scheduler) startReady(ctx context.Context) {
	if ctx.Err() != nil {
		s.ready = nil
	}
	wanted := min(s.limit, s.running+len(s.ready))
	s.shared.width.Store(int32(min(s.limit, s.hungry)))
	for granted := s.slots.resize(wanted); s.running < granted && len(s.ready) > 0; {
		n := s.ready[len(s.ready)-1]
		if s.ready = s.ready[:len(s.ready)-1]; n.pooling == missed {
			n = s.share(n)
		}
		s.start(ctx, n)
	}
}

func (s *scheduler) start(ctx context.Context, n *node) {
	if n.lane = slices.Index(s.lanes, nil); n.lane < 0 {
		n.lane, s.lanes = len(s.lanes), append(s.lanes, nil)
	}
	s.lanes[n.lane] = n
	s.running++
	n.state, n.start = running, time.Now()
	s.workers.Go(func() error {
		if n.pooling != asking || n.job.askForPool() {
			n.outcome = n.job.perform(ctx)
		}
		n.end = time.Now()
		s.finished <- n
		return nil
	})
}

func (s *scheduler) finish(ctx context.Context, n *node) {
	s.lanes[n.lane] = nil
	s.running--
	s.count(n, -1)
	if n.pooling == asking && !n.job.pooled.hit {
		n.state, n.pooling = skipped, missed
		s.enqueueInOrder(n)
		return
	}
	s.settled++
	switch {
	case n.err != nil && ctx.Err() != nil && (errors.Is(n.err, ctx.Err()) || errors.Is(n.err, context.Cause(ctx))):
		n.state = stopped
		return
	case n.err != nil:
		n.state = failed
		return
	case s.shared.DryRun && !n.Discovers:
		n.state = planned
	default:
		n.state = succeeded
	}
	if len(n.added) > 0 {
		s.add(n, n.added)
	}
	successor := s.graph.nodes[n.successor]
	for _, next := range n.dependents {
		if successor != nil {
			next.needs, successor.dependents = append(next.needs, successor), append(successor.dependents, next)
		} else if next.waiting--; next.waiting == 0 {
			s.enqueueInOrder(next)
		}
	}
}
