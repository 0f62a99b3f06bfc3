package linkset

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"fatlink/internal/ar"
	"fatlink/internal/facts"
	"fatlink/internal/parallel"
	"fatlink/internal/symtab"
)

// deviceIndex is what an archive's own index lacks: the symbols that members
// define on some device and that it does not list. It is kept in the form in which it
// is stored: for each symbol an 8-byte member offset, the name and a NUL.
type deviceIndex string

// DeviceOnlySymbols lists the symbols that members define only in device code,
// with each member's offset, in member order. It takes a scan of all members,
// whose result is remembered.
func (a *Archive) DeviceOnlySymbols(ctx context.Context) (iter.Seq2[string, int64], error) {
	if a.devices == nil {
		fact, err := a.remember("device-symbols", func() ([]byte, error) { return a.scanDevices(ctx) })
		if err != nil {
			return nil, err
		}
		a.devices = new(deviceIndex(fact))
	}
	return func(yield func(string, int64) bool) {
		for rest := string(*a.devices); len(rest) > 8; {
			offset := int64(binary.LittleEndian.Uint64([]byte(rest[:8])))
			var name string
			name, rest, _ = strings.Cut(rest[8:], "\x00")
			if !yield(name, offset) {
				return
			}
		}
	}, nil
}

func (a *Archive) scanDevices(ctx context.Context) ([]byte, error) {
	headers, err := a.Headers()
	if err != nil {
		return nil, err
	}
	index, err := a.Index(ctx)
	if err != nil {
		return nil, err
	}
	indexed := map[int64][]string{}
	for _, entry := range index {
		indexed[entry.Offset] = append(indexed[entry.Offset], entry.Symbol)
	}
	records := make([][]byte, len(headers))
	err = parallel.Each(ctx, len(headers), func(i int) error {
		member, err := a.read(headers[i])
		if err != nil || !member.Fat() {
			return err
		}
		names, err := deviceOnlyDefinitions(member, indexed[member.Offset])
		for _, name := range names {
			records[i] = binary.LittleEndian.AppendUint64(records[i], uint64(member.Offset))
			records[i] = append(append(records[i], name...), 0)
		}
		return err
	})
	return slices.Concat(records...), err
}

func deviceOnlyDefinitions(o *Object, indexed []string) ([]string, error) {
	images, err := o.Images()
	if err != nil {
		return nil, err
	}
	listed := make(map[string]bool, len(indexed))
	for _, name := range indexed {
		listed[name] = true
	}
	var names []string
	for _, image := range images {
		symbols, err := symtab.Read(image.Data)
		if err != nil {
			return nil, err
		}
		for _, s := range symbols {
			if s.State != symtab.Undefined && !listed[s.Name] {
				listed[s.Name] = true
				names = append(names, s.Name)
			}
		}
	}
	return names, nil
}

// HasDeviceCode reports whether any member may be fat. An archive that cannot
// be read through may be.
func (a *Archive) HasDeviceCode(ctx context.Context) bool {
	errFound := errors.New("found")
	answer, err := a.remember("has-device-code", func() ([]byte, error) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		headers, err := a.Headers()
		if err != nil {
			return nil, err
		}
		err = parallel.Each(ctx, len(headers), func(i int) error {
			if a.mayBeFat(headers[i]) {
				stop(errFound)
			}
			return nil
		})
		if errors.Is(context.Cause(ctx), errFound) {
			return []byte("yes"), nil
		}
		return []byte("no"), err
	})
	return err != nil || string(answer) == "yes"
}

func (a *Archive) mayBeFat(header ar.Member) bool {
	member, err := a.read(header)
	return err != nil || member.Fat()
}

// remember keeps a fact about an archive that holds its members. The members
// of other archives can change behind their back.
func (a *Archive) remember(kind string, learn func() ([]byte, error)) ([]byte, error) {
	// File times are coarse: a write in the same tick as the last would go unseen.
	const tick = 20 * time.Millisecond
	if a.File == nil || a.File.Thin || a.File.Data.Info() == nil || time.Since(a.File.Data.Info().ModTime()).Abs() < tick {
		return learn()
	}
	return a.facts.Remember(kind, []string{facts.StampOf(a.File.Data.Info()), strconv.FormatBool(a.readsMembers)}, learn)
}
