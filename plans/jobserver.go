package plans

import (
	"cmp"
	"os"
	"strings"
	"time"
)

// jobserver is the pool of slots that make or ninja shares with its children: a
// pipe holding one byte for each free slot. Every child owns one slot already,
// and must write back the very bytes that it reads.
type jobserver struct {
	pipe *os.File // our own non-blocking description, open for both directions
}

// SavedMakeFlags names a variable that counts in place of MAKEFLAGS. gcc before 13
// hides a FIFO jobserver from the tools that it runs.
const SavedMakeFlags = "FATLINK_MAKEFLAGS"

// joinJobserver returns nil if there is none to be reached. Nor does it apply
// with a dispatcher, whose jobs occupy no core here.
func (r *run) joinJobserver() *jobserver {
	address := jobserverAddress(cmp.Or(os.Getenv(SavedMakeFlags), os.Getenv("MAKEFLAGS")))
	if address == "" || len(r.Dispatch) > 0 {
		return nil
	}
	pipe := openJobserver(address)
	if pipe == nil {
		return nil
	}
	r.joined.Store(&jobserver{pipe})
	return r.joined.Load()
}

// jobserverAddress finds "fifo:PATH" or "R,W" in MAKEFLAGS. The last one counts,
// and what follows "--" is variables. Make escapes blanks with backslashes.
func jobserverAddress(makeflags string) (address string) {
	const blank = "\x00"
	for word := range strings.FieldsSeq(strings.NewReplacer(`\\`, `\`, `\ `, blank).Replace(makeflags)) {
		switch option, value, _ := strings.Cut(word, "="); option {
		case "--":
			return address
		case "--jobserver-auth", "--jobserver-fds":
			address = strings.ReplaceAll(value, blank, " ")
		}
	}
	return address
}

func (s *jobserver) give(tokens []byte) {
	if len(tokens) > 0 {
		_, _ = s.pipe.Write(tokens) // the pipe has room: they came out of it
	}
}

// slots are the scheduler's holdings from the jobserver.
type slots struct {
	server func() *jobserver
	held   []byte
	offers chan byte // the outcome of the read in progress; nil if there is none
	broken bool
}

// resize keeps or gets the slots for that many actions, and returns how many may
// run now. If that is fewer, the next free slot will arrive on offers.
func (s *slots) resize(wanted int) int {
	extra := max(wanted-1, 0)
	if extra == 0 && len(s.held) == 0 || s.server() == nil {
		return wanted
	}
	if len(s.held) >= extra {
		s.server().give(s.held[extra:])
		s.held = s.held[:extra]
		return wanted
	}
	s.held = append(s.held, s.server().take(extra-len(s.held))...)
	if len(s.held) < extra && s.offers == nil && !s.broken {
		s.offers = make(chan byte, 1)
		go s.server().await(s.offers)
	}
	return 1 + len(s.held)
}

func (s *jobserver) await(offer chan<- byte) {
	defer close(offer)
	var token [1]byte
	if _, err := s.pipe.Read(token[:]); err == nil {
		offer <- token[0]
	}
}

func (s *slots) accept(token byte, ok bool) {
	s.offers, s.broken = nil, !ok
	if ok {
		s.held = append(s.held, token)
	}
}

// close gives back every slot, including one that arrives at the last moment.
func (s *slots) close() {
	if s.offers != nil {
		_ = s.server().pipe.SetReadDeadline(time.Now())
		token, ok := <-s.offers
		s.accept(token, ok)
	}
	s.resize(0)
}
