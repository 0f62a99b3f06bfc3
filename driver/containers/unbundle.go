package containers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/diag"
)

// unbundleOne gives each target the one payload that serves it best.
func (a *bundlerArgs) unbundleOne(s *session, in input) error {
	payloads := make([]bundler.Payload, len(a.targets))
	var missing []string
	for i, target := range a.targets {
		found, err := a.find(in, target, false)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			missing = append(missing, target)
			continue
		}
		if found[0].Aggregate || found[0].pieces > 1 {
			return diag.Errorf(in.Name(), "is a partial link (ld -r) of several fat objects, so it has no single payload for %s", target).
				WithFix("unbundle it with -type=oo, or put fatlink before the compiler in the link command")
		}
		if len(found) > 1 && found[0].payload.Size() > 0 {
			s.env.Warnf("%s: %d bundles have an entry for %s; taking the first (-type=oo gives all)", in.Name(), len(found), target)
		}
		payloads[i] = found[0].payload
	}
	if err := a.refuseMissing(in, missing); err != nil {
		return err
	}
	for i, target := range a.targets {
		// A file that is no bundle at all is taken to be the host's.
		if len(missing) == len(a.targets) && isHost(target) {
			payloads[i] = bundler.PayloadOf(in.Data)
		}
	}
	return s.extract(payloads, a.outputs)
}

// found is a payload that serves a target.
type found struct {
	container
	id            string
	payload       bundler.Payload
	piece, pieces int
}

// find returns what serves the target in each container. With ties set, equally
// specific entries of one container all count.
func (a *bundlerArgs) find(in input, target string, ties bool) (all []found, err error) {
	request := bundler.ParseID(target)
	for _, c := range in.containers {
		for _, entry := range a.serving(c, request, ties) {
			payloads, err := c.Payloads(entry)
			if err != nil {
				return nil, err
			}
			for i, payload := range payloads {
				all = append(all, found{container: c, id: c.IDs[entry], payload: payload, piece: i, pieces: len(payloads)})
			}
		}
	}
	return all, nil
}

func (a *bundlerArgs) serving(c container, request bundler.ID, ties bool) (entries []int) {
	if c.Aggregate && request.Kind != bundler.Host {
		// Each section may come from other members, so none outranks another.
		for i, id := range c.IDs {
			if bundler.ParseID(id).Serves(request, a.match) {
				entries = append(entries, i)
			}
		}
		return entries
	}
	if entries = request.Matches(c.IDs, a.match); len(entries) > 1 && !ties {
		return []int{request.Match(c.IDs, a.match)}
	}
	return entries
}

func isHost(id string) bool { return bundler.ParseID(id).Kind == bundler.Host }

func (a *bundlerArgs) refuseMissing(in input, missing []string) error {
	if len(missing) == 0 || a.allowMissing {
		return nil
	}
	names := slices.Sorted(slices.Values(missing))
	list := strings.Join(names, " and ")
	if last := len(names) - 1; last > 1 {
		list = strings.Join(names[:last], ", ") + ", and " + names[last]
	}
	cause := "Can't find bundles for %s"
	if in.isArchive {
		cause = "no compatible code object found for the target '%s'"
	}
	return diag.Errorf(in.Name(), cause, list).WithFix("-list shows what it holds; -allow-missing-bundles writes empty outputs instead")
}

// findAll is find for every target, with the checks that the options ask for.
func (a *bundlerArgs) findAll(in input) ([][]found, error) {
	for i := 0; i < len(in.containers) && a.checkArchive; i++ {
		if x, y, conflict := bundler.Conflict(in.containers[i].IDs); conflict {
			return nil, diag.Errorf("", "conflicting TargetIDs [%s, %s] found in %s of %s", x, y, in.containers[i].member, in.Name()).
				WithFix("compile that member with the feature set for all uses of the processor, or for none")
		}
	}
	all := make([][]found, len(a.targets))
	var missing []string
	for i, target := range a.targets {
		var err error
		if all[i], err = a.find(in, target, a.fileType == archiveType); err != nil {
			return nil, err
		}
		if len(all[i]) == 0 && !a.copiesInput(target) {
			missing = append(missing, target)
		}
	}
	return all, a.refuseMissing(in, missing)
}

// copiesInput marks the host of -type=oo: the partial link is the host object.
func (a *bundlerArgs) copiesInput(target string) bool {
	return a.fileType == objectListType && isHost(target)
}

// unbundleArchive gives each target an archive of its payloads.
func (a *bundlerArgs) unbundleArchive(s *session, in input) error {
	all, err := a.findAll(in)
	for i := 0; i < len(all) && err == nil; i++ {
		var members []bundler.NewMember
		for _, f := range all[i] {
			members = append(members, bundler.NewMember{Name: f.memberName(), Payload: f.payload})
		}
		err = s.write(a.outputs[i], func(w io.Writer) error { return bundler.WriteArchive(w, members) })
	}
	return err
}

// memberName is LLVM's, in which the stem appears twice.
func (f found) memberName() string {
	stem, extension := splitName(f.member)
	switch arch := bundler.ParseID(f.id).Target.Arch; {
	case strings.Contains(arch, "gfx"):
		extension = ".bc"
	case strings.Contains(arch, "sm_"):
		extension = ".cubin"
	}
	if f.pieces > 1 {
		extension = fmt.Sprintf(".%d%s", f.piece, extension)
	}
	return strings.ReplaceAll(stem+"-"+safeName(f.id)+stem+extension, ":", "_")
}

func archiveMembers(data bundler.Data) ([]bundler.Member, error) {
	if isArchive, err := bundler.IsArchive(data); !isArchive {
		return nil, cmp.Or(err, error(diag.Errorf(data.Name(), "is not an archive").WithFix("use -type=o for an object or a bundle")))
	}
	return bundler.Members(data)
}

// unbundleToLists writes each payload to a temporary file, which the caller
// deletes, and gives each target the list of their paths.
func (a *bundlerArgs) unbundleToLists(s *session, in input) error {
	all, err := a.findAll(in)
	if err != nil {
		return err
	}
	stem, _ := splitName(in.Name())
	pattern := stem + "-*.devo"
	if in.isArchive {
		pattern = stem + "-*.o"
	}
	for i, target := range a.targets {
		output := bundler.PayloadOf(in.Data)
		if !a.copiesInput(target) {
			if output, err = s.handOver(all[i], pattern); err != nil {
				return err
			}
		}
		if err := s.extract([]bundler.Payload{output}, a.outputs[i:]); err != nil {
			return err
		}
	}
	return nil
}

// handOver writes temporary files, and returns the list of their paths.
func (s *session) handOver(all []found, pattern string) (bundler.Payload, error) {
	var list []byte
	payloads, names := make([]bundler.Payload, len(all)), make([]string, len(all))
	for i, f := range all {
		file, err := os.CreateTemp(s.env.Getenv("TMPDIR"), pattern)
		if err != nil {
			return bundler.Payload{}, diag.File(cmp.Or(s.env.Getenv("TMPDIR"), os.TempDir()), "create a temporary file", err).
				WithFix("set TMPDIR to a folder that can be written")
		}
		s.handed, list = append(s.handed, file.Name()), append(append(list, file.Name()...), '\n')
		payloads[i], names[i] = f.payload, file.Name()
		if err := cmp.Or(file.Close(), context.Cause(s.ctx)); err != nil {
			return bundler.Payload{}, err
		}
	}
	return bundler.PayloadOf(bundler.FromBytes("", list)), s.extract(payloads, names)
}
