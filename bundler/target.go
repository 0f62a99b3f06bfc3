package bundler

import (
	"cmp"
	"slices"
	"strings"
)

// NewTarget gives the one spelling of a device that the eras of clang and its
// containers spell in many ways.
func NewTarget(triple, arch string) Target {
	return Target{Triple: canonicalTriple(triple), Arch: canonicalArch(arch)}
}

// AMDSPIRV is the target of HIP code that AMD's runtime compiles for any of its GPUs.
func AMDSPIRV() Target { return Target{Triple: "spirv64-amd-amdhsa", Arch: "amdgcnspirv"} }

// triple holds the fields of a target triple. An unknown env is empty.
type triple struct{ arch, vendor, os, env string }

func splitTriple(text string) (t triple) {
	t.arch, text, _ = strings.Cut(text, "-")
	t.vendor, text, _ = strings.Cut(text, "-")
	t.os, t.env, _ = strings.Cut(text, "-")
	if t.vendor == "linux" { // GNU's short form, x86_64-linux-gnu
		t.vendor, t.os, t.env = "", t.vendor, t.os
	}
	if t.os == "mingw32" {
		t.os, t.env = "windows", "gnu"
	}
	if t.env = strings.TrimRight(t.env, "-"); t.env == "unknown" {
		t.env = ""
	}
	t.vendor, t.os = cmp.Or(t.vendor, "unknown"), cmp.Or(t.os, "unknown")
	return t
}

func canonicalTriple(text string) string {
	t := splitTriple(text)
	if t.arch == "" {
		return text
	}
	// Most triples are canonical already, and need no new string.
	var buffer [64]byte
	spelled := append(buffer[:0], t.arch...)
	for _, field := range [...]string{t.vendor, t.os, t.env} {
		if field != "" {
			spelled = append(append(spelled, '-'), field...)
		}
	}
	if string(spelled) == text {
		return text
	}
	return string(spelled)
}

func canonicalArch(arch string) string {
	if arch == "generic" {
		return ""
	}
	if strings.Count(arch, ":") < 2 {
		return arch
	}
	parts := strings.Split(arch, ":")
	slices.Sort(parts[1:])
	return strings.Join(slices.Compact(parts), ":")
}

// SameTriple reports whether two triples name one kind of device. The vendor
// does not count, and Linux with no environment is GNU/Linux.
func SameTriple(a, b string) bool { return a == b || deviceOf(a) == deviceOf(b) }

func deviceOf(text string) triple {
	t := splitTriple(text)
	t.vendor = ""
	switch t.arch {
	case "amd64":
		t.arch = "x86_64"
	case "arm64":
		t.arch = "aarch64"
	case "ppc64le":
		t.arch = "powerpc64le"
	}
	if t.os == "linux" {
		t.env = cmp.Or(t.env, "gnu")
	}
	return t
}

// String gives the triple and the target ID, as in amdgcn-amd-amdhsa-gfx90a:xnack+.
func (t Target) String() string {
	if t.Arch == "" {
		return t.Triple
	}
	return t.Triple + "-" + t.Arch
}

// Processor is the target ID without its features, such as gfx90a.
func (t Target) Processor() string {
	processor, _, _ := strings.Cut(t.Arch, ":")
	return processor
}

// Features lists the settings that the target ID fixes, such as xnack+.
func (t Target) Features() []string {
	if _, features, found := strings.Cut(t.Arch, ":"); found {
		return strings.Split(features, ":")
	}
	return nil
}

// Serves reports whether code compiled for t may be linked for device. Generic
// code serves every processor, and code that leaves a feature open serves both
// of its settings.
func (t Target) Serves(device Target) bool {
	return SameTriple(t.Triple, device.Triple) && (t.Arch == "" || t.archServes(device))
}

func (t Target) archServes(device Target) bool {
	if t.Arch == device.Arch {
		return true
	}
	if t.Processor() != device.Processor() {
		return false
	}
	offered := device.Features()
	return !slices.ContainsFunc(t.Features(), func(feature string) bool { return !slices.Contains(offered, feature) })
}

// Specificity ranks the targets that serve one device: 0 for generic code, 1
// for a processor, and one more for each feature.
func (t Target) Specificity() int {
	if t.Arch == "" {
		return 0
	}
	return 1 + strings.Count(t.Arch, ":")
}
