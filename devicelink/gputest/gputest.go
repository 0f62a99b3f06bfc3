// Package gputest lets tests see the GPU code in a linked file, with no GPU.
//
// Two links may lay out the same code differently, so an Image holds what must
// be equal all the same: each function's instructions, each kernel's descriptor
// and metadata, and each variable's first value.
package gputest

import (
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/bundler"
	"fatlink/internal/testenv"
)

// Image is one target's code, by symbol name.
type Image struct {
	Target      string // as the code itself states it
	Functions   map[string]string
	Descriptors map[string]string
	Metadata    map[string]string
	Variables   map[string]string
}

// Read returns the images in a linked file or HIP bundle, under keys such as "hip gfx90a:xnack+".
func Read(t testing.TB, path string) map[string]Image {
	t.Helper()
	images := map[string]Image{}
	for key, file := range Extract(t, path) {
		images[key] = readImage(t, file)
	}
	return images
}

// Extract writes the images that Read would see to files, and returns their paths.
func Extract(t testing.TB, path string) map[string]string {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{}
	add := func(kind bundler.Kind, target bundler.Target, data bundler.Data) {
		key := string(kind) + " " + cmp.Or(target.Arch, target.Triple)
		if files[key] != "" {
			t.Fatalf("%s has two images for %s", path, key)
		}
		files[key] = filepath.Join(dir, key)
		check(t, os.WriteFile(files[key], must(data.Bytes())(t), 0o666))
	}
	offload, bundles, fatbin := containers(t, path)
	for _, binary := range must(bundler.ReadOffloadBinaries(bundler.FromBytes(path, offload)))(t) {
		for _, entry := range binary.Entries {
			add(entry.Kind(), entry.Image().Target, entry.Data)
		}
	}
	for _, bundle := range must(bundler.ReadBundles(bundler.FromBytes(path, bundles)))(t) {
		for _, entry := range must(bundle.Entries())(t) {
			if !entry.IsHost() {
				add(bundler.HIP, bundler.ParseID(entry.ID).Target, entry.Data)
			}
		}
	}
	if fatbin != nil {
		for arch, cubin := range cubins(t, fatbin) {
			add(bundler.CUDA, bundler.Target{Arch: arch}, bundler.FromBytes(path, cubin))
		}
	}
	return files
}

// containers returns the bytes of each kind of container that a file has or is.
func containers(t testing.TB, path string) (offload, bundles, fatbin []byte) {
	whole := must(os.ReadFile(path))(t)
	switch {
	case bundler.HasOffloadMagic(whole):
		return whole, nil, nil
	case bundler.HasBundleMagic(whole):
		return nil, whole, nil
	case !strings.HasPrefix(string(whole), elf.ELFMAG):
		return nil, nil, whole
	}
	file := must(elf.Open(path))(t)
	defer file.Close()
	section := func(names ...string) []byte {
		for _, name := range names {
			if s := file.Section(name); s != nil && s.Flags&elf.SHF_ALLOC != 0 {
				return must(s.Data())(t)
			}
		}
		return nil
	}
	return section(bundler.OffloadSectionName, bundler.OffloadSectionName+".relocatable"), section(".hip_fatbin"), section(".nv_fatbin")
}

// cubins has NVIDIA's own tool unpack a fatbin.
func cubins(t testing.TB, fatbin []byte) map[string][]byte {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "all.fatbin"), fatbin, 0o666))
	testenv.Run(t, dir, filepath.Join(testenv.Tool(t, "cuda"), "bin", "cuobjdump"), "-xelf", "all", "all.fatbin")
	found := map[string][]byte{}
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.cubin")))(t) {
		arch := filepath.Ext(strings.TrimSuffix(path, ".cubin"))[1:]
		found[arch] = must(os.ReadFile(path))(t)
	}
	return found
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes a call's two results, and gives a function that fails a test on the error.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}
