package bundler

import (
	"cmp"
	"strings"
)

// Kinds that only bundle IDs have.
const (
	Host  Kind = "host"
	HIPv4 Kind = "hipv4" // HIP code objects of version 4 and later; images call it HIP
	FPGA  Kind = "fpga"  // of Intel's bundler
)

// ID names an entry of a bundle: kind-arch-vendor-os-env-processor:feature+.
type ID struct {
	Kind   Kind
	Target Target
}

// ParseID reads a bundle ID as any LLVM since 14 spells it. Those eras disagree
// on whether an empty environment or processor keeps its dash, so a GPU's name
// is recognised in the environment's place too.
func ParseID(text string) ID {
	id := splitID(text)
	id.Target = NewTarget(id.Target.Triple, id.Target.Arch)
	return id
}

// splitID leaves the triple, the processor and its features as they were written.
func splitID(text string) ID {
	kind, text, _ := strings.Cut(text, "-")
	text, features, hasFeatures := strings.Cut(text, ":")
	end := 0
	for field := 0; field < 4 && end <= len(text) && !isGPUName(text[end:]); field++ {
		name, _, _ := strings.Cut(text[end:], "-")
		end += len(name) + 1
	}
	tripleText, arch := text[:max(end-1, 0)], strings.Trim(text[min(end, len(text)):], "-")
	// LLVM 17 to 20 repeat an ID that ends in a dash, in the processor's place.
	if strings.HasPrefix(arch, kind+"-") {
		arch, hasFeatures = "", false
	}
	if hasFeatures {
		// They, and later ones, also add a dash after a processor that they do not know.
		if strings.HasSuffix(features, "+-") || strings.HasSuffix(features, "--") {
			features = features[:len(features)-1]
		}
		arch += ":" + features
	}
	return ID{Kind: Kind(kind), Target: Target{Triple: tripleText, Arch: arch}}
}

func isGPUName(text string) bool {
	return strings.HasPrefix(text, "gfx") || strings.HasPrefix(text, "sm_") ||
		strings.HasPrefix(text, "compute_") || strings.HasPrefix(text, AMDSPIRV().Arch)
}

// String spells the ID as the current LLVM stores it.
func (id ID) String() string { return id.Spelling(0) }

// Spelling gives the form in which the tools and runtimes of an LLVM major
// version look for the ID; 0 stands for the current one.
func (id ID) Spelling(llvm int) string {
	t := splitTriple(id.Target.Triple)
	if llvm != 0 && llvm < 17 && id.Target.Arch == "" {
		return string(id.Kind) + "-" + id.Target.Triple
	}
	if (llvm == 0 || llvm >= 21) && t.os != "amdhsa" {
		t.env = cmp.Or(t.env, "unknown")
	}
	return strings.Join([]string{string(id.Kind), t.arch, t.vendor, t.os, t.env, id.Target.Arch}, "-")
}

// StoredID is what the bundler of an LLVM major version (0 for the current one)
// stores for an ID from its command line, except that no processor is lost and
// no ID is doubled.
func StoredID(given string, llvm int) string {
	if llvm != 0 && llvm < 17 {
		return given
	}
	id := splitID(given)
	if llvm != 0 && llvm < 21 { // these fill a triple up to four fields, and change none
		missing := strings.Repeat("-", 3-strings.Count(id.Target.Triple, "-"))
		return string(id.Kind) + "-" + id.Target.Triple + missing + "-" + id.Target.Arch
	}
	id.Target.Triple = canonicalTriple(id.Target.Triple)
	// From 21 on, an NVIDIA processor in the environment's place stays there.
	short := string(id.Kind) + "-" + id.Target.String()
	if strings.HasPrefix(id.Target.Arch, "sm_") && strings.TrimSuffix(given, "-") == short {
		return short + "-"
	}
	return id.Spelling(llvm)
}

// imageKind folds the two spellings of HIP.
func (k Kind) imageKind() Kind {
	if k == HIPv4 {
		return HIP
	}
	return k
}
