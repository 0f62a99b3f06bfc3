package plans

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// script is the graph as a shell would take it.
func (g *Graph) script() string {
	var text strings.Builder
	for _, n := range g.ordered() {
		if len(n.commands) == 0 && n.state != skipped {
			text.WriteString("# " + oneLine(n.Name) + "\n")
		}
		for _, command := range n.commands {
			text.WriteString(command + "\n")
		}
	}
	return text.String()
}

// remark is the one thing worth saying about an action's fate, if any.
func (n *node) remark() string {
	switch {
	case n.state != succeeded && n.state != planned:
		return string(n.state)
	case n.cache == cacheHit:
		return "cached"
	case n.cache == cacheMiss:
		return "not cached"
	}
	return ""
}

// directNeeds leaves out the needs that another need implies in one step. Every
// added action needs its adder, and drawing all those edges would hide the shape.
func (n *node) directNeeds() []*node {
	hidden := map[*node]bool{}
	for _, need := range n.needs {
		for _, earlier := range need.needs {
			hidden[earlier] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(n.needs), func(need *node) bool {
		hide := hidden[need]
		hidden[need] = true // it may be named twice
		return hide
	})
}

// WriteTree draws each final action above all that it needs, with their notes.
func (g *Graph) WriteTree(w io.Writer) error {
	order := g.ordered()
	needed := map[*node]bool{}
	for _, n := range order {
		for _, need := range n.needs {
			needed[need] = true
		}
	}
	tree := treeWriter{drawn: map[*node]bool{}}
	for _, n := range order {
		if !needed[n] {
			tree.draw(n, "", "")
		}
	}
	_, err := w.Write(tree.text)
	return err
}

type treeWriter struct {
	text  []byte
	drawn map[*node]bool
}

func (t *treeWriter) draw(n *node, branch, indent string) {
	title := oneLine(n.Name)
	if t.drawn[n] {
		t.text = fmt.Appendf(t.text, "%s%s (see above)\n", branch, title)
		return
	}
	t.drawn[n] = true
	if remark := n.remark(); remark != "" {
		title += " [" + remark + "]"
	}
	t.text = fmt.Appendf(t.text, "%s%s\n", branch, title)

	needs, stem := n.directNeeds(), "│ "
	if len(needs) == 0 {
		stem = "  "
	}
	for _, note := range n.allNotes() {
		t.text = fmt.Appendf(t.text, "%s%s· %s\n", indent, stem, oneLine(note))
	}
	for i, need := range needs {
		if i < len(needs)-1 {
			t.draw(need, indent+"├─ ", indent+"│  ")
		} else {
			t.draw(need, indent+"└─ ", indent+"   ")
		}
	}
}

// numbered gives the nodes in graph order, and each one's place in it.
func (g *Graph) numbered() ([]*node, map[*node]int) {
	order := g.ordered()
	ids := make(map[*node]int, len(order))
	for id, n := range order {
		ids[n] = id
	}
	return order, ids
}

// jsonAction is the documented form of an action. Lists are never null.
type jsonAction struct {
	ID       int      `json:"id"`
	Name     string   `json:"name"`
	After    []int    `json:"after"`
	State    state    `json:"state"`
	Cache    cacheUse `json:"cache,omitempty"`
	Commands []string `json:"commands"`
	Notes    []string `json:"notes"`
}

// WriteJSON lists the actions in graph order.
func (g *Graph) WriteJSON(w io.Writer) error {
	order, ids := g.numbered()
	actions := make([]jsonAction, len(order))
	for id, n := range order {
		after := make([]int, len(n.needs))
		for i, need := range n.needs {
			after[i] = ids[need]
		}
		slices.Sort(after)
		actions[id] = jsonAction{
			ID: id, Name: n.Name, After: slices.Compact(after), State: n.state, Cache: n.cache,
			Commands: append([]string{}, n.commands...), Notes: append([]string{}, n.allNotes()...),
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"actions": actions})
}

// A box in the drawing holds this many notes, of this many characters.
const (
	maxDrawnNotes = 6
	maxDrawnWidth = 70
)

// WriteDOT writes the graph for Graphviz. Green boxes are served by the cache,
// amber ones are not, and red ones failed.
func (g *Graph) WriteDOT(w io.Writer) error {
	text := []byte(`digraph plan {
  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, color="#57606a", margin="0.15,0.08"];
  edge [color="#57606a", arrowsize=0.7];
`)
	order, ids := g.numbered()
	for id, n := range order {
		text = fmt.Appendf(text, "  a%d [label=\"%s\", fillcolor=%q];\n", id, n.dotLabel(), n.dotColour())
		for _, need := range n.directNeeds() {
			text = fmt.Appendf(text, "  a%d -> a%d;\n", ids[need], id)
		}
	}
	_, err := w.Write(append(text, "}\n"...))
	return err
}

func (n *node) dotLabel() string {
	// Graphviz reads HTML entities even in a plain label.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace
	label := escape(oneLine(n.Name))
	if remark := n.remark(); remark != "" {
		label += " [" + remark + "]"
	}
	label += `\n`
	notes := n.allNotes()
	if len(notes) > maxDrawnNotes {
		notes = append(notes[:maxDrawnNotes-1], fmt.Sprintf("and %d more", len(notes)-maxDrawnNotes+1))
	}
	for _, note := range notes {
		label += "· " + escape(shorten(oneLine(note), maxDrawnWidth)) + `\l`
	}
	return label
}

func (n *node) dotColour() string {
	switch {
	case n.state == failed:
		return "#ffcecb"
	case n.cache == cacheHit:
		return "#d2f4d9"
	case n.cache == cacheMiss:
		return "#ffeab0"
	}
	return "#f3f5f7"
}

// traceEvent is an event of Chrome's trace format. Times are in microseconds.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    int64          `json:"ts"`
	Duration int64          `json:"dur"`
	Args     map[string]any `json:"args"`
}

// WriteTrace writes when each action ran, a track to a slot, for Perfetto or chrome://tracing.
func (g *Graph) WriteTrace(w io.Writer) error {
	pid := os.Getpid()
	events := []traceEvent{{Name: "process_name", Phase: "M", Process: pid, Args: map[string]any{"name": "fatlink"}}}
	micros := func(t time.Time) int64 { return t.Sub(g.began).Microseconds() }
	lanes := 0
	for _, n := range g.ordered() {
		if n.state == skipped || n.state == planned {
			continue
		}
		lanes = max(lanes, n.lane+1)
		events = append(events, traceEvent{
			Name: n.Name, Phase: "X", Process: pid, Thread: n.lane + 1, Start: micros(n.start), Duration: micros(n.end) - micros(n.start),
			Args: map[string]any{"state": n.state, "cache": n.cache, "commands": strings.Join(n.commands, "\n"), "notes": strings.Join(n.allNotes(), "\n")},
		})
	}
	for lane := 1; lane <= lanes; lane++ {
		events = append(events, traceEvent{Name: "thread_name", Phase: "M", Process: pid, Thread: lane, Args: map[string]any{"name": fmt.Sprint("slot ", lane)}})
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events, "displayTimeUnit": "ms"})
}
