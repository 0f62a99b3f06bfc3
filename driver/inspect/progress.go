package inspect

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// progress is a status line for a terminal. A nil one shows nothing.
type progress struct {
	mu    sync.Mutex
	w     io.Writer
	next  time.Time // when the line may be drawn again
	drawn bool
}

const eraseLine = "\r\x1b[K"

// newProgress shows nothing of work that takes less than a second.
func newProgress(w io.Writer, isTerminal bool) *progress {
	if !isTerminal {
		return nil
	}
	return &progress{w: w, next: time.Now().Add(time.Second)}
}

// show redraws the line, a few times a second at most. The text must be short,
// since a line that wraps cannot be erased.
func (p *progress) show(format string, args ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.After(p.next) {
		fmt.Fprintf(p.w, eraseLine+"fatlink: "+format, args...)
		p.next, p.drawn = now.Add(time.Second/4), true
	}
}

// erase is for when the work has ended.
func (p *progress) erase() {
	if p != nil && p.drawn {
		fmt.Fprint(p.w, eraseLine)
		p.drawn = false
	}
}
