package inspect

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"fatlink/bundler/prune"
	"fatlink/driver/cli"
	"fatlink/internal/bytesize"
)

// printer writes a report for people. Its writer keeps the first error for Flush.
type printer struct {
	*bufio.Writer
	env *cli.Env
}

func (p printer) paint(style cli.Style, text string) string {
	return p.env.Paint(p.env.Stdout, style, text)
}

// printable keeps text from a file from acting on the terminal or breaking a line.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// targetName is a target as --keep takes it.
func targetName(triple, arch string) string {
	return printable(prune.Device{Triple: triple, Arch: arch}.String())
}

// table prints rows under the first, with each column aligned as its letter in
// align says, and calls after for each row but the first.
func (p printer) table(align string, rows [][]string, after func(row int)) {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, width := range widths {
			widths[i] = max(width, utf8.RuneCountInString(row[i]))
		}
	}
	for i, row := range rows {
		var line strings.Builder
		for j, width := range widths {
			if align[j] == 'l' {
				width = -width
			}
			fmt.Fprintf(&line, "  %*s", width, row[j])
		}
		if text := strings.TrimRight(line.String(), " "); i == 0 {
			fmt.Fprintln(p, p.paint(cli.Faint, text))
		} else {
			fmt.Fprint(p, text)
			after(i - 1)
			fmt.Fprintln(p)
		}
	}
}

func (p printer) summary(r report) {
	var images, containers int
	var fileSize, size, stored, largest int64
	for _, file := range r.Files {
		images, containers, fileSize = images+len(file.Images), containers+file.Containers, fileSize+file.Size
	}
	rows := [][]string{{"TARGET", "KIND", "IMAGES", "SIZE", "SHARE"}}
	for _, t := range r.Targets {
		size, stored, largest = size+t.Size, stored+t.StoredSize, max(largest, t.Size)
		kinds := make([]string, len(t.Kinds))
		for i, kind := range t.Kinds {
			kinds[i] = printable(cmp.Or(string(kind), "none"))
		}
		rows = append(rows, []string{
			targetName(t.Triple, t.Arch), strings.Join(kinds, ","), strconv.Itoa(t.Count), bytesize.Format(t.Size), fmt.Sprintf("%.1f%%", 100*t.Share),
		})
	}
	subject := plural(len(r.Files), "file")
	if len(r.Files) == 1 {
		subject = printable(r.Files[0].Path)
	}
	if fmt.Fprint(p, p.paint(cli.Bold, subject+":")); images == 0 {
		fmt.Fprintln(p, " no device images")
		return
	}
	fmt.Fprintf(p, " %s in %s, %s of %s", plural(images, "image"), plural(containers, "container"), bytesize.Format(stored), bytesize.Format(fileSize))
	if stored != size {
		fmt.Fprintf(p, ", or %s once decompressed", bytesize.Format(size))
	}
	fmt.Fprintln(p)
	p.table("llrrr", rows, func(i int) {
		const fullWidth = 24
		width := math.Ceil(fullWidth * float64(r.Targets[i].Size) / float64(max(largest, 1)))
		fmt.Fprint(p, "  ", p.paint(cli.Cyan, strings.Repeat("█", min(max(int(width), 0), fullWidth))))
	})
}

func (p printer) images(file fileReport) {
	if len(file.Images) == 0 {
		return
	}
	rows := [][]string{{"TARGET", "KIND", "FORMAT", "SIZE", "CONTAINER", "IN"}}
	for _, image := range file.Images {
		container := fmt.Sprintf("%s %d", image.ContainerType, image.Container)
		if image.Compression != "" {
			container += " (" + image.Compression + ")"
		}
		rows = append(rows, []string{
			targetName(image.Triple, image.Arch), printable(cmp.Or(string(image.Kind), "none")), image.Format, bytesize.Format(image.Size),
			container, printable(strings.TrimSpace(image.Member + " " + image.Section)),
		})
	}
	fmt.Fprintln(p, p.paint(cli.Bold, "Images of "+printable(file.Path)+":"))
	p.table("lllrll", rows, func(i int) {
		for _, kernel := range file.Images[i].Kernels {
			fmt.Fprint(p, "\n      ", printable(kernel))
		}
	})
	fmt.Fprintln(p)
}

func (p printer) attributes(file fileReport) {
	if len(file.Attributes) == 0 {
		fmt.Fprintf(p, "%s has no AArch64 code, and so no attributes.\n\n", printable(file.Path))
	}
	for _, r := range file.Attributes {
		name := file.Path
		if r.Member != "" {
			name += "(" + r.Member + ")"
		}
		fmt.Fprintln(p, p.paint(cli.Bold, "Attributes of "+printable(name)+":"))
		fmt.Fprintln(p, "  features in the property note:", cmp.Or(strings.Join(r.Features, ", "), "none"))
		for _, sub := range r.Subsections {
			fmt.Fprintf(p, "  %s (%s)\n", printable(sub.Name), sub.header)
			for _, tag := range sub.Tags {
				fmt.Fprintf(p, "    %s = %s\n", tag.Name, tag.shown)
			}
		}
		fmt.Fprintln(p)
	}
}
