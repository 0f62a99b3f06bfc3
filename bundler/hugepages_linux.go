package bundler

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// withHugePages asks the kernel for huge pages under a large job's tables and
// window. The encoder reads both at random, so with small pages it waits for
// address translation and page faults. This is advice, and changes no output.
// The encoder must work in its caller's goroutine, and be given size bytes.
func withHugePages(encoder *zstd.Encoder, size int64) io.WriteCloser {
	if size < 2*hugePageSize {
		return encoder
	}
	tables, _ := memoryOf(encoder)
	_ = unix.Madvise(wholePages(tables), unix.MADV_HUGEPAGE)
	return &windowAdviser{encoder: encoder, size: size}
}

// windowAdviser waits for the window, which is allocated with the first block.
type windowAdviser struct {
	encoder *zstd.Encoder
	size    int64
	advised bool
}

func (w *windowAdviser) Close() error { return w.encoder.Close() }

func (w *windowAdviser) Write(p []byte) (int, error) {
	n, err := w.encoder.Write(p)
	if w.advised {
		return n, err
	}
	if _, window := memoryOf(w.encoder); window != nil {
		w.advised, window = true, wholePages(window[:min(int64(len(window)), w.size)])
		_ = unix.Madvise(window, unix.MADV_HUGEPAGE)
		go func() { _ = unix.Madvise(window, unix.MADV_POPULATE_WRITE) }() // another core clears the pages
	}
	return n, err
}

// memoryOf finds what the library keeps private. If its fields change, the
// result is nil, and a test fails.
func memoryOf(encoder *zstd.Encoder) (tables, window []byte) {
	field := func(v reflect.Value, name string) reflect.Value {
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		return v.FieldByName(name)
	}
	matcher := field(field(reflect.ValueOf(encoder), "state"), "encoder")
	history := field(matcher, "hist")
	if matcher.Kind() != reflect.Interface || matcher.Elem().Kind() != reflect.Pointer ||
		!history.IsValid() || history.Type() != reflect.TypeFor[[]byte]() {
		return nil, nil
	}
	pointer := matcher.Elem()
	return unsafe.Slice((*byte)(pointer.UnsafePointer()), pointer.Type().Elem().Size()), history.Bytes()[:history.Cap()]
}

const hugePageSize = 2 << 20

// wholePages drops what precedes the first page boundary, where advice must start.
func wholePages(memory []byte) []byte {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % uintptr(unix.Getpagesize())
	return memory[min(int(skip), len(memory)):]
}
