package devicelink

import (
	"slices"
	"strings"
	"testing"

	"fatlink/bundler"
)

func amd(arches string) []bundler.Target {
	var targets []bundler.Target
	for arch := range strings.FieldsSeq(arches) {
		targets = append(targets, bundler.NewTarget("amdgcn-amd-amdhsa", arch))
	}
	return targets
}

func TestChooseTargets(t *testing.T) {
	for _, test := range []struct {
		name, named    string
		plain, members []string
		want           string
	}{
		{name: "the program's", plain: []string{"gfx90a"}, members: []string{"gfx906 gfx908 gfx90a"}, want: "gfx90a"},
		{name: "named and plain", named: "gfx908", plain: []string{"gfx90a"}, want: "gfx90a gfx908"},
		{name: "named alone", named: "gfx908", members: []string{"gfx908 gfx90a"}, want: "gfx908"},
		{name: "common to members", members: []string{"gfx906 gfx908 gfx90a", "gfx908 gfx90a gfx942", "generic"}, want: "gfx90a gfx908"},
		{name: "nothing in common", members: []string{"gfx908", "gfx90a"}, want: "gfx90a gfx908"},
		{name: "generic joins", plain: []string{"generic", "gfx90a"}, want: "gfx90a"},
		{name: "generic alone", plain: []string{"generic"}, want: "generic"},
		{name: "generic program", plain: []string{"generic"}, members: []string{"gfx908 gfx90a", "gfx90a"}, want: "gfx90a"},
		{name: "a feature narrows", plain: []string{"gfx90a", "gfx90a:xnack+"}, want: "gfx90a:xnack+"},
		{name: "opposites stay apart", plain: []string{"gfx90a:xnack+", "gfx90a:xnack-"}, members: []string{"gfx90a"}, want: "gfx90a:xnack- gfx90a:xnack+"},
		{name: "library for both", plain: []string{"gfx90a"}, members: []string{"gfx90a:xnack+ gfx90a:xnack-"}, want: "gfx90a:xnack- gfx90a:xnack+"},
		{name: "one library decides", plain: []string{"gfx90a"}, members: []string{"gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack+"}, want: "gfx90a:xnack+"},
		{name: "contradiction", plain: []string{"gfx90a"}, members: []string{"gfx90a:xnack+", "gfx90a:xnack-"}, want: "gfx90a:xnack- gfx90a:xnack+"},
		{name: "features combine", plain: []string{"gfx90a:xnack+"}, members: []string{"gfx90a:sramecc-"}, want: "gfx90a:sramecc-:xnack+"},
		{name: "no needless variant", plain: []string{"gfx90a:xnack+"}, members: []string{"gfx90a"}, want: "gfx90a:xnack+"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var all []carrier
			for i, arches := range slices.Concat(test.plain, test.members) {
				all = append(all, carrier{plain: i < len(test.plain), targets: amd(arches)})
			}
			for range 2 * len(all) { // every rotation, in both directions
				if got := chooseTargets(amd(test.named), all); !slices.Equal(got, amd(test.want)) {
					t.Fatalf("got %v for %v, want %s", got, all, test.want)
				}
				all = append(all[1:], all[0])
				slices.Reverse(all)
			}
		})
	}
}

func TestOneTripleInTwoSpellings(t *testing.T) {
	pc, unknown := bundler.NewTarget("x86_64-pc-linux-gnu", "generic"), bundler.NewTarget("x86_64-unknown-linux-gnu", "")
	got := chooseTargets(nil, []carrier{{true, []bundler.Target{pc}}, {true, []bundler.Target{unknown}}})
	if len(got) != 1 {
		t.Errorf("got %v, want one target", got)
	}
}

func TestNamedTargetGoesToTheKindWithItsVendor(t *testing.T) {
	cpu := []bundler.Target{bundler.NewTarget("x86_64-pc-linux-gnu", "")}
	all := carriers{bundler.OpenMP: {{true, cpu}}, bundler.HIP: {{true, amd("gfx90a")}}}
	named := []bundler.Target{{Arch: "gfx908"}, {Arch: "native"}}
	if got := namedFor(bundler.OpenMP, named, all); got != nil {
		t.Errorf("OpenMP got %v", got)
	}
	if got := namedFor(bundler.HIP, named, all); !slices.Equal(got, amd("gfx908")) {
		t.Errorf("HIP got %v", got)
	}
}
