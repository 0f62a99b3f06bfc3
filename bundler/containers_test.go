package bundler_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"fatlink/bundler"
)

func written(write func(io.Writer) error) []byte {
	var out bytes.Buffer
	return must(out.Bytes, write(&out))()
}

// contents reads all that a file holds, by every route.
func contents(file []byte) (all []string, err error) {
	data := bundler.FromBytes("file", file)
	containers, err := bundler.Containers(data, bundler.AnyComment)
	for _, c := range containers {
		for i := 0; i < len(c.IDs) && err == nil; i++ {
			var payloads []bundler.Payload
			payloads, err = c.Payloads(i)
			for _, payload := range payloads {
				var out strings.Builder
				_, writeErr := payload.WriteTo(&out)
				all, err = append(all, c.IDs[i]+"="+out.String()), errors.Join(err, writeErr)
			}
		}
	}
	binaries, offloadErr := bundler.OffloadBinaries(data)
	for _, container := range binaries {
		for _, entry := range container.Entries {
			all = append(all, entry.Value("id")+"="+text(entry.Data))
		}
	}
	return all, errors.Join(err, offloadErr)
}

// everyForm writes the entries in each container that needs no host object.
func everyForm(entries []bundler.Entry, align int64) map[string][]byte {
	forms := map[string][]byte{}
	add := func(name string, compression *bundler.Compression) {
		forms["binary"+name] = written(func(w io.Writer) error {
			return bundler.WriteBundle(w, entries, bundler.WriteOptions{Align: align, Compression: compression})
		})
		forms["text"+name] = written(func(w io.Writer) error { return bundler.WriteText(w, entries, bundler.Hash, compression) })
	}
	add("", nil)
	add(" zlib 1", &bundler.Compression{Version: 1, Method: bundler.Zlib})
	for llvm := 18; llvm <= 22; llvm += 2 {
		add(fmt.Sprint(" for LLVM ", llvm), bundler.NewCompression(llvm))
	}
	var images []bundler.OffloadEntry
	for _, entry := range entries {
		images = append(images, bundler.OffloadEntry{Properties: []bundler.Property{{Key: "id", Value: entry.ID}}, Data: entry.Data})
	}
	for version := 1; version <= 2; version++ {
		forms[fmt.Sprint("offload ", version)] = written(func(w io.Writer) error { return bundler.WriteOffloadBinary(w, images, version) })
	}
	return forms
}

func entry(id, payload string) bundler.Entry {
	return bundler.Entry{ID: id, Data: bundler.FromBytes("", []byte(payload))}
}

func TestRoundTrips(t *testing.T) {
	for seed := range 8 {
		var entries []bundler.Entry
		var want []string
		for i, payload := range rapid.SliceOfN(rapid.String(), 1, 5).Example(seed) {
			id, payload := fmt.Sprint("hip-", amd, "--gfx", i, strings.Repeat("0", 50*seed)), strings.Repeat(payload, 1<<(2*seed))
			entries, want = append(entries, entry(id, payload)), append(want, id+"="+payload)
		}
		for name, file := range everyForm(entries, 1<<seed) {
			if got, err := contents(file); err != nil || !cmp.Equal(got, want) {
				t.Errorf("seed %d, %s: %d entries of %d, error %v", seed, name, len(got), len(want), err)
			}
		}
	}
}

func TestRowsLocateEntriesInThePlainBundle(t *testing.T) {
	// The table is longer than the small window with which a listing starts.
	var entries []bundler.Entry
	for i := range 600 {
		entries = append(entries, entry(fmt.Sprint(strings.Repeat(fmt.Sprint(i%400, "-"), 900), i), fmt.Sprint(i)))
	}
	file := written(func(w io.Writer) error {
		return bundler.WriteBundle(w, entries, bundler.WriteOptions{Compression: bundler.NewCompression(0)})
	})
	bundle := must(bundler.ReadBundle(bundler.FromBytes("file", file)))
	plain, rows := text(must(bundle.Decompress())), must(bundle.Rows())
	for i, want := range entries {
		if row := rows[i]; row.ID != want.ID || plain[row.Offset:][:row.Size] != text(want.Data) {
			t.Fatalf("row %d is wrong", i)
		}
	}
}

