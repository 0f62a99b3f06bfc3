package prune_test

import (
	"testing"

	"fatlink/bundler"
	"fatlink/bundler/prune"
)

func TestRuns(t *testing.T) {
	const machineCode, portable = false, true
	for _, c := range []struct {
		device, code   string
		portable, want bool
	}{
		{"gfx90a", "gfx90a:xnack+", machineCode, true},
		{"gfx90a:xnack+", "gfx90a", machineCode, true},
		{"gfx90a:xnack+", "gfx90a:xnack-", machineCode, false},
		{"gfx90a:xnack+", "gfx90a:sramecc-", machineCode, true},
		{"gfx90a", "gfx908", machineCode, false},
		{"gfx906", "gfx9-generic", machineCode, true},
		{"gfx90a", "gfx9-generic", machineCode, false},
		{"gfx942", "gfx9-4-generic", machineCode, true},
		{"gfx1151", "gfx11-generic", machineCode, true},
		{"gfx1030", "gfx10-1-generic", machineCode, false},
		{"gfx1250", "gfx12-generic", machineCode, false},
		{"gfx1250", "gfx12-5-generic", machineCode, true},
		{"gfx1201", "gfx12-5-generic", machineCode, false},
		{"gfx1171", "gfx11-7-generic", machineCode, true},
		{"gfx1171", "gfx11-generic", machineCode, false},
		{"gfx1310", "gfx13-generic", machineCode, true},
		{"gfx1036", "gfx10-3-generic", machineCode, true},
		{"gfx950:xnack-", "gfx9-4-generic:sramecc+", machineCode, true},
		{"amdgcn--amdhsa--gfx906", "gfx9-generic", machineCode, true},
		{"gfx9-generic", "gfx906", machineCode, false},
		{"gfx90a", "amdgcnspirv", machineCode, true},
		{"gfx90a", "amdgcn-amd-amdhsa", machineCode, true},
		{"amdgcn-amd-amdhsa", "gfx1100", machineCode, true},
		{"amdgcn-amd-amdhsa--gfx90a", "gfx90a", machineCode, true},
		{"sm_90", "amdgcnspirv", machineCode, false},
		{"sm_86", "sm_80", machineCode, true},
		{"sm_80", "sm_86", machineCode, false},
		{"sm_90", "sm_80", machineCode, false},
		{"sm_90", "sm_80", portable, true},
		{"sm_80", "sm_90", portable, false},
		{"sm_90", "sm_90a", machineCode, true},
		{"sm_100", "sm_90a", portable, false},
		{"sm_103", "sm_100f", machineCode, true},
		{"sm_120", "sm_100f", portable, false},
		{"compute_90", "sm_90", machineCode, true},
		{"x86_64-linux-gnu", "x86_64-pc-linux-gnu", machineCode, true},
		{"gfx90a", "x86_64-pc-linux-gnu", machineCode, false},
	} {
		if got := device(t, c.device).Runs(bundler.Target(device(t, c.code)), c.portable); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	for _, name := range []string{"", "90a", "sm_", "sm_90x", "gfx90a:xnack", "mi250"} {
		if _, err := prune.ParseDevice(name); err == nil {
			t.Errorf("%q was taken for a device", name)
		}
	}
}

func device(t testing.TB, name string) prune.Device {
	t.Helper()
	d, err := prune.ParseDevice(name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}
