// Package takeover reads an offload link that clang would do itself, as clang
// 14 does for OpenMP and clang up to 22 does for HIP.
//
// Such a link calls no wrapper that fatlink could replace. Clang unbundles each
// object, links each device, packs the images into an object, and runs the host
// linker on the pieces. From the list of those jobs this package recovers what
// the user asked for: the sources to compile, the host link over the user's own
// files, and the options for each device.
package takeover

import (
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/toolchain"
)

// Link is an offload link, with clang's own steps taken out.
type Link struct {
	// Compiles are the jobs that compile the sources on the line, in running order.
	Compiles [][]string
	// Units are what those jobs leave, one for each source.
	Units []*Unit
	// Host is the linker and its arguments. It names the user's objects, and each Unit's Host.
	Host []string

	Devices []Device
	// LLD is the program that would have linked HIP's code.
	LLD string
	// BundleKind and BundleFlags are how clang would have had HIP's images bundled.
	BundleKind  bundler.Kind
	BundleFlags []string
}

// Unit is one compiled source, whose pieces are still separate files.
type Unit struct {
	Source  string
	Host    string
	HostID  bundler.ID
	Devices map[bundler.ID]string
}

// Device is one GPU that clang would have linked for.
type Device struct {
	Target     bundler.Target
	LinkerArgs []string // less the files, and what any link for the target has
}

// reader follows the files from job to job.
type reader struct {
	link     Link
	packaged bool
	// origins are the user's objects, by the name of their unbundled host part.
	// Under -save-temps, objects of one name in different folders share that name.
	origins map[string][]string
	// dropped are the files of clang's own link, which will never be written.
	dropped map[string]bool
	// pieces are the files of compile jobs that no later one has taken as its input.
	pieces []piece
}

// Read interprets the jobs that clang -### lists. It reports false unless they
// are an offload link that clang does itself.
func Read(jobs [][]string) (*Link, bool) {
	if len(jobs) < 2 || slices.ContainsFunc(jobs, func(job []string) bool { return len(job) < 2 }) {
		return nil, false
	}
	r := reader{origins: map[string][]string{}, dropped: map[string]bool{}}
	host := jobs[len(jobs)-1]
	for _, job := range jobs[:len(jobs)-1] {
		r.readJob(job, host[0])
	}
	if !r.packaged {
		return nil, false
	}
	r.restoreHost(host)
	r.gatherUnits()
	return &r.link, true
}

func (r *reader) readJob(job job, hostLinker string) {
	switch tool := job.tool(); {
	case strings.HasSuffix(tool, "clang-offload-bundler"):
		r.readBundler(job)
		return
	case tool == "clang-offload-wrapper" || slices.ContainsFunc(job, isHIPRegistration):
		r.packaged = true
	case tool == "lld" && slices.Contains(job, "-flavor"):
		r.readLLD(job)
	case tool == "llvm-spirv" || slices.Contains(job, "-triple="+bundler.AMDSPIRV().Triple):
		r.addDevice(bundler.AMDSPIRV(), nil)
	case tool == "llc":
		r.addDevice(bundler.NewTarget(job.joined("-mtriple="), job.joined("-mcpu=")), nil)
	case tool == "clang-nvlink-wrapper":
		r.addDevice(bundler.NewTarget("nvptx64-nvidia-cuda", job.after("-arch")), nil)
	case tool != "llvm-link" && job[0] != hostLinker && !slices.ContainsFunc(job, r.isDropped):
		r.readCompile(job)
		return
	}
	r.dropped[job.output()] = true
}

// isHIPRegistration knows the assembly source that defines __hip_fatbin.
func isHIPRegistration(word string) bool { return strings.HasSuffix(word, ".mcin") }

func (r *reader) isDropped(path string) bool { return path != "" && r.dropped[path] }

