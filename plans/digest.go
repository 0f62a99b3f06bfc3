package plans

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"fatlink/internal/facts"
)

// digest is the SHA-256 of a file's contents, in hex.
type digest string

const (
	// settleTime is how old a file must be before its stamp can stand for its
	// contents. A second write within one tick of the file system's clock, which
	// may be two seconds long, leaves the stamp as it was.
	settleTime = 3 * time.Second
	// A smaller file is hashed about as fast as its digest could be looked up.
	minRememberedSize = 64 << 10
)

// memo computes each key's value once, however many goroutines ask.
type memo[V any] struct{ values sync.Map }

func (m *memo[V]) get(key string, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (V, error))() //nolint:errcheck // nothing else is stored
}

// sighting is a file as it was when a key was made.
type sighting struct {
	path    string
	stamp   string
	digest  digest
	settled bool
}

// digester hashes files, and spares the work for those that have not changed.
type digester struct {
	facts   facts.Store
	now     func() time.Time
	settled memo[digest]
}

func (d *digester) look(path string) (sighting, error) {
	seen := sighting{path: path, stamp: facts.Stamp(path)}
	info, err := statRegular(path)
	if err != nil {
		return seen, err
	}
	if seen.settled = d.now().Sub(lastChange(info)) > settleTime; !seen.settled {
		seen.digest, err = digestOfFile(path)
		return seen, err
	}
	seen.digest, err = d.settled.get(path+"\x00"+seen.stamp, func() (digest, error) {
		if info.Size() < minRememberedSize {
			return digestOfFile(path)
		}
		sum, err := d.facts.Remember("digest", []string{path, seen.stamp}, func() ([]byte, error) {
			sum, err := digestOfFile(path)
			return []byte(sum), err
		})
		return digest(sum), err
	})
	return seen, err
}

// stillHolds reports whether the file is as it was.
func (s sighting) stillHolds() bool {
	if facts.Stamp(s.path) != s.stamp {
		return false
	}
	if s.settled || s.digest == "" {
		return true
	}
	sum, err := digestOfFile(s.path)
	return err == nil && sum == s.digest
}

func digestOfFile(path string) (digest, error) {
	file, err := openToRead(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digestOf(file)
}

func digestOf(contents io.Reader) (digest, error) {
	hash := sha256.New()
	err := copyAll(hash, contents)
	return digest(hex.EncodeToString(hash.Sum(nil))), err
}

// noPolling saves package os four system calls for each file that it opens. It
// means nothing to a regular file, and keeps a pipe in its place from blocking.
const noPolling = syscall.O_NONBLOCK

func openToRead(path string) (*os.File, error) { return os.OpenFile(path, os.O_RDONLY|noPolling, 0) }

const copySize = 64 << 10

// copyBuffers saves a warm link, which is mostly small copies, from faulting in
// a fresh buffer for each.
var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

func copyAll(to io.Writer, from io.Reader) error {
	buffer, _ := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buffer)
	// The wrappers hide a file's own ReadFrom and WriteTo, which would allocate.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}
