package hostlink

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"fatlink/hostlink/ldline"
	"fatlink/internal/ar"
	"fatlink/internal/linkset"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
)

func (l *Link) writeTemp(name string, contents io.WriterTo) (string, error) {
	path, err := l.Dir.File(name)
	if err != nil {
		return "", err
	}
	return path, scratch.Copy(path, contents)
}

// copyPath keeps a file's base name, which linker scripts and --exclude-libs match.
func (inv *Invocation) copyPath(original string) (string, error) {
	dir, err := inv.link.Dir.Sub(filepath.Join("copies", strconv.Itoa(len(inv.original))))
	return filepath.Join(dir, filepath.Base(original)), err
}

// substitute has the linker read other contents for some objects. A member's whole
// archive is copied, so that the linker chooses its members as it would have.
func (inv *Invocation) substitute(ctx context.Context, copies map[*linkset.Object]span.List, why string) error {
	if len(copies) == 0 {
		return nil
	}
	affected := map[*linkset.Archive]bool{}
	lazy := map[string]span.List{} // the objects after --start-lib, by path
	for object, contents := range copies {
		switch {
		case object.Archive == nil:
		case object.Archive.File == nil:
			lazy[object.Name()] = contents
		default:
			affected[object.Archive] = true
		}
	}
	written := map[string]string{}
	for position, input := range inv.link.Resolved.Inputs {
		if copies[input.Object] == nil && !affected[input.Archive] || !inv.link.canRespell(input) {
			continue
		}
		original := input.Spelling()[0]
		if written[original] == "" {
			path, err := inv.copyPath(original)
			if err != nil {
				return err
			}
			if written[original], err = path, writeCopy(ctx, path, input, copies); err != nil {
				return err
			}
		}
		inv.replaceInput(position, written[original], why)
	}
	for i, item := range inv.link.Line.Items {
		if contents := lazy[item.Value]; contents != nil && item.Name == ldline.File {
			if err := inv.replaceFile(i, item.Value, contents, why); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceFile puts a copy of a file, after any option, in place of an item of the line.
func (inv *Invocation) replaceFile(item int, original string, contents io.WriterTo, why string, option ...string) error {
	path, err := inv.copyPath(original)
	if err != nil {
		return err
	}
	inv.replaceItem(item, why, append(option, path)...)
	inv.original[path] = original
	return scratch.Copy(path, contents)
}

// replaceable returns a test for the objects that substitute can replace.
func (l *Link) replaceable() func(*linkset.Object) bool {
	objects, archives := map[*linkset.Object]bool{}, map[*linkset.Archive]bool{}
	for _, input := range l.Resolved.Inputs {
		if input.Archive != nil && input.Archive.File == nil || l.canRespell(input) {
			objects[input.Object], archives[input.Archive] = true, input.Archive != nil
		}
	}
	return func(object *linkset.Object) bool { return objects[object] || archives[object.Archive] }
}

// canRespell is false for an input that another object names, or a script that does
// more than name files. The line has no word that stands for just such files.
func (l *Link) canRespell(input linkset.Input) bool {
	if input.Direct || input.Item < 0 {
		return input.Direct
	}
	item := l.Line.Items[input.Item]
	return (item.Name == ldline.File && !describesSections(item.Value) || item.Name == "library") && !slices.ContainsFunc(l.Resolved.Inputs, func(other linkset.Input) bool {
		return other.Item == input.Item && (other.Direct || other.Names != nil)
	})
}

func writeCopy(ctx context.Context, path string, input linkset.Input, copies map[*linkset.Object]span.List) error {
	if input.Object != nil {
		return scratch.Copy(path, copies[input.Object])
	}
	objects, err := input.Archive.Members(ctx)
	if err != nil {
		return err
	}
	index, err := input.Archive.Index(ctx)
	if err != nil {
		return err
	}
	symbols := map[int64][]string{}
	for _, entry := range index {
		symbols[entry.Offset] = append(symbols[entry.Offset], entry.Symbol)
	}
	members := make([]ar.NewMember, len(objects))
	for i, object := range objects {
		members[i] = ar.NewMember{Name: object.Member, Data: copies[object], Symbols: symbols[object.Offset], Object: true}
		if members[i].Data == nil {
			members[i].Data = span.List{object.Data}
		}
	}
	return scratch.Write(path, func(w io.Writer) error { return ar.Write(w, members) })
}
