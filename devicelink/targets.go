package devicelink

import (
	"cmp"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/linkset"
)

// carrier is an object as far as the choice of targets goes: what it has code for.
type carrier struct {
	plain   bool
	targets []bundler.Target
}

// carriers holds each kind's distinct carriers. A library's members are nearly all alike.
type carriers map[bundler.Kind][]carrier

// add reports whether any of the objects is unlike those before.
func (all carriers) add(objects []*linkset.Object, skip []bundler.Kind) (added bool, err error) {
	for _, object := range objects {
		images, err := object.Images()
		if err != nil {
			return false, err
		}
		targets := map[bundler.Kind][]bundler.Target{}
		for _, image := range images {
			targets[image.Kind] = append(targets[image.Kind], image.Target)
		}
		for kind, list := range targets {
			c := carrier{plain: object.Archive == nil, targets: sortedSet(list)}
			if !slices.Contains(skip, kind) && !slices.ContainsFunc(all[kind], c.equal) {
				all[kind], added = append(all[kind], c), true
			}
		}
	}
	return added, nil
}

func (c carrier) equal(other carrier) bool {
	return c.plain == other.plain && slices.Equal(c.targets, other.targets)
}

func (c carrier) serves(device bundler.Target) bool {
	return slices.ContainsFunc(c.targets, func(code bundler.Target) bool { return code.Serves(device) })
}

// chooseTargets decides which devices one kind of code is linked for: those
// that the line names and those of the plain objects, or if there are none,
// those common to all members. The order of the inputs plays no part.
func chooseTargets(named []bundler.Target, carriers []carrier) []bundler.Target {
	var offered []bundler.Target
	wanted := slices.Clone(named)
	for _, c := range carriers {
		offered = append(offered, c.targets...)
		if c.plain {
			wanted = append(wanted, c.targets...)
		}
	}
	offered = sortedSet(offered)
	if len(wanted) == 0 {
		wanted = slices.DeleteFunc(slices.Clone(offered), func(t bundler.Target) bool {
			return slices.ContainsFunc(carriers, func(c carrier) bool { return !slices.ContainsFunc(c.targets, compatibleWith(t)) })
		})
	}
	if len(wanted) == 0 { // nothing is common; the check of the entries will name a member
		wanted = offered
	}
	wanted = sortedSet(wanted)

	var chosen []bundler.Target
	for _, t := range wanted {
		// Generic code asks for no device of its own where another is asked for.
		if t.Arch != "" || !slices.ContainsFunc(wanted, func(other bundler.Target) bool { return other.Arch != "" && t.Serves(other) }) {
			chosen = append(chosen, refine(t, offered, carriers)...)
		}
	}
	return broadest(sortedSet(chosen))
}

// withoutPartial drops each target that is not named, and that some object has no code for.
func withoutPartial(targets, named []bundler.Target, carriers []carrier) []bundler.Target {
	return slices.DeleteFunc(targets, func(t bundler.Target) bool {
		return !slices.ContainsFunc(named, compatibleWith(t)) && slices.ContainsFunc(carriers, func(c carrier) bool { return !c.serves(t) })
	})
}

// refine narrows a target until every object that could serve it does. A program
// for gfx90a, with a library built for xnack+ and for xnack-, is linked for both.
func refine(target bundler.Target, offered []bundler.Target, carriers []carrier) []bundler.Target {
	candidates := []bundler.Target{target}
	for _, code := range offered {
		for _, candidate := range candidates {
			if compatibleWith(candidate)(code) && !code.Serves(candidate) {
				candidates = append(candidates, merge(candidate, code))
			}
		}
		candidates = sortedSet(candidates)
	}
	complete := slices.DeleteFunc(slices.Clone(candidates), func(candidate bundler.Target) bool {
		return slices.ContainsFunc(carriers, func(c carrier) bool {
			return !c.serves(candidate) && slices.ContainsFunc(c.targets, compatibleWith(target))
		})
	})
	if len(complete) > 0 {
		return broadest(complete)
	}
	// The objects contradict each other. Each variant gets a link of its own,
	// which the user may accept with --allow-missing-targets.
	return slices.DeleteFunc(slices.Clone(candidates), func(t bundler.Target) bool {
		return slices.ContainsFunc(candidates, func(other bundler.Target) bool { return other != t && t.Serves(other) })
	})
}

