package bundler

// A text bundle keeps each payload between two comment lines, each with a line
// break before it that is not the payload's:
//
//	// __CLANG_OFFLOAD_BUNDLE____START__ ID
//	// __CLANG_OFFLOAD_BUNDLE____END__ ID

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"fatlink/internal/span"
)

// Comment is what starts a comment in the language of a text bundle.
type Comment string

// The comment markers.
const (
	AnyComment Comment = ""   // for reading: that of the first marker line
	Slashes    Comment = "//" // preprocessed source
	Hash       Comment = "#"  // assembly and dependency files
	Semicolon  Comment = ";"  // LLVM assembly
)

const (
	startMarker   = " " + Magic + "__START__ "
	endMarker     = " " + Magic + "__END__ "
	byteOrderMark = "\ufeff"
	beforeText    = byteOrderMark + "\r\n" // what may precede the first marker
)

// HasTextMagic reports whether head, of 64 bytes or more, is the start of a text bundle.
func HasTextMagic(head []byte) bool {
	line, ok := parseMarker(bytes.TrimLeft(head, beforeText))
	return ok && line.starts
}

// markerLine is a START or END line.
type markerLine struct {
	comment Comment
	starts  bool
	id      string
	crlf    bool
	ended   bool // by a line break
}

func parseMarker(line []byte) (markerLine, bool) {
	for _, comment := range [...]Comment{Slashes, Hash, Semicolon} {
		rest, ok := bytes.CutPrefix(line, []byte(comment))
		if !ok {
			continue
		}
		id, starts := bytes.CutPrefix(rest, []byte(startMarker))
		id, ends := bytes.CutPrefix(id, []byte(endMarker))
		if !starts && !ends {
			break
		}
		return markerLine{
			comment: comment, starts: starts, id: strings.TrimRight(string(id), " \t\r\n"),
			crlf: bytes.HasSuffix(line, []byte("\r\n")), ended: bytes.HasSuffix(line, []byte("\n")),
		}, true
	}
	return markerLine{}, false
}

// isCutMarker reports whether text is the beginning of a START line, and no more.
func isCutMarker(text []byte) bool {
	const telling = len("__CL")
	comment, rest, _ := bytes.Cut(text, []byte(" "))
	return (Comment(comment) == Slashes || Comment(comment) == Hash || Comment(comment) == Semicolon) &&
		len(rest) >= telling && len(rest) < len(startMarker) && strings.HasPrefix(startMarker[1:], string(rest))
}

// eachMarker calls visit with each marker line and the offsets of its two ends.
func eachMarker(data Data, visit func(marker markerLine, start, end int64) error) error {
	lines := bufio.NewReaderSize(data.Reader(), 64<<10)
	var at int64
	for atLineStart := true; at < data.Size(); {
		line, err := lines.ReadSlice('\n')
		cut := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !cut && !errors.Is(err, io.EOF) {
			return err
		}
		start := at
		at += int64(len(line))
		if start == 0 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if marker, ok := parseMarker(line); ok && atLineStart {
			if len(marker.id) > MaxIDLength {
				return data.Damaged(start, "an ID passes the limit of %d bytes", MaxIDLength)
			}
			if err := visit(marker, start, at); err != nil {
				return err
			}
		}
		if atLineStart && at == data.Size() && isCutMarker(line) {
			return data.Damaged(start, "a marker line is cut short")
		}
		atLineStart = !cut
	}
	return nil
}

// ReadText returns the entries of a text bundle in file order, and none for text
// without markers. If the marker lines end in CRLF, the file was converted as a
// whole after it was written, and the payloads are converted back.
func ReadText(data Data, comment Comment) ([]Entry, error) {
	var entries []Entry
	var opening markerLine
	var payloadAt int64
	depth := 0 // a payload may itself be a bundle
	err := eachMarker(data, func(marker markerLine, start, end int64) error {
		if comment == AnyComment {
			comment = marker.comment
		}
		switch {
		case marker.comment != comment:
		case marker.starts:
			if depth++; depth == 1 {
				opening, payloadAt = marker, end
			}
		case depth == 0:
			return data.Damaged(start, "an END line has no START line")
		case !marker.ended && marker.id != opening.id:
			return data.Damaged(start, "the END line of entry %q is cut short", opening.id)
		case len(entries) == MaxEntries:
			return overLimit(data, "the number of entries", MaxEntries)
		default:
			if depth--; depth == 0 {
				payload, err := textPayload(data, payloadAt, start, opening.crlf)
				entries = append(entries, Entry{ID: opening.id, Data: payload})
				return err
			}
		}
		return nil
	})
	if err == nil && depth > 0 {
		err = data.Damaged(payloadAt, "entry %q has no END line", opening.id)
	}
	return entries, err
}

func textPayload(data Data, start, endLine int64, crlf bool) (Data, error) {
	if !crlf {
		return data.Slice("an entry", uint64(start), uint64(max(endLine-1-start, 0)))
	}
	text, err := data.Read("an entry", uint64(start), uint64(endLine-start))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return FromBytes(data.Name(), bytes.TrimSuffix(text, []byte("\n"))), err
}

// WriteText streams a text bundle of the entries. compression may be nil.
func WriteText(w io.Writer, entries []Entry, comment Comment, compression *Compression) error {
	var parts span.List
	line := func(marker, id string) Data { return FromBytes("", []byte("\n"+string(comment)+marker+id+"\n")) }
	for _, entry := range entries {
		parts = append(parts, line(startMarker, entry.ID), entry.Data, line(endMarker, entry.ID))
	}
	return write(w, parts, compression)
}
