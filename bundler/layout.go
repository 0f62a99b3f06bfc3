package bundler

import "io"

// layout is a file to be written, as a list of parts that are still unread.
type layout []part

// part is data and the padding before it.
type part struct {
	zeros int64
	data  Data
}

func literal(text string) part { return part{data: FromBytes("", []byte(text))} }

func (l layout) size() (total int64) {
	for _, p := range l {
		total += p.zeros + p.data.Size()
	}
	return total
}

func (l layout) write(w io.Writer) error {
	for _, p := range l {
		if err := writeZeros(w, p.zeros); err != nil {
			return err
		}
		if p.data.Size() == 0 {
			continue
		}
		if _, err := p.data.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}
