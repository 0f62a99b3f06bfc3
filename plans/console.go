package plans

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"fatlink/internal/diag"
)

const (
	progressDelay    = time.Second // a shorter run shows nothing
	progressInterval = 250 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// console keeps jobs' output apart, and a status line below it.
type console struct {
	mu             sync.Mutex
	stdout, stderr io.Writer
	colours        bool
	hasStatus      bool
}

func newConsole(stdout, stderr io.Writer, colours bool) *console {
	return &console{stdout: cmp.Or(stdout, io.Discard), stderr: cmp.Or(stderr, io.Discard), colours: colours}
}

// show fails only for standard output, which may hold a result such as a map.
func (c *console) show(output Output) error {
	if len(output.Stdout)+len(output.Stderr) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasStatus {
		_, _ = io.WriteString(c.stderr, eraseLine)
		c.hasStatus = false
	}
	var failure error
	if len(output.Stdout) > 0 {
		if _, err := c.stdout.Write(output.Stdout); err != nil {
			failure = diag.File("standard output", "write", err)
		}
	}
	if len(output.Stderr) > 0 {
		if c.colours {
			output.Stderr = coloured(output.Stderr)
		}
		_, _ = c.stderr.Write(output.Stderr)
	}
	return failure
}

// coloured marks the severity in "tool: error: text" as clang and lld do on a
// terminal. They write to a pipe, so what is parsed and cached is plain text.
func coloured(text []byte) (painted []byte) {
	codes := map[string]string{"error:": "31", "fatal:": "31", "warning:": "35"}
	for line := range bytes.Lines(text) {
		tool, rest, _ := bytes.Cut(line, []byte(": "))
		severity, message, _ := bytes.Cut(rest, []byte(" "))
		if code, ok := codes[string(severity)]; ok {
			line = fmt.Appendf(nil, "%s: \x1b[1;%sm%s\x1b[0m %s", tool, code, severity, message)
		}
		painted = append(painted, line...)
	}
	return painted
}

func (c *console) print(message string) { _ = c.show(Output{Stderr: []byte(message)}) }

// setStatus draws the status line, or erases it if line is empty.
func (c *console) setStatus(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, ok := c.stderr.(*os.File); ok && (c.hasStatus || line != "") && inBackground(file) {
		c.hasStatus = false // the line is the prompt's by now
		return
	}
	if c.hasStatus || line != "" {
		_, _ = io.WriteString(c.stderr, eraseLine+line)
	}
	c.hasStatus = line != ""
}

// columns is the width of the terminal, if standard error is one that can redraw a line.
func (c *console) columns() (int, bool) {
	file, ok := c.stderr.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	return cmp.Or(columns, 80), err == nil
}

// statusLine says how much is left and what is running, the oldest first. It
// stays short of the last column, since a line that wraps cannot be erased.
func statusLine(lanes []*node, settled, total int, now time.Time, columns int) string {
	active := slices.DeleteFunc(slices.Clone(lanes), func(n *node) bool { return n == nil })
	slices.SortStableFunc(active, func(a, b *node) int { return a.start.Compare(b.start) })
	names := make([]string, len(active))
	for i, n := range active {
		names[i] = fmt.Sprintf("%s (%s)", oneLine(n.Name), now.Sub(n.start).Round(time.Second))
	}
	return shorten(fmt.Sprintf("fatlink: %d of %d left: %s", total-settled, total, strings.Join(names, ", ")), columns-1)
}
