//go:build !linux

package bundler

import (
	"io"

	"github.com/klauspost/compress/zstd"
)

func withHugePages(encoder *zstd.Encoder, _ int64) io.WriteCloser { return encoder }
