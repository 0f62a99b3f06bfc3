package plans

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"fatlink/internal/facts"
)

const (
	historyFact    = "keys"
	argumentsLabel = "the arguments"
	// maxNamedChanges is how many changes are named before the rest are counted.
	maxNamedChanges = 3
	// maxHistory bounds the actions of one subject that are kept beyond those of its last run.
	maxHistory = 1000
)

// history is the parts of each action's last key, by the action's name. It only
// serves to say what changed, and no result depends on it.
type history struct {
	store   facts.Store
	subject []string

	mu      sync.Mutex
	earlier map[string]string
	current map[string]string
}

// In the stored form a NUL ends each label and value, and two end a name or a list of parts.
const fieldEnd, recordEnd = "\x00", "\x00\x00"

func loadHistory(store facts.Store, subject string) *history {
	h := &history{store: store, subject: []string{subject}, earlier: map[string]string{}, current: map[string]string{}}
	text, _ := store.Get(historyFact, h.subject)
	for record := range slices.Chunk(strings.Split(string(text), recordEnd), 2) {
		if len(record) == 2 {
			h.earlier[record[0]] = record[1]
		}
	}
	return h
}

func (h *history) record(action string, k *key) {
	fields := make([]string, 0, 2*len(k.parts))
	for _, part := range k.parts {
		fields = append(fields, part.label, part.value)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.current[action] = strings.Join(fields, fieldEnd)
}

// save writes only if there is news, so that a warm link writes nothing.
func (h *history) save() {
	merged := maps.Clone(h.earlier)
	maps.Copy(merged, h.current)
	if maps.Equal(merged, h.earlier) {
		return
	}
	if len(merged) > len(h.current)+maxHistory {
		merged = h.current
	}
	var text []byte
	for action, parts := range merged {
		text = append(text, action+recordEnd+parts+recordEnd...)
	}
	h.store.Put(historyFact, h.subject, text)
}

// changes says how an action's key differs from its last.
func (h *history) changes(action string, k *key) string {
	earlier, known := h.earlier[action]
	if !known {
		return "it has not run before"
	}
	var before []keyPart
	for part := range slices.Chunk(strings.Split(earlier, fieldEnd), 2) {
		before = append(before, keyPart{part[0], part[len(part)-1]})
	}
	if slices.Equal(before, k.parts) {
		return "its result is not in the cache, though nothing changed"
	}
	changes := describeChanges(before, k.parts)
	if len(changes) == 0 {
		return "the order of its inputs changed"
	}
	if more := len(changes) - maxNamedChanges; more > 0 {
		changes = append(changes[:maxNamedChanges], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(changes, ", ")
}

// describeChanges matches parts by value first, so that a file which only moved is no change.
func describeChanges(before, after []keyPart) (changes []string) {
	oldLabels, oldValues := indexParts(before)
	newLabels, newValues := indexParts(after)
	for _, part := range after {
		switch {
		case oldValues[part.value]:
		case oldLabels[part.label]:
			changes = append(changes, part.label+" changed")
		default:
			changes = append(changes, part.label+" is new")
		}
	}
	for _, part := range before {
		if !newValues[part.value] && !newLabels[part.label] {
			changes = append(changes, part.label+" is gone")
		}
	}
	if len(before) != len(after) && len(changes) > 1 {
		// A file that comes or goes takes its argument with it.
		changes = slices.DeleteFunc(changes, func(change string) bool { return change == argumentsLabel+" changed" })
	}
	return changes
}

func indexParts(parts []keyPart) (labels, values map[string]bool) {
	labels, values = map[string]bool{}, map[string]bool{}
	for _, part := range parts {
		labels[part.label], values[part.value] = true, true
	}
	return labels, values
}