func TestATruncatedFileIsAnErrorWithItsOffset(t *testing.T) {
	forms := everyForm([]bundler.Entry{entry("hip-"+amd+"--gfx90a", "some device code")}, 8)
	forms["fat object"] = must(sample("sized-a.o").Bytes())
	for name, file := range forms {
		first, last := 4, len(file)-1
		if name == "text" { // until its first marker it is any text, and the END line's ID does not count
			first, last = bytes.Index(file, []byte("hip")), bytes.LastIndex(file, []byte(" hip"))
		}
		for size := first; size <= last; size++ {
			if _, err := contents(file[:size]); err == nil || !strings.Contains(err.Error(), "damaged at offset") {
				t.Errorf("%s cut to %d of %d bytes: %v", name, size, len(file), err)
			}
		}
	}
}

func TestDeclaredSizesAreChecked(t *testing.T) {
	forms := everyForm([]bundler.Entry{entry("hip-"+amd+"--gfx90a", "some device code")}, 1)
	for name, offsets := range map[string][]int{
		"binary": {24, 32, 40, 48}, "binary for LLVM 22": {8, 16, 24}, "offload 1": {8, 16, 40, 48, 56, 64, 72, 80}, "offload 2": {24, 88},
	} {
		for _, offset := range offsets {
			for _, value := range []uint64{5000, 1 << 20, 1 << 32, 1 << 40, 1<<64 - 1} {
				file := bytes.Clone(forms[name])
				binary.LittleEndian.PutUint64(file[offset:], value)
				if _, err := contents(file); err == nil {
					t.Errorf("%s with %d at offset %d was accepted", name, value, offset)
				}
			}
		}
	}
}

func TestBombsAreRefusedByTheirHeaders(t *testing.T) {
	zeros := bundler.Entry{ID: "hip-" + amd + "--gfx90a", Data: bundler.FromBytes("", make([]byte, 4<<20))}
	bomb := written(func(w io.Writer) error {
		return bundler.WriteBundle(w, []bundler.Entry{zeros}, bundler.WriteOptions{Compression: bundler.NewCompression(0)})
	})
	if _, err := bundler.Images(bundler.FromBytes("bomb", bytes.Repeat(bomb, 100))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("many small bundles: got %v", err)
	}
	binary.LittleEndian.PutUint64(bomb[16:], 1<<30)
	if _, err := contents(bomb); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("one large bundle: got %v", err)
	}
}

func TestTextBundlesAsEditorsSaveThem(t *testing.T) {
	inner := everyForm([]bundler.Entry{entry("inner", "nested\n")}, 1)["text"]
	long := strings.Repeat("x", 64<<10) + "# " + bundler.Magic + "__END__ in the middle of a line"
	clean := string(everyForm([]bundler.Entry{entry("a", "one\ntwo\n"), entry("b", ""), entry("c", string(inner)), entry("d", long)}, 1)["text"])
	want := []string{"a=one\ntwo\n", "b=", "c=" + string(inner), "d=" + long}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, file := range map[string]string{
		"clean": clean, "CRLF": crlf, "BOM": "\ufeff" + clean, "trimmed": "\ufeff" + strings.TrimSpace(crlf),
	} {
		if got, err := contents([]byte(file)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %.40q, error %v", name, got, err)
		}
	}
}

// sparse writes zeros as holes.
type sparse struct{ *os.File }

func (s sparse) ReadFrom(r io.Reader) (int64, error) {
	size := r.(*io.LimitedReader).N
	_, err := s.Seek(size, io.SeekCurrent)
	return size, err
}

func TestOffsetsPast4GiB(t *testing.T) {
	dir := t.TempDir()
	huge, out := must(os.Create(filepath.Join(dir, "huge"))), must(os.Create(filepath.Join(dir, "bundle")))
	defer huge.Close()
	defer out.Close()
	must(0, huge.Truncate(5<<30))
	entries := []bundler.Entry{{ID: "huge", Data: must(bundler.Open(huge.Name()))}, entry("last", "after it")}
	must(0, bundler.WriteBundle(sparse{out}, entries, bundler.WriteOptions{}))
	got := must(must(bundler.ReadBundle(must(bundler.Open(out.Name())))).Entries())
	if got[0].Data.Size() != 5<<30 || text(got[1].Data) != "after it" {
		t.Errorf("got %d bytes and %q", got[0].Data.Size(), text(got[1].Data))
	}
}

func TestBothNumbersMeanHIP(t *testing.T) {
	want := bundler.Image{Kind: bundler.HIP, Target: bundler.NewTarget(amd, "gfx90a"), Format: bundler.Object, Features: "+xnack", Data: entry("", "odd").Data}
	for llvm, number := range map[int]byte{19: 3, 22: 4} {
		header, padding := bundler.OffloadBinaryHeader(want, llvm)
		file := append(append(header, "odd"...), make([]byte, padding)...)
		images := must(bundler.Images(bundler.FromBytes("", append(file, file...))))
		if file[34] != number || len(images) != 2 || !cmp.Equal(images[1], want, cmp.Transformer("text", text)) {
			t.Errorf("LLVM %d: kind %d, images %v", llvm, file[34], images)
		}
	}
}

