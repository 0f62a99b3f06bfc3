package bundler_test

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/bundler"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) bundler.Data {
	data := must(bundler.Open(filepath.Join("testdata", "size-sections", name)))
	data.Close()
	return data
}

func text(data bundler.Data) string { return string(must(data.Bytes())) }

func TestImagesOfPartialLinks(t *testing.T) {
	a, b, c := text(sample("part-a.o")), text(sample("part-b.o")), text(sample("part-c.o"))
	one := map[bundler.Kind][]string{bundler.OpenMP: {a}, bundler.SYCL: {"AAA"}}
	all := map[bundler.Kind][]string{bundler.OpenMP: {a, b, c}, bundler.SYCL: {"AAA", "CCCCCCC"}}
	for name, want := range map[string]map[bundler.Kind][]string{
		"part-a.o": {}, "intel-a.o": one, "sized-a.o": one,
		"sized-abc-gnu.o": all, "sized-abc-lld.o": all, "sized-mixed.o": all, "sized-padded.o": all,
	} {
		got := map[bundler.Kind][]string{}
		for _, image := range must(bundler.Images(sample(name))) {
			got[image.Kind] = append(got[image.Kind], text(image.Data))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if _, err := bundler.Images(sample("intel-abc.o")); err == nil {
		t.Error("payloads with neither sizes nor framing were returned glued")
	}
}
