package ldscript

import (
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Text reads a script, unless it passes MaxSize.
func Text(data span.Span) (string, error) {
	if data.Size() > MaxSize {
		return "", diag.Errorf(data.Name(), "over the %d MiB limit for a script", MaxSize>>20)
	}
	var text strings.Builder
	text.Grow(int(data.Size()))
	_, err := data.WriteTo(&text)
	return text.String(), err
}

// ReadFile is Text for the file at path.
func ReadFile(path string) (string, error) {
	data, err := span.Open(path)
	if err != nil {
		return "", err
	}
	defer data.Close()
	return Text(data)
}
