package bundler_test

import (
	"testing"

	"fatlink/bundler"
)

const amd = "amdgcn-amd-amdhsa"

func TestParseIDReadsEveryEra(t *testing.T) {
	const gnu = "x86_64-unknown-linux-gnu"
	for stored, want := range map[string]bundler.Target{
		"host-" + gnu:                               {Triple: gnu},
		"host-" + gnu + "-":                         {Triple: gnu},
		"host-" + gnu + "-host-" + gnu + "-":        {Triple: gnu},
		"host-x86_64--linux-gnu":                    {Triple: gnu},
		"openmp-x86_64-linux-gnu":                   {Triple: gnu},
		"host-x86_64-unknown-linux":                 {Triple: "x86_64-unknown-linux"},
		"host-x86_64-unknown-linux--":               {Triple: "x86_64-unknown-linux"},
		"host-x86_64-unknown-linux-unknown-":        {Triple: "x86_64-unknown-linux"},
		"openmp-" + gnu + "-x86-64":                 {Triple: gnu, Arch: "x86-64"},
		"hip-" + amd + "-gfx90a":                    {Triple: amd, Arch: "gfx90a"},
		"hip-" + amd + "--gfx90a":                   {Triple: amd, Arch: "gfx90a"},
		"hip-" + amd + "-unknown-gfx90a":            {Triple: amd, Arch: "gfx90a"},
		"hip-" + amd + "--gfx9999-":                 {Triple: amd, Arch: "gfx9999"},
		"hip-" + amd + "-gfx9-4-generic":            {Triple: amd, Arch: "gfx9-4-generic"},
		"hip-" + amd + "-gfx90a:xnack-":             {Triple: amd, Arch: "gfx90a:xnack-"},
		"hipv4-" + amd + "--gfx90a:xnack+:sramecc-": {Triple: amd, Arch: "gfx90a:sramecc-:xnack+"},
		"openmp-nvptx64-nvidia-cuda-sm_70-":         {Triple: "nvptx64-nvidia-cuda", Arch: "sm_70"},
		"openmp-nvptx64-nvidia-cuda-unknown-sm_70":  {Triple: "nvptx64-nvidia-cuda", Arch: "sm_70"},
		"openmp-nvptx64-sm_70":                      {Triple: "nvptx64-unknown-unknown", Arch: "sm_70"},
		"hip-spirv64----generic":                    {Triple: "spirv64-unknown-unknown"},
		"hip-spirv64-amd-amdhsa--amdgcnspirv":       {Triple: "spirv64-amd-amdhsa", Arch: "amdgcnspirv"},
		"sycl-spir64-unknown-unknown":               {Triple: "spir64-unknown-unknown"},
	} {
		id := bundler.ParseID(stored)
		if id.Target != want {
			t.Errorf("%s: got %#v, want %#v", stored, id.Target, want)
		}
		for _, llvm := range []int{0, 14, 19} {
			if again := bundler.ParseID(id.Spelling(llvm)); again != id {
				t.Errorf("%s: spelled for LLVM %d, it reads as %v", stored, llvm, again)
			}
		}
	}
}

func TestServes(t *testing.T) {
	for _, c := range []struct {
		code, device string
		want         bool
	}{
		{"generic", "gfx90a", true},
		{"gfx90a", "", false},
		{"gfx90a", "gfx90a:xnack+", true},
		{"gfx90a:xnack+", "gfx90a", false},
		{"gfx90a:xnack+", "gfx90a:xnack-", false},
		{"gfx90a:xnack+", "gfx90a:xnack+:sramecc-", true},
		{"gfx9-generic", "gfx900", false},
		{"gfx9-generic", "gfx11-generic", false},
	} {
		if got := bundler.NewTarget(amd, c.code).Serves(bundler.NewTarget(amd+"-unknown", c.device)); got != c.want {
			t.Errorf("%q serves %q: got %v", c.code, c.device, got)
		}
	}
	for other, want := range map[string]bool{
		"x86_64-unknown-linux-gnu": true, "x86_64-linux-gnu": true, "x86_64-redhat-linux": true,
		"x86_64-pc-linux-musl": false, "aarch64-pc-linux-gnu": false,
	} {
		if got := bundler.SameTriple("x86_64-pc-linux-gnu", other); got != want {
			t.Errorf("%s: got %v", other, got)
		}
	}
}