// compatibleWith tests whether some device can run code for both targets.
func compatibleWith(a bundler.Target) func(bundler.Target) bool {
	return func(b bundler.Target) bool {
		if !bundler.SameTriple(a.Triple, b.Triple) {
			return false
		}
		if a.Arch == "" || b.Arch == "" {
			return true
		}
		return a.Processor() == b.Processor() && !slices.ContainsFunc(a.Features(), func(x string) bool {
			return slices.ContainsFunc(b.Features(), func(y string) bool {
				return x != y && strings.TrimRight(x, "+-") == strings.TrimRight(y, "+-")
			})
		})
	}
}

// merge is the broadest target that two compatible ones both serve.
func merge(a, b bundler.Target) bundler.Target {
	parts := slices.Concat([]string{cmp.Or(a.Processor(), b.Processor())}, a.Features(), b.Features())
	return bundler.NewTarget(a.Triple, strings.Join(parts, ":"))
}

// broadest drops each target that another one in the list serves.
func broadest(targets []bundler.Target) []bundler.Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t bundler.Target) bool {
		return slices.ContainsFunc(targets, func(other bundler.Target) bool { return !sameTarget(other, t) && other.Serves(t) })
	})
}

func sameTarget(a, b bundler.Target) bool {
	return a.Arch == b.Arch && bundler.SameTriple(a.Triple, b.Triple)
}

// sortedSet keeps one spelling of each target, in LLVM's order of images:
// descending, since a runtime takes the first image that fits its device.
func sortedSet(targets []bundler.Target) []bundler.Target {
	slices.SortFunc(targets, func(a, b bundler.Target) int {
		return cmp.Or(cmp.Compare(b.Triple, a.Triple), cmp.Compare(b.Arch, a.Arch))
	})
	var set []bundler.Target
	for _, t := range slices.Compact(targets) {
		if !slices.ContainsFunc(set, func(known bundler.Target) bool { return sameTarget(known, t) }) {
			set = append(set, t)
		}
	}
	return set
}

// namedFor picks the line's targets that concern one kind. The line does not
// say which kind it means, so a target goes to the kinds that have code for its
// vendor, or if none has, to those that could.
func namedFor(kind bundler.Kind, named []bundler.Target, carriers carriers) []bundler.Target {
	var targets []bundler.Target
	for _, t := range named {
		if t.Triple == "" {
			t.Triple = tripleOf(t.Arch)
		}
		hasTriple := func(c carrier) bool {
			return slices.ContainsFunc(c.targets, func(code bundler.Target) bool { return bundler.SameTriple(code.Triple, t.Triple) })
		}
		claimed := false
		for _, others := range carriers {
			claimed = claimed || slices.ContainsFunc(others, hasTriple)
		}
		if t.Triple != "" && (slices.ContainsFunc(carriers[kind], hasTriple) || !claimed && canTarget(kind, t)) {
			targets = append(targets, t)
		}
	}
	return targets
}

func tripleOf(arch string) string {
	switch {
	case strings.HasPrefix(arch, "gfx"):
		return "amdgcn-amd-amdhsa"
	case arch == bundler.AMDSPIRV().Arch:
		return bundler.AMDSPIRV().Triple
	case strings.HasPrefix(arch, "sm_"):
		return "nvptx64-nvidia-cuda"
	}
	return ""
}

func canTarget(kind bundler.Kind, t bundler.Target) bool {
	switch kind {
	case bundler.HIP:
		return strings.HasPrefix(t.Triple, "amdgcn")
	case bundler.CUDA:
		return strings.HasPrefix(t.Triple, "nvptx")
	default:
		return kind == bundler.OpenMP
	}
}
