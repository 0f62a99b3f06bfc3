package takeover

import (
	"slices"
	"strings"

	"fatlink/bundler"
)

// piece is a file on the way from one source to its host or device code.
type piece struct {
	path   string
	source string
	id     bundler.ID
}

// readCompile advances a piece by one step, or starts a new one.
func (r *reader) readCompile(job job) {
	r.link.Compiles = append(r.link.Compiles, job)
	output := job.output()
	if output == "" {
		return // such as objcopy, which splits debug information out in place
	}
	inputs := job[1:]
	if job[1] == "-cc1" {
		inputs = job[len(job)-1:] // a device's job also names the host's bitcode
	}
	for i, earlier := range r.pieces {
		if slices.Contains(inputs, earlier.path) {
			r.pieces[i].path = output
			return
		}
	}
	r.pieces = append(r.pieces, piece{path: output, source: job[len(job)-1], id: idOf(job)})
}

// idOf tells which side of a source a job compiles.
func idOf(job job) bundler.ID {
	triple, arch := job.after("-triple"), ""
	if strings.HasPrefix(triple, "amdgcn") || strings.HasPrefix(triple, "nvptx") {
		arch = targetID(job.after("-target-cpu"), job.allAfter("-target-feature"))
	}
	id := bundler.ID{Kind: bundler.Host, Target: bundler.NewTarget(triple, arch)}
	if triple == bundler.AMDSPIRV().Triple {
		id.Target = bundler.AMDSPIRV()
	}
	switch {
	case slices.Contains(job, "-fopenmp-is-device"):
		id.Kind = bundler.OpenMP
	case slices.Contains(job, "-fcuda-is-device"):
		id.Kind = bundler.HIP
	}
	return id
}

// gatherUnits pairs each source's host piece with its device pieces.
func (r *reader) gatherUnits() {
	bySource := map[string][]*Unit{} // a source may be on the line twice
	for _, p := range r.pieces {
		if p.id.Kind == bundler.Host {
			unit := &Unit{Source: p.source, Host: p.path, HostID: p.id, Devices: map[bundler.ID]string{}}
			bySource[p.source] = append(bySource[p.source], unit)
			r.link.Units = append(r.link.Units, unit)
		}
	}
	for _, p := range r.pieces {
		units := bySource[p.source]
		i := slices.IndexFunc(units, func(u *Unit) bool { return u.Devices[p.id] == "" })
		if p.id.Kind != bundler.Host && i >= 0 {
			units[i].Devices[p.id] = p.path
		}
	}
}
