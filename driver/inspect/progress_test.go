package inspect

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsOnlyLongWorkOnATerminal(t *testing.T) {
	for isTerminal, want := range map[bool]string{true: eraseLine + "fatlink: step 2" + eraseLine, false: ""} {
		synctest.Test(t, func(t *testing.T) {
			var screen strings.Builder
			p := newProgress(&screen, isTerminal)
			p.show("step %d", 1)
			time.Sleep(2 * time.Second)
			p.show("step %d", 2)
			p.show("step %d", 3)
			p.erase()
			if screen.String() != want {
				t.Errorf("got %q, want %q", screen.String(), want)
			}
		})
	}
}
