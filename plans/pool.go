package plans

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Pool lets commands that are short, and that the cache cannot serve, share a run
// of their tool and so the cost of starting it. Each is still cached by itself.
//
// Which of them share a run depends on the cache, the job count and timing, so
// their outputs must not. Dry runs and dispatched commands make no use of pools.
type Pool struct {
	// Merge returns a command that does the work of all the members. Once that has
	// run, divide writes one member's outputs, as its own command and Finish would.
	// A member for which it fails runs its own command.
	Merge func(members []*Action) (merged *Command, divide func(member *Action) error)
}

// maxSharedCost makes the start a hundredth of a shared run. A longer one would
// gain little, need more memory, and lose more when it is interrupted.
const maxSharedCost = 3 * time.Second

// pooling is where an action stands with its pool.
type pooling uint8

const (
	onItsOwn pooling = iota // it has no pool, or nothing more to expect of it
	asking                  // it has yet to hear from the cache
	missed                  // it is ready, and may share a run
	served                  // a shared run has written its outputs
)

// membership is what a pooled action has gathered before it is performed.
type membership struct {
	answer
	made *result // nil unless a shared run has written its outputs
}

func (r *run) mayPool(action *Action) bool {
	return action.Pool != nil && !r.DryRun && len(r.prefix(action.Command)) == 0
}

// askForPool reports whether the cache has served the action's command.
func (j *Job) askForPool() bool {
	j.pooled = &membership{answer: j.askCache(j.action.Command)}
	return j.pooled.hit
}

// share returns the node to start for first: itself, or a run that it and other
// ready members of its pool now wait for.
func (s *scheduler) share(first *node) *node {
	members := s.takeMembers(first)
	if len(members) == 1 {
		return first
	}
	shared := s.newNode(&Action{
		Name: fmt.Sprintf("%s and %d more", first.Name, len(members)-1),
		Run:  func(ctx context.Context, job *Job) error { return job.runFor(ctx, members) },
	})
	shared.needs, shared.dependents, shared.hungry = slices.Clone(first.needs), members, first.hungry
	s.count(shared, +1)
	for _, member := range members {
		member.needs, member.waiting = append(member.needs, shared), 1
		s.count(member, -1)
	}
	return shared
}

// takeMembers takes up to one slot's part of the ready work off the queue. Runs
// thus get shorter towards the end, and the last ones even out errors in the costs.
func (s *scheduler) takeMembers(first *node) []*node {
	first.pooling = onItsOwn
	members := []*node{first}
	if _, futile := s.shared.futile.Load(first.Pool); futile {
		return members
	}
	work := first.Cost
	for _, n := range s.ready {
		if n.pooling != served {
			work += n.Cost
		}
	}
	room := min(work/time.Duration(s.limit), maxSharedCost) - first.Cost
	for _, n := range slices.Backward(s.ready) {
		if n.pooling == missed && n.Pool == first.Pool && n.Cost <= room {
			n.pooling, members, room = onItsOwn, append(members, n), room-n.Cost
		}
	}
	s.ready = slices.DeleteFunc(s.ready, func(n *node) bool { return slices.Contains(members, n) })
	return members
}

// runFor does the members' work in one run. If the tool fails or has anything to
// say, it is left to each member's own run, where that is put down to the right one.
func (j *Job) runFor(ctx context.Context, members []*node) error {
	actions := make([]*Action, len(members))
	for i, member := range members {
		actions[i] = member.Action
	}
	pool := actions[0].Pool
	command, divide := pool.Merge(actions)
	done, err := j.execute(ctx, command)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil || len(done.Stdout)+len(done.Stderr) > 0 {
		j.Notef("the tool failed or printed something, so each runs by itself")
		j.run.futile.Store(pool, nil)
		return nil
	}
	for _, member := range members {
		if err := divide(member.Action); err != nil {
			member.job.Notef("cannot share a run: %v", err)
			continue
		}
		member.job.Notef("shared a run with %d more", len(members)-1)
		member.pooling, member.job.pooled.made = served, &result{took: done.took / time.Duration(len(members))}
	}
	return nil
}
