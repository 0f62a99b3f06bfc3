package backend

import (
	"errors"
	"io"
	"strings"
	"sync"

	"fatlink/devicelink/kernelobj"
	"fatlink/internal/scratch"
	"fatlink/plans"
)

// separable is a batch whose code can be cut out of an object that holds more.
type separable struct {
	inputs  []Input
	symbols []string
	object  string
}

// merge has one run of lld generate the code of several separable batches.
func (s *splitLink) merge(members []*plans.Action) (*plans.Command, func(*plans.Action) error) {
	var inputs []Input
	for _, member := range members {
		inputs = append(inputs, s.separable[member].inputs...)
	}
	first := members[0]
	object := strings.TrimSuffix(s.separable[first].object, ".o") + "-and-more.o"
	command := s.link.newAction("", s.codeGenerator(paths(inputs), object), inputs).Command
	command.Path = first.Command.Path // as it has been found
	read := sync.OnceValues(func() (*kernelobj.Object, error) { return kernelobj.Read(object) })
	return command, func(member *plans.Action) error {
		all, err := read()
		if err != nil {
			return err
		}
		own, err := all.CutOut(s.separable[member].symbols)
		if err != nil {
			return err
		}
		return scratch.Copy(s.separable[member].object, own)
	}
}

// cutOutInPlace gives a separable batch's object the form that it has when cut out
// of a shared one. An object that cannot have it is refused there too.
func cutOutInPlace(path string, symbols []string) error {
	var own io.WriterTo
	all, err := kernelobj.Read(path)
	if err == nil {
		own, err = all.CutOut(symbols)
	}
	switch {
	case errors.Is(err, kernelobj.ErrInseparable):
		return ungroup(path)
	case err != nil:
		return err
	}
	return scratch.Copy(path, own)
}