func (r *reader) readBundler(job job) {
	ids := strings.Split(job.joined("-targets="), ",")
	if !slices.Contains(job, "-unbundle") {
		r.link.BundleKind = bundler.ParseID(ids[len(ids)-1]).Kind
		for _, word := range job {
			if strings.HasPrefix(strings.TrimLeft(word, "-"), "compress") {
				r.link.BundleFlags = append(r.link.BundleFlags, word)
			}
		}
		return
	}
	input := job.joined("-input=") + job.joined("-inputs=")
	fileType := job.joined("-type=")
	if fileType != "o" && fileType != "a" { // preprocessed source, bitcode or assembly
		r.link.Compiles = append(r.link.Compiles, job)
	}
	for i, output := range job.bundlerOutputs(len(ids)) {
		switch id := bundler.ParseID(ids[i]); {
		case fileType != "o" && fileType != "a":
			r.pieces = append(r.pieces, piece{path: output, source: input, id: id})
		case id.Kind == bundler.Host:
			r.origins[output] = append(r.origins[output], input)
		default:
			r.dropped[output] = true
		}
	}
}

// readLLD keeps the options of a HIP device link.
func (r *reader) readLLD(job job) {
	processor := job.joined("-plugin-opt=mcpu=")
	if processor == "" {
		return // clang 14's OpenMP, where llc has generated the code
	}
	r.link.LLD = job[0]
	var args, features []string
	for i := 1; i < len(job); i++ {
		word := job[i]
		list, isFeatures := strings.CutPrefix(word, "-plugin-opt=-mattr=")
		switch {
		case word == "-flavor" || word == "-m" || word == "-o":
			i++
		case word == "-shared" || word == "--no-undefined" || word == "-save-temps" || word == "-plugin-opt=mcpu="+processor:
		case r.isDropped(word) || slices.ContainsFunc(r.pieces, func(p piece) bool { return p.path == word }):
		case word == "--no-whole-archive" && len(args) > 0 && args[len(args)-1] == "--whole-archive":
			args = args[:len(args)-1]
		case isFeatures:
			features = append(features, strings.Split(list, ",")...)
		default:
			args = append(args, word)
		}
	}
	target := bundler.NewTarget("amdgcn-amd-amdhsa", targetID(processor, features))
	if features = slices.DeleteFunc(features, isTargetIDFeature); len(features) > 0 {
		args = append(args, "-plugin-opt=-mattr="+strings.Join(features, ","))
	}
	r.addDevice(target, args)
}

func (r *reader) addDevice(target bundler.Target, linkerArgs []string) {
	r.link.Devices = append(r.link.Devices, Device{Target: target, LinkerArgs: linkerArgs})
}

func (r *reader) restoreHost(host []string) {
	r.link.Host = []string{host[0]}
	for _, word := range host[1:] {
		if origins := r.origins[word]; len(origins) > 0 {
			word, r.origins[word] = origins[0], origins[1:]
		} else if r.isDropped(word) {
			continue
		}
		r.link.Host = append(r.link.Host, word)
	}
}

// targetID spells a processor with those of its features that belong in a target ID.
func targetID(processor string, features []string) string {
	for _, feature := range features {
		if isTargetIDFeature(feature) {
			processor += ":" + feature[1:] + feature[:1]
		}
	}
	return processor
}

func isTargetIDFeature(feature string) bool {
	return slices.Contains([]string{"+xnack", "-xnack", "+sramecc", "-sramecc"}, feature)
}

// job is a tool and its arguments.
type job []string

func (j job) tool() string { return toolchain.Unversioned(filepath.Base(j[0])) }

// after returns the word that follows the last use of flag.
func (j job) after(flag string) string {
	values := j.allAfter(flag)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

func (j job) allAfter(flag string) []string {
	var values []string
	for i, word := range j[1:] {
		if j[i] == flag {
			values = append(values, word)
		}
	}
	return values
}

// joined returns the rest of the first word that starts with prefix.
func (j job) joined(prefix string) string {
	for _, word := range j {
		if value, ok := strings.CutPrefix(word, prefix); ok {
			return value
		}
	}
	return ""
}

func (j job) output() string { return j.after("-o") + j.after("--output-file") }

// bundlerOutputs returns at most n paths. Clang 14 joins them with commas, and
// does not escape those within a path. The paths have one folder and one stem,
// so each holds equally many.
func (j job) bundlerOutputs(n int) []string {
	var outputs []string
	for _, word := range j {
		if path, ok := strings.CutPrefix(word, "-output="); ok {
			outputs = append(outputs, path)
		} else if list, ok := strings.CutPrefix(word, "-outputs="); ok {
			parts := strings.Split(list, ",")
			for path := range slices.Chunk(parts, max(1, len(parts)/n)) {
				outputs = append(outputs, strings.Join(path, ","))
			}
		}
	}
	return outputs[:min(n, len(outputs))]
}
