package takeover

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/bundler"
)

// The script tests give Read the jobs of real compilers. These are cut down to
// the cases that are slow or awkward to set up there.

const hipJobs = `clang -cc1 -triple x86_64-pc-linux-gnu -o m-host.o -x hip m.hip
clang-offload-bundler -type=o -targets=host-x86_64-pc-linux-gnu,hip-amdgcn-amd-amdhsa-gfx90a:xnack- -input=k.o -output=k-host.o -output=k-gpu.o -unbundle
clang -cc1 -triple amdgcn-amd-amdhsa -fcuda-is-device -target-cpu gfx90a -target-feature -xnack -o m-gpu.i -x hip m.hip
clang -cc1 -triple amdgcn-amd-amdhsa -fcuda-is-device -o m-gpu.bc -x hip-cpp-output m-gpu.i
clang-offload-bundler -unbundle -type=a -input=./libx.a -targets=hip-amdgcn-amd-amdhsa-gfx90a:xnack- -output=x-gpu.a
lld -flavor gnu -m elf64_amdgpu --no-undefined -shared -plugin-opt=mcpu=gfx90a -plugin-opt=O3 -plugin-opt=-mattr=-xnack,+cumode --whole-archive extra.bc -o gpu.out m-gpu.bc k-gpu.o x-gpu.a --no-whole-archive
clang-offload-bundler -type=o -targets=host-x86_64-unknown-linux,hipv4-amdgcn-amd-amdhsa--gfx90a:xnack- -input=/dev/null -input=gpu.out -output=all.hipfb -compress
llvm-mc -o fatbin.o fatbin.mcin
ld -o app m-host.o k-host.o -lx fatbin.o -lamdhip64`

// Under -save-temps, both objects unbundle to one name.
const openMPJobs = `clang-offload-bundler -type=o -targets=host-x86_64-pc-linux-gnu,openmp-x86_64-pc-linux-gnu -inputs=one/a,b.o -outputs=a,b-host.o,a,b-device.o -unbundle
clang-offload-bundler -type=o -targets=host-x86_64-pc-linux-gnu,openmp-x86_64-pc-linux-gnu -inputs=two/a,b.o -outputs=a,b-host.o,a,b-device.o -unbundle
ld -shared -o image a,b-device.o a,b-device.o
clang-offload-wrapper -o wrapper.bc image
clang -cc1 -o wrapper.o -x ir wrapper.bc
ld -o app a,b-host.o a,b-host.o wrapper.o -lomp`

func jobsOf(text string) [][]string {
	var jobs [][]string
	for line := range strings.Lines(text) {
		jobs = append(jobs, strings.Fields(line))
	}
	return jobs
}

func TestReadHIP(t *testing.T) {
	jobs := jobsOf(hipJobs)
	gpu := bundler.NewTarget("amdgcn-amd-amdhsa", "gfx90a:xnack-")
	want := &Link{
		Compiles: [][]string{jobs[0], jobs[2], jobs[3]},
		Units: []*Unit{{
			Source: "m.hip", Host: "m-host.o", HostID: bundler.ParseID("host-x86_64-pc-linux-gnu"),
			Devices: map[bundler.ID]string{{Kind: bundler.HIP, Target: gpu}: "m-gpu.bc"},
		}},
		Host:       strings.Fields("ld -o app m-host.o k.o -lx -lamdhip64"),
		Devices:    []Device{{gpu, strings.Fields("-plugin-opt=O3 --whole-archive extra.bc --no-whole-archive -plugin-opt=-mattr=+cumode")}},
		LLD:        "lld",
		BundleKind: bundler.HIPv4, BundleFlags: []string{"-compress"},
	}
	got, _ := Read(jobs)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadOpenMP(t *testing.T) {
	got, _ := Read(jobsOf(openMPJobs))
	if diff := cmp.Diff(&Link{Host: strings.Fields("ld -o app one/a,b.o two/a,b.o -lomp")}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadLeavesOtherLinks(t *testing.T) {
	if link, ok := Read(jobsOf("clang -cc1 -o a.o a.cu\nld -o app a.o")); ok {
		t.Errorf("took over %+v", link)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(hipJobs)
	f.Add(openMPJobs)
	f.Fuzz(func(t *testing.T, text string) {
		if link, ok := Read(jobsOf(text)); ok && len(link.Host) == 0 {
			t.Error("a link with no linker")
		}
	})
}
