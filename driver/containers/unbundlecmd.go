package containers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/internal/diag"
)

// UnbundleCmd is fatlink unbundle.
type UnbundleCmd struct {
	Files  []string `arg:"" name:"file" help:"Containers, objects, archives, executables or shared libraries."`
	Output string   `short:"o" default:"." placeholder:"DIR" help:"The folder to write to. It is made if need be."`
	Target []string `short:"t" placeholder:"TARGET" help:"Extract only these: processors, target IDs, triples or kinds."`
}

// Help is the command's details.
func (UnbundleCmd) Help() string {
	return `Each entry goes to STEM[.MEMBER][.N].KIND-TRIPLE[-PROCESSOR].EXTENSION, and the names are printed. N counts from 0 where a name would repeat. A processor selects all of its variants; a target ID with features selects the code that serves it.

Examples:
  fatlink unbundle fat.o
  fatlink unbundle --target gfx90a,sm_80 -o kernels librocrand.so libfft.a`
}

// Run extracts the entries.
func (c *UnbundleCmd) Run(ctx context.Context, env *cli.Env) error {
	var written []string
	err := inSession(ctx, env, func(s *session) error {
		var items []item
		for _, file := range c.Files {
			found, err := itemsOf(s, file)
			if err != nil {
				return err
			}
			items = append(items, found...)
		}
		nameItems(items)
		items, err := c.choose(items)
		if err == nil {
			written, err = c.extract(s, items)
		}
		return err
	})
	if err == nil {
		_, err = fmt.Fprintln(env.Stdout, strings.Join(written, "\n"))
	}
	return err
}

func nameItems(items []item) {
	type key struct {
		name   string
		format bundler.Format
	}
	keyOf := func(it item, number string) key {
		label := strings.ReplaceAll(safeName(string(it.id.Kind)+"-"+it.id.Target.String()), ":", "_")
		return key{it.stem + number + "." + label, it.format}
	}
	uses, next := map[key]int{}, map[key]int{}
	for _, it := range items {
		uses[keyOf(it, "")]++
	}
	for i, it := range items {
		plain := keyOf(it, "")
		chosen := plain
		// A stem may itself end in a number, so a numbered name may be taken.
		for ; uses[plain] > 1 && uses[chosen] > 0; next[plain]++ {
			chosen = keyOf(it, "."+strconv.Itoa(next[plain]))
		}
		items[i].name = chosen.name
	}
}

func (c *UnbundleCmd) choose(items []item) ([]item, error) {
	for _, target := range c.Target {
		if slices.ContainsFunc(items, func(it item) bool { return selects(target, it.id) }) {
			continue
		}
		var held []string
		for _, it := range items {
			held = append(held, cmp.Or(it.id.Target.Arch, it.id.Target.Triple))
		}
		slices.Sort(held)
		return nil, diag.Errorf(strings.Join(c.Files, ", "), "no entry is for %q", target).
			WithFix("choose among %s", strings.Join(slices.Compact(held), ", "))
	}
	return slices.DeleteFunc(items, func(it item) bool {
		return len(c.Target) > 0 && !slices.ContainsFunc(c.Target, func(target string) bool { return selects(target, it.id) })
	}), nil
}

func selects(target string, id bundler.ID) bool {
	return target == string(id.Kind) || id.Serves(bundler.ParseID(target), bundler.MatchOptions{}) ||
		id.Kind != bundler.Host && bundler.SameTriple(target, id.Target.Triple) ||
		id.Target.Arch != "" && (target == id.Target.Processor() || id.Target.Serves(bundler.NewTarget(id.Target.Triple, target)))
}

func (c *UnbundleCmd) extract(s *session, items []item) ([]string, error) {
	if _, err := os.Stat(c.Output); err != nil {
		if err := os.MkdirAll(c.Output, 0o777); err != nil {
			return nil, diag.File(c.Output, "create the folder", err)
		}
		s.handed = append(s.handed, c.Output)
	}
	paths := make([]string, len(items))
	for start, end := 0, 0; start < len(items); start = end {
		for end < len(items) && items[end].container == items[start].container {
			end++
		}
		if err := c.extractContainer(s, items[start:end], paths[start:end]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// extractContainer writes the items of one container in one pass, and fills in their paths.
func (c *UnbundleCmd) extractContainer(s *session, items []item, paths []string) (err error) {
	payloads := make([]bundler.Payload, len(items))
	for i, it := range items {
		if payloads[i], err = it.payload(); err != nil {
			return err
		}
	}
	return bundler.ExtractContext(s.ctx, payloads, func(i int) (io.WriteCloser, error) {
		return &namedByContents{create: func(head []byte) (io.WriteCloser, error) {
			format, _ := bundler.FormatOf(bundler.FromBytes("", head), items[i].id.Target) // memory cannot fail
			format = cmp.Or(items[i].format, format)
			paths[i] = filepath.Join(c.Output, items[i].name+items[i].extensionFor(format))
			return s.create(paths[i])
		}}, nil
	})
}

func (it item) extensionFor(format bundler.Format) string {
	if format == bundler.PTX { // which is any text for NVIDIA
		return cmp.Or(it.extension, ".ptx")
	}
	return cmp.Or(format.Extension(), it.extension, ".bin")
}

// namedByContents creates its file only when it has seen the magic number,
// which in a compressed bundle cannot be had any sooner.
type namedByContents struct {
	create func(head []byte) (io.WriteCloser, error)
	head   []byte
	file   io.WriteCloser
}

const magicSize = 4

func (n *namedByContents) Write(p []byte) (int, error) {
	if n.file != nil {
		return n.file.Write(p)
	}
	if n.head = append(n.head, p...); len(n.head) < magicSize {
		return len(p), nil
	}
	return len(p), n.start()
}

// ReadFrom leaves all but the first page to the kernel's copy.
func (n *namedByContents) ReadFrom(r io.Reader) (int64, error) {
	first, err := io.Copy(struct{ io.Writer }{n}, io.LimitReader(r, 4096))
	if err != nil || n.file == nil {
		return first, err
	}
	rest, err := io.Copy(n.file, r)
	return first + rest, err
}

func (n *namedByContents) start() (err error) {
	if n.file, err = n.create(n.head); err == nil {
		_, err = n.file.Write(n.head)
	}
	n.head = nil
	return err
}

func (n *namedByContents) Close() error {
	if n.file == nil {
		if err := n.start(); err != nil {
			return err
		}
	}
	return n.file.Close()
}
