package hostlink

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"fatlink/hostlink/bounds"
	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/span"
	"fatlink/plans"
)

const boundsOption = "capability-bounds"

func (s *steps) takeFormat(item ldline.Item) error {
	if item.Value == "" {
		return diag.Errorf("", "%s names no format", item.Args[0]).WithFix("write it as --%s=morello", boundsOption)
	}
	format, err := bounds.ParseFormat(item.Value)
	s.format = &format
	return err
}

// needsBounds reports whether the line or its objects ask for precise bounds.
func (s *steps) needsBounds() bool {
	return (s.format != nil || s.code != 0) && s.Line.OutputKind() != ldline.Relocatable && s.Line.Output() != os.DevNull
}

// refineBounds makes the last link's output precise, if that is needed.
func (s *steps) refineBounds(ctx context.Context, inv *Invocation) error {
	if !s.needsBounds() {
		return nil
	}
	output := s.Line.Output()
	if output == "-" && s.Linker.Flavor != linker.GNU {
		s.last.output.Stdout = nil
		return diag.Errorf("", "capability bounds cannot be measured on standard output").WithFix("link to a file")
	}
	request := &bounds.Request{
		Format: bounds.DefaultFormat(s.Resolved.Machine), Code: s.code, Flavor: s.Linker.Flavor,
		Fixed: s.fixedSections(), Output: output, Verbose: s.verbose, Aliases: s.Resolved.Aliases,
	}
	if s.format != nil {
		request.Format = *s.format
	}
	var err error
	if request.Objects, err = s.boundsObjects(inv); err != nil {
		return err
	}
	scripts, err := s.scripts(inv)
	if err != nil {
		return err
	}
	for _, script := range scripts {
		request.Scripts = append(request.Scripts, script.Script)
	}
	request.Relink = func(ctx context.Context, changes *bounds.Changes) error {
		padded := inv.clone()
		for _, i := range slices.Sorted(maps.Keys(changes.Scripts)) {
			if err := padded.replaceScript(scripts[i], changes.Scripts[i]); err != nil {
				return err
			}
		}
		if err := s.addPadding(padded, changes); err != nil {
			return err
		}
		s.job.Notef("linking again, to make capability bounds precise")
		if err := s.link(ctx, padded); err != nil {
			return err
		}
		return s.finishAttributes()
	}
	return bounds.Refine(ctx, request)
}

func (s *steps) fixedSections() []string {
	var names []string
	for _, item := range s.Line.Items {
		switch item.Name {
		case "section-start":
			name, _, _ := strings.Cut(item.Value, "=")
			names = append(names, name)
		case "Ttext", "Tdata", "Tbss":
			names = append(names, "."+item.Name[1:])
		}
	}
	return names
}

// boundsObjects includes the registration objects, which refer to the offload table's ends.
func (s *steps) boundsObjects(inv *Invocation) ([]bounds.Object, error) {
	all := linkset.Objects(s.set.Taken)
	paths := slices.DeleteFunc(slices.Clone(inv.front), isAddedScript)
	for _, object := range s.skimmed {
		paths = append(paths, object.Name)
	}
	for _, path := range paths {
		data, err := span.Open(path)
		if err != nil {
			return nil, err
		}
		object, err := linkset.ReadObject(data)
		if data.Close(); err != nil {
			return nil, err
		}
		all = append(all, object)
	}
	objects := make([]bounds.Object, len(all))
	compiledLater := s.compiledLater()
	for i, object := range all {
		symbols, err := object.Symbols()
		if err != nil {
			return nil, err
		}
		if objects[i].Symbols = symbols; !compiledLater(&linkset.Taken{Object: object}) {
			objects[i].File = object.ELF
		}
	}
	return objects, nil
}

func (s *steps) addPadding(inv *Invocation, changes *bounds.Changes) error {
	args := changes.Args
	if changes.Object != nil {
		path, err := s.writeTemp("padding.o", changes.Object)
		if err != nil {
			return err
		}
		if s.Line.Value("format") == "binary" {
			args = append(args, map[bool]string{true: "--format=default", false: "--format=elf"}[s.Linker.Flavor == linker.GNU])
		}
		inv.hide(path, "padding")
		args = append(args, path)
	}
	if changes.Script != "" {
		path, err := s.writeTemp("padding.ld", strings.NewReader(changes.Script))
		if err != nil {
			return err
		}
		inv.hide(path, "padding script")
		args = append(args, "-T", path)
	}
	if len(args) > 0 {
		inv.appendArgs("they pad for capability bounds", args...)
	}
	return nil
}

// verbose asks GNU ld for its script, which depends on the options. Given no
// inputs, it prints that and stops.
func (s *steps) verbose(ctx context.Context) (string, error) {
	skipped := []string{ldline.File, "library", "script", "default-script", "just-symbols", "R", "plugin", "plugin-opt",
		"output", "Map", "dependency-file", boundsOption}
	args := []string{"--verbose", "-o", os.DevNull}
	for _, item := range s.Line.Items {
		if !slices.Contains(skipped, item.Name) {
			args = append(args, item.Args...)
		}
	}
	printed, err := s.job.Capture(ctx, &plans.Command{Path: s.Linker.Path, Args: args})
	if isRefusal(err) { // an option may miss its inputs, but only once the script is out
		err = nil
	}
	return string(printed.Stdout), err
}
