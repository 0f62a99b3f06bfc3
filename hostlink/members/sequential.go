package members

import (
	"cmp"
	"container/heap"
	"slices"

	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// sequential models GNU ld and gold. They go left to right. At an archive they
// walk its index again and again until a walk takes nothing, and never come
// back, unless a group sends them round once more.
type sequential struct {
	*model
	wrap func(string) string

	// The walks are simulated by a queue of the index entries that are wanted,
	// which keeps a long chain of members from taking quadratic time.
	walking int32 // position of the archive; -1 between archives
	at      stop
	queue   stops

	entered map[int]bool // positions of shared libraries and names
}

// stop is an index entry, as reached in one of the walks.
type stop struct {
	walk, entry int32
}

func (q *sequential) run() {
	q.wrap, q.walking, q.entered = q.wrapper(), -1, map[int]bool{}
	for name, referrer := range q.forced() {
		q.need(name, &symtab.Symbol{}, referrer)
	}
	if entry := q.entry(); entry != "" {
		q.need(entry, &symtab.Symbol{}, "the entry point")
	}
	for start := 0; start < len(q.inputs); {
		end := start + 1
		group := q.inputs[start].Group
		for group != 0 && end < len(q.inputs) && q.inputs[end].Group == group {
			end++
		}
		for again := true; again; {
			before := len(q.taken) + len(q.entered)
			for position := start; position < end; position++ {
				q.visit(position)
			}
			again = group != 0 && len(q.taken)+len(q.entered) > before
		}
		start = end
	}
}

func (q *sequential) visit(position int) {
	input := q.inputs[position]
	for _, t := range q.eager(position) {
		q.follow(q.take(t))
	}
	switch {
	case input.Archive != nil:
		q.walk(position)
	case q.entered[position]:
	case input.Names != nil:
		q.entered[position] = true
		for _, name := range input.Names.Needs {
			q.need(name, &symtab.Symbol{}, input.Names.Source)
		}
		q.defineNames(input.Names)
	case input.Shared != nil && (!input.AsNeeded || !q.Linker.Rules.ForgetsUnneeded || q.isNeeded(position)):
		q.entered[position] = true
		q.defineShared(position)
		for reference := range references(q.libraries[position].needs) {
			q.need(q.wrap(reference.Name), reference, input.Shared.Path)
		}
	}
}

func (q *sequential) isNeeded(position int) bool {
	return slices.ContainsFunc(q.libraries[position].symbols, func(s *symbol) bool { return s.state == undefined && !s.hidden })
}

func (q *sequential) follow(t *linkset.Taken) {
	symbols, _ := t.Symbols() // take has seen the error
	for i := range symbols {
		switch s := &symbols[i]; s.State {
		case symtab.Undefined:
			q.need(q.wrap(s.Name), s, t.Name())
		case symtab.Common:
			q.enqueue(q.symbol(s.Name))
		case symtab.Defined:
		}
	}
}

func (q *sequential) need(name string, reference *symtab.Symbol, referrer string) {
	s := q.symbol(name)
	if was := s.state; q.refer(s, reference, referrer) && was != undefined {
		q.enqueue(s)
	}
}

// enqueue notes where the walks will next meet a symbol that is newly wanted.
func (q *sequential) enqueue(s *symbol) {
	if q.walking < 0 {
		return
	}
	for o := range q.offersFor(s) {
		if o.position == q.walking {
			next := stop{walk: q.at.walk, entry: o.entry}
			if o.entry <= q.at.entry {
				next.walk++
			}
			heap.Push(&q.queue, next)
		}
	}
}

func (q *sequential) walk(position int) {
	symbols := q.libraries[position].symbols
	for entry, s := range symbols {
		if s.state == undefined || s.state == common {
			q.queue = append(q.queue, stop{entry: int32(entry)}) // ascending, so a heap already
		}
	}
	for q.walking = int32(position); len(q.queue) > 0; {
		q.at, _ = heap.Pop(&q.queue).(stop)
		s, o := symbols[q.at.entry], offer{position: q.walking, entry: q.at.entry}
		if s.state == undefined || s.state == common && q.Linker.Rules.CommonPullsData && q.initialises(o) {
			if t := q.extract(o, s); t != nil {
				q.follow(t)
			}
		}
	}
	q.walking = -1
}

// stops is a heap of the stops ahead, nearest first.
type stops []stop

func (s stops) Len() int      { return len(s) }
func (s stops) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s stops) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(s[i].walk, s[j].walk), cmp.Compare(s[i].entry, s[j].entry)) < 0
}

func (s *stops) Push(x any) {
	next, _ := x.(stop)
	*s = append(*s, next)
}

func (s *stops) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
