package prune

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fatlink/bundler"
)

// Device is a device whose code is to be kept. One of its fields may be empty,
// and then stands for all of its values.
type Device bundler.Target

const (
	amdTriple    = "amdgcn-amd-amdhsa"
	nvidiaTriple = "nvptx64-nvidia-cuda"
)

// ParseDevice reads a GPU (gfx90a, gfx90a:xnack+, sm_90), a triple, or a triple
// with a processor.
func ParseDevice(text string) (Device, error) {
	name := strings.Replace(text, "compute_", "sm_", 1)
	var d Device
	switch {
	case strings.HasPrefix(name, "gfx"):
		d = Device(bundler.NewTarget(amdTriple, name))
	case strings.HasPrefix(name, "sm_"):
		d = Device(bundler.NewTarget(nvidiaTriple, name))
	case name == bundler.AMDSPIRV().Arch:
		d = Device(bundler.AMDSPIRV())
	case strings.Count(name, "-") >= 2:
		d = Device(bundler.ParseID("-" + name).Target)
	default:
		return d, fmt.Errorf("%q is neither a GPU, such as gfx90a or sm_90, nor a triple, such as x86_64-pc-linux-gnu", text)
	}
	if _, ok := parseCapability(d.Arch); !ok && strings.HasPrefix(d.Arch, "sm_") {
		return d, fmt.Errorf("%q is no NVIDIA architecture; those look like sm_90 or sm_90a", text)
	}
	for _, feature := range bundler.Target(d).Features() {
		if !slices.Contains([]string{"xnack+", "xnack-", "sramecc+", "sramecc-"}, feature) {
			return d, fmt.Errorf("%q has the feature %q; known are xnack and sramecc, each with + or -", text, feature)
		}
	}
	return d, nil
}

func (d Device) String() string {
	if d.Arch != "" && (d.Triple == amdTriple || d.Triple == nvidiaTriple) {
		return d.Arch
	}
	return bundler.Target(d).String()
}

// Runs reports whether the device can run code for target. Portable code, such
// as PTX, is compiled when it is loaded, and so serves later generations too.
func (d Device) Runs(target bundler.Target, portable bool) bool {
	isAMD := bundler.SameTriple(d.Triple, amdTriple)
	if isAMD && bundler.SameTriple(target.Triple, bundler.AMDSPIRV().Triple) {
		return true
	}
	switch {
	case !bundler.SameTriple(d.Triple, target.Triple):
		return false
	case d.Arch == "" || target.Arch == "" || d.Arch == target.Arch:
		return true
	case isAMD:
		return runsOnAMD(target, bundler.Target(d))
	}
	return runsOnNVIDIA(target.Arch, d.Arch, portable)
}

// runsOnAMD leaves open each feature that either side does not name.
func runsOnAMD(code, device bundler.Target) bool {
	if code.Processor() != device.Processor() && !inFamily(device.Processor(), code.Processor()) {
		return false
	}
	return !slices.ContainsFunc(code.Features(), func(feature string) bool {
		return slices.ContainsFunc(device.Features(), func(other string) bool {
			return other != feature && strings.TrimRight(other, "+-") == strings.TrimRight(feature, "+-")
		})
	})
}

// inFamily reports whether a processor runs the code of a generic target. As a
// rule the name tells, so that a new family is kept too: gfx12-5-generic serves gfx1250.
func inFamily(processor, generic string) bool {
	family, isGeneric := strings.CutSuffix(generic, "-generic")
	prefixes := []string{strings.ReplaceAll(family, "-", "")}
	switch family {
	case "gfx9":
		prefixes = []string{"gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"}
	case "gfx9-4":
		prefixes = []string{"gfx94", "gfx95"}
	case "gfx11":
		prefixes = []string{"gfx110", "gfx115"}
	case "gfx12":
		prefixes = []string{"gfx120"}
	}
	return isGeneric && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(processor, prefix) })
}

// capability is NVIDIA's compute capability: sm_90a is {90, "a"}.
type capability struct {
	number int
	suffix string
}

func parseCapability(arch string) (capability, bool) {
	_, text, _ := strings.Cut(arch, "_")
	digits := strings.TrimRight(text, "af")
	number, err := strconv.Atoi(digits)
	return capability{number, text[len(digits):]}, err == nil && number >= 10 && len(text) <= len(digits)+1
}

// runsOnNVIDIA follows CUDA's rules. Machine code runs on later GPUs of its major
// version. The suffix a confines code to one GPU, and f to one major version.
func runsOnNVIDIA(codeArch, deviceArch string, portable bool) bool {
	code, isCode := parseCapability(codeArch)
	device, isDevice := parseCapability(deviceArch)
	switch {
	case !isCode || !isDevice || code.number > device.number:
		return false
	case code.suffix == "a":
		return code.number == device.number
	}
	return code.number/10 == device.number/10 || portable && code.suffix == ""
}
