package plans

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// An entry is one file, so that a rename publishes all of it at once:
//
//	the key's name, in hex
//	the command's running time                          8 bytes
//	stdout, stderr, then each output, as: permissions   8 bytes
//	                                      size          8 bytes
//	                                      contents
//	CRC-32 of all the above                             4 bytes
//
// Nothing is synced to disk. An entry that a crash has torn fails its checksum.

// unfinishedPrefix starts the name of a file that is still being written.
const unfinishedPrefix = "new-"

var (
	errDamaged  = errors.New("its entry was damaged")
	errForeign  = errors.New("its entry belongs to another user")
	errTooLarge = errors.New("the result would take over half of the cache")
)

// store writes an entry, and returns its size.
func (c *Cache) store(name string, done result, outputs []string) (size int64, err error) {
	path := c.entryPath(name)
	dir := filepath.Dir(path)
	file, err := c.create(dir, func() (*os.File, error) { return os.CreateTemp(dir, unfinishedPrefix) })
	if err != nil {
		return 0, err
	}
	size, err = writeEntry(file, name, done, outputs, c.maxBytes/2)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return 0, err
	}
	return size, nil
}

// entryWriter keeps the first error, so that an entry is written as it is laid out.
type entryWriter struct {
	to   *bufio.Writer
	room int64
	err  error
}

func writeEntry(file *os.File, name string, done result, outputs []string, limit int64) (int64, error) {
	sum := crc32.NewIEEE()
	w := entryWriter{to: bufio.NewWriterSize(io.MultiWriter(file, sum), copySize), room: limit}
	_, w.err = w.to.Write(binary.LittleEndian.AppendUint64([]byte(name), uint64(done.took)))
	w.blob(0, int64(len(done.Stdout)), bytes.NewReader(done.Stdout))
	w.blob(0, int64(len(done.Stderr)), bytes.NewReader(done.Stderr))
	for _, output := range outputs {
		w.err = cmp.Or(w.err, w.file(output))
	}
	if err := cmp.Or(w.err, w.to.Flush()); err != nil {
		return 0, err
	}
	if _, err := file.Write(sum.Sum(nil)); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

func (w *entryWriter) blob(mode fs.FileMode, size int64, contents io.Reader) {
	if w.room -= size; w.room < 0 {
		w.err = cmp.Or(w.err, errTooLarge)
	}
	if w.err == nil {
		w.err = binary.Write(w.to, binary.LittleEndian, []uint64{uint64(mode), uint64(size)})
	}
	if w.err == nil {
		_, w.err = io.CopyN(w.to, contents, size)
	}
}

func (w *entryWriter) file(path string) error {
	info, err := statRegular(path)
	if err != nil {
		return err
	}
	file, err := openToRead(path)
	if err != nil {
		return err
	}
	defer file.Close()
	w.blob(info.Mode().Perm(), info.Size(), file)
	return w.err
}

// statRegular refuses a pipe or a device, whose contents cannot be read twice.
func statRegular(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	return info, err
}

// receiver takes the contents of an entry's outputs, by their number. They are
// not to be trusted until the whole entry has been read.
type receiver func(index int, mode fs.FileMode, contents io.Reader) error

// read passes an entry's outputs to receive. A missing entry gives fs.ErrNotExist.
func (c *Cache) read(name string, outputs int, receive receiver) (result, error) {
	file, err := openToRead(c.entryPath(name))
	if err != nil {
		return result{}, fs.ErrNotExist
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return result{}, err
	}
	if !c.trusts(info) {
		return result{}, errForeign
	}
	return readEntry(file, info.Size(), name, outputs, receive)
}

func readEntry(entry io.ReaderAt, size int64, name string, outputs int, receive receiver) (result, error) {
	sum := crc32.NewIEEE()
	length := size - crc32.Size
	body := &io.LimitedReader{N: length}
	body.R = bufio.NewReader(io.TeeReader(io.NewSectionReader(entry, 0, length), sum))

	head := make([]byte, len(name)+8)
	if _, err := io.ReadFull(body, head); err != nil || string(head[:len(name)]) != name {
		return result{}, errDamaged
	}
	done := result{took: time.Duration(binary.LittleEndian.Uint64(head[len(name):]))}
	for index := -2; index < outputs; index++ {
		var fields [2]uint64
		err := binary.Read(body, binary.LittleEndian, fields[:])
		if err != nil || fields[1] > uint64(body.N) {
			return result{}, errDamaged
		}
		switch contents := io.LimitReader(body, int64(fields[1])); index {
		case -2:
			done.Stdout, err = io.ReadAll(contents)
		case -1:
			done.Stderr, err = io.ReadAll(contents)
		default:
			err = receive(index, fs.FileMode(fields[0]).Perm(), contents)
		}
		if err != nil {
			return result{}, err
		}
	}
	var stored [crc32.Size]byte
	if _, err := entry.ReadAt(stored[:], length); err != nil || body.N != 0 || !bytes.Equal(stored[:], sum.Sum(nil)) {
		return result{}, errDamaged
	}
	return done, nil
}

// restore writes an entry's outputs, or leaves none of them.
func (c *Cache) restore(name string, outputs []string) (result, error) {
	var written []string
	done, err := c.read(name, len(outputs), func(index int, mode fs.FileMode, contents io.Reader) error {
		file, err := createOutput(outputs[index], mode)
		if err != nil {
			return err
		}
		written = append(written, outputs[index])
		return cmp.Or(copyAll(file, contents), file.Close())
	})
	if err != nil {
		for _, path := range written {
			_ = os.Remove(path)
		}
		return result{}, err
	}
	now := time.Now()
	_ = os.Chtimes(c.entryPath(name), now, now) // eviction goes by this
	return done, nil
}

// createOutput replaces a regular file as linkers do, by unlinking it. Anything
// else in that place, such as /dev/null, is left for the tool to deal with.
func createOutput(path string, mode fs.FileMode) (*os.File, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(path)
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|noPolling, mode)
}

// foresee returns the digests that restore's outputs would have.
func (c *Cache) foresee(name string, outputs int) ([]digest, error) {
	digests := make([]digest, outputs)
	_, err := c.read(name, outputs, func(index int, _ fs.FileMode, contents io.Reader) (err error) {
		digests[index], err = digestOf(contents)
		return err
	})
	return digests, err
}
