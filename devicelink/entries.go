package devicelink

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
	"fatlink/internal/symtab"
)

// maxComplaints is how many objects one target's check names.
const maxComplaints = 10

// registrant is a taken object that registers kernels or variables of one kind.
type registrant struct {
	object *linkset.Object
	kind   bundler.Kind
	// required are the names that the image must define. The compiler may drop a
	// CUDA or HIP variable that no kernel uses, so of those only kernels are.
	required []string
}

func registrantsOf(object *linkset.Object) ([]registrant, error) {
	entries, err := object.Entries()
	if err != nil {
		return nil, err
	}
	images, err := object.Images()
	if err != nil {
		return nil, err
	}
	var registrants []registrant
	of := func(kind bundler.Kind) *registrant {
		at := slices.IndexFunc(registrants, func(r registrant) bool { return r.kind == kind })
		if at < 0 {
			at, registrants = len(registrants), append(registrants, registrant{object: object, kind: kind})
		}
		return &registrants[at]
	}
	for _, entry := range entries {
		if entry.Kind == "" && len(images) > 0 {
			entry.Kind = images[0].Kind
		}
		if r := of(entry.Kind); entry.Kind == bundler.OpenMP || entry.Kernel {
			r.required = append(r.required, entry.Name)
		}
	}
	if symbols, _ := object.Symbols(); len(images) > 0 && slices.ContainsFunc(symbols, isHIPRegistration) {
		of(bundler.HIP) // objects from HIP's default driver have no entries, and make the calls themselves
	}
	return registrants, nil
}

func isHIPRegistration(s symtab.Symbol) bool {
	return s.State == symtab.Undefined && strings.HasPrefix(s.Name, "__hipRegister") && s.Name != "__hipRegisterFatBinary"
}

// checkInputs finds, before any code is generated, the objects whose kernels or
// variables the image could not have. It returns the other registrants.
func (c *closure) checkInputs(all []registrant, allowMissing bool) ([]registrant, error) {
	// Nothing can be said of the names in code such as SPIR-V or PTX.
	opaque := slices.ContainsFunc(c.pieces, func(p *piece) bool { return p.Symbols == nil })
	var served []registrant
	var faults *multierror.Error
	for _, r := range all {
		if !slices.Contains(c.kinds, r.kind) {
			continue
		}
		missing := slices.IndexFunc(r.required, func(name string) bool { return !c.provides(name) && !opaque })
		var fault *diag.Error
		switch {
		case !c.included[r.object]:
			fault = diag.Errorf(r.object.Name(), "registers kernels or variables, but has no code for %s; %s", c.target, codeOf(r.object))
		case missing >= 0:
			fault = diag.Errorf(r.object.Name(), "registers %s, which its code for %s lacks", r.required[missing], c.target)
		default:
			served = append(served, r)
			continue
		}
		if allowMissing {
			c.notes = append(c.notes, fault.Error())
		} else if faults == nil || faults.Len() < maxComplaints {
			faults = multierror.Append(faults, fault.WithFix("compile it for %s too, or pass -Wl,--allow-missing-targets if that code never runs there", c.label()))
		}
	}
	return served, faults.ErrorOrNil()
}

// provides reports whether a runtime can find name in the image. Clang 14 makes a
// variable's constructor and destructor local functions. A CPU image reaches them
// through a table of its own, and NVIDIA's driver finds local kernels too.
func (c *closure) provides(name string) bool {
	return c.defined[name] != nil || c.defined[".omp_offloading.entry."+name] != nil ||
		strings.HasPrefix(c.target.Triple, "nvptx") && strings.HasPrefix(name, "__omp_offloading__") &&
			(strings.HasSuffix(name, "_ctor") || strings.HasSuffix(name, "_dtor"))
}

func codeOf(object *linkset.Object) string {
	images, _ := object.Images() // read without fault before now
	var targets []string
	for _, image := range images {
		if target := image.Target.String(); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		return "it has no device code at all"
	}
	return "it has code for " + strings.Join(targets, ", ")
}

// checkImage makes sure that the device linker kept all that the host registers.
func (c *closure) checkImage(path string, registrants []registrant) error {
	image, err := span.Open(path)
	if err != nil {
		return err
	}
	defer image.Close()
	if head, err := image.Head(elfobj.HeaderSize); err != nil || !elfobj.HasMagic(head) {
		return err
	}
	file, err := elfobj.Parse(image)
	if err == nil && c.open {
		err = c.checkOpenImage(file)
	}
	if err != nil {
		return err
	}
	names, err := namesIn(file)
	if err != nil || names == nil {
		return err
	}
	for _, r := range registrants {
		for _, name := range r.required {
			if !names[name] && c.defined[name] != nil {
				return diag.Errorf(r.object.Name(), "registers %s, but the device linker left it out of the image for %s", name, c.target).
					WithFix("remove any device linker option that hides or drops symbols, such as a version script")
			}
		}
	}
	return nil
}

// namesIn lists what a runtime can look up in an image; nil if that is not known.
func namesIn(file *elfobj.File) (map[string]bool, error) {
	table := elf.SHT_SYMTAB
	if file.SectionOfType(elf.SHT_DYNSYM) != nil {
		table = elf.SHT_DYNSYM
	}
	symbols, err := file.Symbols(table)
	if err != nil || symbols == nil {
		return nil, err
	}
	names := make(map[string]bool, len(symbols))
	for _, s := range symbols {
		names[s.Name] = names[s.Name] || !s.Undefined()
	}
	return names, nil
}
