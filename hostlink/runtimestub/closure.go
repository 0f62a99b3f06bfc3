package runtimestub

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"fatlink/internal/elfobj"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
)

// nameSet is the sorted 64-bit hashes of some 80,000 names, searched as stored.
// A collision could only export one symbol more.
type nameSet []byte

func hashOf(name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // a hash takes all it is given
	return hash.Sum64()
}

func (s nameSet) has(name string) bool {
	hash := hashOf(name)
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(s[8*i:]) }
	i := sort.Search(len(s)/8, func(i int) bool { return at(i) >= hash })
	return i < len(s)/8 && at(i) == hash
}

// closure walks a library's dependencies.
type closure struct {
	first, last []string

	seen   map[string]bool // by soname
	paths  []string
	hashes []uint64
}

// names is remembered as two facts: which files the closure has, and, for those
// files as they are now, what they mention.
func (c *closure) names(ctx context.Context, library *linkset.Shared, store facts.Store) (nameSet, error) {
	key := slices.Concat([]string{library.Path, facts.StampOf(library.ELF.Data.Info())}, c.first, []string{""}, c.last)
	if paths, ok := store.Get("dependencies", key); ok {
		if names, ok := store.Get("dynamic-names", facts.Stamps(strings.Split(string(paths), "\x00"))); ok {
			return names, nil
		}
	}
	c.seen = map[string]bool{}
	if err := c.visit(ctx, library.ELF); err != nil {
		return nil, err
	}
	slices.Sort(c.hashes)
	var names bytes.Buffer
	if err := binary.Write(&names, binary.LittleEndian, slices.Compact(c.hashes)); err != nil {
		return nil, err
	}
	store.Put("dynamic-names", facts.Stamps(c.paths), names.Bytes())
	store.Put("dependencies", key, []byte(strings.Join(c.paths, "\x00")))
	return names.Bytes(), nil
}

func (c *closure) visit(ctx context.Context, library *elfobj.File) error {
	c.paths = append(c.paths, library.Data.Name())
	symbols, err := library.GlobalSymbols(elf.SHT_DYNSYM)
	if err != nil {
		return err
	}
	for i := range symbols {
		c.hashes = append(c.hashes, hashOf(symbols[i].Name))
	}
	entries, err := library.Dynamic()
	if err != nil {
		return err
	}
	dirs := slices.Concat(c.first, runPath(library, entries), c.last)
	for _, entry := range entries {
		if entry.Tag != elf.DT_NEEDED || c.seen[entry.Text] {
			continue
		}
		c.seen[entry.Text] = true
		if err := c.visitNeeded(ctx, entry.Text, dirs, library.Header); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *closure) visitNeeded(ctx context.Context, name string, dirs []string, machine elfobj.Header) error {
	for _, dir := range dirs {
		data, err := span.Open(dir + "/" + name)
		if err != nil {
			continue
		}
		data.Close() // it is read only a few times, and once in a long while
		if library, err := elfobj.Parse(data); err == nil && library.SameMachine(machine) {
			return c.visit(ctx, library)
		}
	}
	return fmt.Errorf("its dependency %s was not found", name)
}

func runPath(library *elfobj.File, entries []elfobj.DynamicEntry) []string {
	origin := filepath.Dir(library.Data.Name())
	expand := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin)
	var dirs []string
	for _, entry := range entries {
		if entry.Tag == elf.DT_RUNPATH || entry.Tag == elf.DT_RPATH {
			dirs = append(dirs, filepath.SplitList(expand.Replace(entry.Text))...)
		}
	}
	return dirs
}