// The sample was written by OffloadBinary::write of LLVM 23.1.
func TestOffloadBinaryVersion2(t *testing.T) {
	file := must(os.ReadFile("testdata/offload-version-2.bin"))
	var got []string
	for _, image := range must(bundler.Images(bundler.FromBytes("", file))) {
		got = append(got, fmt.Sprint(image.Kind, " ", image.Target, " ", image.Features, " ", text(image.Data)))
	}
	if diff := cmp.Diff([]string{"hip " + amd + "-gfx90a:xnack+ +xnack first", "cuda nvptx64-nvidia-cuda-sm_80  second image"}, got); diff != "" {
		t.Error(diff)
	}
	entries := must(bundler.ReadOffloadBinary(bundler.FromBytes("", file))).Entries
	if again := written(func(w io.Writer) error { return bundler.WriteOffloadBinary(w, entries, 2) }); !bytes.Equal(again, file) {
		t.Errorf("written again as %q", again)
	}
}

func FuzzContainers(f *testing.F) {
	for _, file := range everyForm([]bundler.Entry{entry("host-x86_64-unknown-linux", ""), entry("hip-"+amd+"--gfx90a", "code")}, 4) {
		f.Add(file)
	}
	for _, name := range []string{"sized-a.o", "sized-mixed.o", "intel-abc.o"} {
		f.Add(must(sample(name).Bytes()))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := contents(file)
		_, imagesErr := bundler.Images(bundler.FromBytes("file", file))
		for _, err := range []error{err, imagesErr} {
			if err != nil && !strings.HasPrefix(err.Error(), "file") {
				t.Errorf("the error does not name the file: %v", err)
			}
		}
	})
}

func FuzzParseID(f *testing.F) {
	for _, id := range []string{"hip-" + amd + "-gfx90a:xnack-:sramecc+", "host-x86_64-unknown-linux--", "-", "a-:"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		if id := bundler.ParseID(stored); id.Match([]string{"", stored}, bundler.MatchOptions{}) != 1 {
			t.Errorf("%q does not serve a request for itself", stored)
		}
	})
}

func TestLongWorkCanBeInterrupted(t *testing.T) {
	entries := []bundler.Entry{entry("first", "x"), entry("long", strings.Repeat("code", 1<<18))}
	options, stop := bundler.WriteOptions{Compression: bundler.NewCompression(0)}, errors.New("stop")
	file := written(func(w io.Writer) error { return bundler.WriteBundle(w, entries, options) })

	options.Compression.Interrupted = func() error { return stop }
	if err := bundler.WriteBundle(io.Discard, entries, options); !errors.Is(err, stop) {
		t.Errorf("compressing: got %v", err)
	}

	// The rest of the bundle is expanded for its hash alone.
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	first := must(must(bundler.Containers(bundler.FromBytes("", file), bundler.AnyComment))[0].Payloads(0))
	err := bundler.ExtractContext(ctx, first, func(int) (io.WriteCloser, error) {
		cancel(stop)
		return os.Create(filepath.Join(t.TempDir(), "first"))
	})
	if !errors.Is(err, stop) {
		t.Errorf("expanding: got %v", err)
	}
}

func TestCompressedBytesDependOnTheContentsAlone(t *testing.T) {
	var code strings.Builder
	for i := 0; code.Len() < 5<<20; i++ {
		fmt.Fprintf(&code, "v_add %d, %d\n", i*i%1009, i%77)
	}
	path := filepath.Join(t.TempDir(), "code")
	onDisk := must(bundler.Open(must(path, os.WriteFile(path, []byte(code.String()), 0o666))))
	defer onDisk.Close()
	compress := func(cores int, e bundler.Entry) []byte {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return written(func(w io.Writer) error {
			return bundler.WriteBundle(w, []bundler.Entry{e}, bundler.WriteOptions{Compression: bundler.NewCompression(0)})
		})
	}
	file := compress(1, entry("id", code.String()))
	if !bytes.Equal(file, compress(4, bundler.Entry{ID: "id", Data: onDisk})) {
		t.Error("the bytes differ")
	}
	if got, err := contents(file); err != nil || got[0] != "id="+code.String() {
		t.Errorf("the contents differ, error %v", err)
	}
}
