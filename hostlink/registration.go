package hostlink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"slices"
	"sync"

	"fatlink/bundler"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/register"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/outfile"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
	"fatlink/plans"
)

// Images are the files that one offload kind registers: for OpenMP an image for
// each target, and for CUDA and HIP one fat binary.
type Images struct {
	Kind  bundler.Kind
	Files []ImageFile
	// Libraries are the shared libraries that the images need.
	Libraries []*linkset.Shared
	// Scratch are folders of no more use once every kind's images are registered.
	Scratch []string
}

// ImageFile is an image that will be at Path once the actions in After have run.
type ImageFile struct {
	Target bundler.Target
	Format bundler.Format
	Path   string
	After  []*plans.Action
}

// registration is the objects that carry the images into the host link.
type registration struct {
	actions []*plans.Action
	all     []Images
	// suffix sets a partial link's entries apart from any other's. It is nil in a final link.
	suffix func() (string, error)
}

func (l *Link) planRegistration(inv *Invocation, set *linkset.Set, all []Images) (*registration, error) {
	abi, witness, err := linkset.CommonABI(linkset.Objects(set.Taken))
	if err != nil {
		return nil, err
	}
	r := &registration{all: all}
	if l.Line.OutputKind() == ldline.Relocatable {
		r.suffix = sync.OnceValues(r.digest)
	}
	var after []*plans.Action
	for _, images := range all {
		for _, file := range images.Files {
			after = append(after, file.After...)
		}
	}
	for _, images := range all {
		object := register.Object{Header: l.Resolved.Machine, Kind: images.Kind, Layout: l.layoutOf(abi), EmptyTable: abi == linkset.NoEntries}
		if images.Kind == bundler.HIP {
			describeHIP(&object, set)
		}
		if err := l.checkRuntime(set, images.Kind, abi, witness); err != nil {
			return nil, err
		}
		path, err := l.tempFile("%s-registration.o", images.Kind)
		if err != nil {
			return nil, err
		}
		inv.addInput(path, string(images.Kind)+"-registration")
		r.actions = append(r.actions, &plans.Action{
			Name: "register " + string(images.Kind), After: after,
			Run: func(context.Context, *plans.Job) error { return r.write(path, object) },
		})
	}
	l.dropForeignRegistration(inv)
	l.keepHostRuntime(inv)
	return r, l.keepEntries(inv)
}

func (l *Link) layoutOf(abi linkset.ABI) register.Layout {
	if _, major := l.findOpenMPRuntime(); abi == linkset.ShortEntries || abi == linkset.NoEntries && major != 0 && major < 20 {
		return register.Layout32
	}
	return register.Layout56
}

// describeHIP covers both of HIP's drivers. The default one's objects register
// themselves, through symbols that they leave for the link to define.
func describeHIP(object *register.Object, set *linkset.Set) {
	for _, t := range set.Fat() {
		symbols, _ := t.Symbols() // read without fault when it was taken
		for _, s := range symbols {
			if s.State == symtab.Undefined && register.IsFatbinSymbol(s.Name) && set.Owner(s.Name).Object == nil {
				object.Defines = append(object.Defines, s.Name)
			}
		}
		entries, _ := t.Entries()
		if slices.ContainsFunc(entries, func(e linkset.Entry) bool { return e.Kind == bundler.HIP || e.Kind == "" }) {
			object.HostObjects = append(object.HostObjects, t.Data)
		}
	}
	slices.Sort(object.Defines)
	if object.Defines = slices.Compact(object.Defines); len(object.Defines) > 0 && len(object.HostObjects) == 0 {
		object.Layout = register.NoEntries
	}
}

// keepEntries stops the linker from collecting the entries, which only the bounds
// of their section refer to. lld does so by default, and GNU ld if asked.
func (l *Link) keepEntries(inv *Invocation) error {
	if l.Linker.Flavor == linker.GNU && slices.Contains(l.Line.Values("unique"), "") && l.Line.OutputKind() != ldline.Relocatable {
		return diag.Errorf("--unique", "would make GNU ld split the table of kernels, and the runtime would find none").
			WithFix("name the sections to keep apart, as in --unique=.text.*")
	}
	if !l.Line.Enabled("gc-sections") {
		return nil
	}
	if l.Linker.Flavor != linker.LLD {
		if l.Line.HasKeyword("start-stop-gc", "nostart-stop-gc") {
			inv.appendArgs("the linker would collect the entries", "-z", "nostart-stop-gc")
		}
		return nil
	}
	path, err := l.tempFile("keep-entries.ld")
	if err != nil {
		return err
	}
	inv.addInput(path, "script-that-keeps-the-entries")
	return scratch.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, register.KeepEntriesScript())
		return err
	})
}

func (r *registration) write(path string, object register.Object) (err error) {
	for _, images := range r.all {
		for _, file := range images.Files {
			data, err := span.Open(file.Path)
			if err != nil {
				return err
			}
			data.Close()
			if images.Kind == object.Kind {
				object.Images = append(object.Images, bundler.Image{Kind: images.Kind, Target: file.Target, Format: file.Format, Data: data})
			} else {
				object.OtherImageBytes += data.Size()
			}
		}
	}
	if r.suffix != nil {
		if object.Suffix, err = r.suffix(); err != nil {
			return err
		}
	}
	return scratch.Write(path, func(w io.Writer) error { return register.Write(w, object) })
}

// removeScratch frees the device links' files, which can be gigabytes.
func (r *registration) removeScratch() {
	for _, images := range r.all {
		for _, dir := range images.Scratch {
			_ = os.RemoveAll(dir) // it goes with the link's folder at the latest
		}
	}
}

func (r *registration) digest() (string, error) {
	digest := sha256.New()
	for _, images := range r.all {
		for _, file := range images.Files {
			data, err := span.Open(file.Path)
			if err != nil {
				return "", err
			}
			data.Close()
			if _, err := data.WriteTo(digest); err != nil {
				return "", err
			}
		}
	}
	return hex.EncodeToString(digest.Sum(nil)[:8]), nil
}

// finish makes the device code of a partial link final.
func (r *registration) finish(ctx context.Context, output string) error {
	if r == nil || r.suffix == nil {
		return nil
	}
	suffix, err := r.suffix()
	if err != nil {
		return err
	}
	return withLinked(output, func(linked *elfobj.File) error {
		return outfile.Write(ctx, output, outfile.Options{}, func(w io.Writer) error {
			return register.FinishPartialLink(w, linked, suffix)
		})
	})
}
