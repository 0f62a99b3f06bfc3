// Package facts remembers what was learnt by probing a tool or scanning a file,
// so that later links need not ask again.
//
// A fact is disposable. One that is missing, damaged or cannot be stored is
// worked out afresh, and the only cost is time.
package facts

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// version is part of every key. Raise it when any fact changes its encoding.
const version = 1

// Store is a folder of facts, in which each user has their own. The zero Store remembers nothing.
type Store struct {
	Dir string
}

// Remember returns the fact of that kind and key, calling learn if need be. The
// key must hold all that the fact depends on; see Stamp.
func (s Store) Remember(kind string, key []string, learn func() ([]byte, error)) ([]byte, error) {
	if fact, ok := s.Get(kind, key); ok {
		return fact, nil
	}
	fact, err := learn()
	if err == nil {
		s.Put(kind, key, fact)
	}
	return fact, err
}

// Get returns a stored fact.
func (s Store) Get(kind string, key []string) ([]byte, bool) {
	if s.Dir == "" {
		return nil, false
	}
	file, err := os.Open(s.path(kind, key))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	// Some facts are commands that will be run, so another user's never counts.
	info, err := file.Stat()
	if err != nil || !IsOurs(info) || info.Size() < crc32.Size {
		return nil, false
	}
	stored := make([]byte, info.Size())
	if _, err := io.ReadFull(file, stored); err != nil {
		return nil, false
	}
	fact := stored[crc32.Size:]
	return fact, binary.LittleEndian.Uint32(stored) == crc32.ChecksumIEEE(fact)
}

// Put stores a fact, if the folder allows.
func (s Store) Put(kind string, key []string, fact []byte) {
	if s.Dir == "" || MakeFolder(filepath.Dir(s.Dir), s.Dir) != nil {
		return
	}
	temp, err := os.CreateTemp(s.Dir, unfinishedPrefix)
	if err != nil {
		return
	}
	_, err = temp.Write(append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(fact)), fact...))
	if temp.Close() != nil || err != nil || os.Rename(temp.Name(), s.path(kind, key)) != nil {
		_ = os.Remove(temp.Name())
	}
	if sweepIsDue(len(fact)) {
		s.sweep(maxBytes)
	}
}

// nameBytes is how much of its key's hash names a fact.
const nameBytes = 16

func (s Store) path(kind string, key []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d\x00%s", version, os.Geteuid(), strings.Join(key, "\x00")))
	return filepath.Join(s.Dir, kind+"-"+hex.EncodeToString(sum[:nameBytes]))
}

// Stamp is text that changes whenever the file at path is replaced or written.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "missing"
	}
	return StampOf(info)
}

// Stamps is Stamp for each of the paths.
func Stamps(paths []string) []string {
	stamps := make([]string, len(paths))
	for i, path := range paths {
		stamps[i] = Stamp(path)
	}
	return stamps
}

// StampOf is Stamp for a file that has been looked at already.
func StampOf(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), identity(info))
}
