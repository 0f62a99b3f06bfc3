package prune_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/bundler/prune"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func written(write func(io.Writer) error) []byte {
	var out bytes.Buffer
	must(0, write(&out))
	return out.Bytes()
}

// contentsOf gives the target and bytes of each image.
func contentsOf(file []byte) (images []string) {
	for _, c := range must(inventory.Read(span.FromBytes("file", file))) {
		must(0, c.Open(func(i int, data bundler.Data) error {
			images = append(images, fmt.Sprintf("%s %x", c.Images[i].Target.Arch, must(data.Bytes())))
			return nil
		}))
	}
	return images
}

func objectWith(name string, contents []byte) []byte {
	b := elfobj.NewBuilder(elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_X86_64})
	b.AddSection(elfobj.NewSection{Name: name, Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Contents: span.Of(contents)})
	return written(func(w io.Writer) error {
		_, err := b.WriteTo(w)
		return err
	})
}

// everyContainer packs the entries in each way that fatlink can write.
func everyContainer(entries []bundler.Entry) [][]byte {
	var offload []bundler.OffloadEntry
	for _, entry := range entries {
		target := bundler.ParseID(entry.ID).Target
		offload = append(offload, bundler.OffloadEntry{
			Data: entry.Data, Properties: []bundler.Property{{Key: "triple", Value: target.Triple}, {Key: "arch", Value: target.Arch}},
		})
	}
	bundle := func(options bundler.WriteOptions) []byte {
		return written(func(w io.Writer) error { return bundler.WriteBundle(w, entries, options) })
	}
	host := bundler.Entry{ID: "host-x86_64-unknown-linux-gnu-", Data: span.FromBytes("", objectWith(".data", nil))}
	fatObject := written(func(w io.Writer) error { return bundler.WriteFatObject(w, append([]bundler.Entry{host}, entries...)) })
	return [][]byte{
		bundle(bundler.WriteOptions{}),
		bundle(bundler.WriteOptions{Compression: bundler.NewCompression(18)}),
		bundle(bundler.WriteOptions{Compression: &bundler.Compression{Version: 3, Method: bundler.Zlib}}),
		objectWith(bundler.FatBinarySection, bundle(bundler.WriteOptions{Align: 64})),
		written(func(w io.Writer) error { return bundler.WriteText(w, entries, bundler.Semicolon, nil) }),
		written(func(w io.Writer) error { return bundler.WriteOffloadBinary(w, offload, 1) }),
		written(func(w io.Writer) error { return bundler.WriteOffloadBinary(w, offload, 2) }),
		fatObject,
		written(func(w io.Writer) error {
			return bundler.WriteArchive(w, []bundler.NewMember{{Name: "a.o", Payload: bundler.PayloadOf(span.FromBytes("", fatObject))}})
		}),
	}
}

func entryFor(arch, code string) bundler.Entry {
	return bundler.Entry{ID: "hip-amdgcn-amd-amdhsa--" + arch, Data: span.FromBytes("", []byte(code))}
}

func TestKeepsExactlyWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		options := prune.Options{AllowEmpty: true, Keep: []prune.Device{device(t, "sm_90")}}
		var entries []bundler.Entry
		var want []string
		for _, arch := range []string{"gfx906", "gfx90a", "gfx1100"} {
			code := rapid.StringMatching("[a-z]{1,40}").Draw(r, arch)
			entries = append(entries, entryFor(arch, code))
			if rapid.Bool().Draw(r, "keep") {
				options.Keep, want = append(options.Keep, device(t, arch)), append(want, fmt.Sprintf("%s %x", arch, code))
			}
		}
		all := everyContainer(entries)
		file := all[rapid.IntRange(0, len(all)-1).Draw(r, "container")]
		result := must(prune.File(t.Context(), span.FromBytes("file", file), options))
		if diff := cmp.Diff(want, contentsOf(written(result.Write))); diff != "" || result.Kept != len(want) {
			r.Fatalf("kept %d: %s", result.Kept, diff)
		}
		options.AllowEmpty = false
		if _, err := prune.File(t.Context(), span.FromBytes("file", file), options); (err != nil) != (len(want) == 0) {
			r.Fatalf("with %d images left: %v", len(want), err)
		}
	})
}

func TestKeepsEarlierPTXInEveryContainer(t *testing.T) {
	entry := func(arch, code string) bundler.Entry {
		return bundler.Entry{ID: "cuda-nvptx64-nvidia-cuda--" + arch, Data: span.FromBytes("", []byte(code))}
	}
	want := []string{fmt.Sprintf("sm_70 %x", ".version 8.0")}
	for i, file := range everyContainer([]bundler.Entry{entry("sm_70", ".version 8.0"), entry("sm_100", ".version 8.6")}) {
		result, err := prune.File(t.Context(), span.FromBytes("file", file), prune.Options{Keep: []prune.Device{device(t, "sm_90")}})
		if err != nil {
			t.Fatalf("container %d: %v", i, err)
		}
		if diff := cmp.Diff(want, contentsOf(written(result.Write))); diff != "" {
			t.Errorf("container %d: %s", i, diff)
		}
	}
}

func TestBundleThatWouldGrowStaysWhole(t *testing.T) {
	code := strings.Repeat("x", 1000)
	entries := []bundler.Entry{entryFor("gfx900", code), entryFor("gfx906", "?"), entryFor("gfx90a", "?")}
	bundle := written(func(w io.Writer) error { return bundler.WriteBundle(w, entries, bundler.WriteOptions{}) })
	// The first two rows share a payload, which pruning would store twice.
	const firstRow, placeSize, rowSize = 32, 16, 24
	copy(bundle[firstRow+rowSize+len(entries[0].ID):], bundle[firstRow:][:placeSize])
	file := objectWith(bundler.FatBinarySection, bundle)
	var done, total int64
	result := must(prune.File(t.Context(), span.FromBytes("file", file), prune.Options{
		Keep: []prune.Device{device(t, "gfx900"), device(t, "gfx906")}, Progress: func(d, t int64) { done, total = d, t },
	}))
	if diff := cmp.Diff(contentsOf(file), contentsOf(written(result.Write))); diff != "" || result.Kept != 3 || result.Crowded != 1 {
		t.Errorf("%+v: %s", result, diff)
	}
	if done != int64(len(bundle)) || total != done {
		t.Errorf("progress ended at %d of %d", done, total)
	}
}

// FuzzPrune drives package inventory too, which reads all that is pruned.
func FuzzPrune(f *testing.F) {
	for _, file := range everyContainer([]bundler.Entry{entryFor("gfx906", "one"), entryFor("gfx90a", "two")}) {
		f.Add(file)
	}
	options := prune.Options{Keep: []prune.Device{device(f, "gfx90a")}, AllowEmpty: true}
	f.Fuzz(func(t *testing.T, file []byte) {
		if bytes.HasPrefix(file, []byte("!<thin>")) {
			t.Skip("a thin archive names other files")
		}
		containers, _ := inventory.Read(span.FromBytes("fuzz", file))
		for _, c := range containers {
			_ = c.Open(func(i int, data bundler.Data) error {
				_, err := inventory.Kernels(data, c.Images[i].Target)
				return err
			})
		}
		if result, err := prune.File(t.Context(), span.FromBytes("fuzz", file), options); err == nil {
			_ = result.Write(io.Discard)
		}
	})
}
