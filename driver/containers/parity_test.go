package containers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// randomTargets has one host, anywhere, among spellings that LLVM 22 stores without loss.
func (l *lab) randomTargets() []string {
	devices := []string{
		hipID + "gfx906", "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-", "hip-amdgcn-amd-amdhsa-unknown-gfx1030",
		hipID + "gfx9-generic", "openmp-amdgcn-amd-amdhsa--gfx942:xnack-", "openmp-nvptx64-nvidia-cuda--sm_70",
		"openmp-nvptx64-nvidia-cuda-sm_80", "openmp-x86_64-pc-linux-gnu", "hip-spirv64-amd-amdhsa--amdgcnspirv",
	}
	l.random.Shuffle(len(devices), func(i, j int) { devices[i], devices[j] = devices[j], devices[i] })
	devices = devices[:1+l.random.IntN(5)]
	host := pick(l, hostID, hostID+"-", "host-x86_64--linux-gnu", "host-x86_64-unknown-linux--", "host-x86_64-pc-windows-msvc")
	return slices.Insert(devices, l.random.IntN(len(devices)+1), host)
}

// randomJob writes inputs, and gives the arguments that bundle them and that
// unbundle them again, less the bundle's name.
func (l *lab) randomJob(fileType string) (payloads, bundle, unbundle []string) {
	targets := l.randomTargets()
	for i := range targets {
		payloads = append(payloads, l.noise())
		l.write(fmt.Sprint("in", i), payloads[i])
	}
	common := []string{"-type=" + fileType, "-targets=" + strings.Join(targets, ",")}
	return payloads, slices.Concat(common, numbered("-input=in", len(targets))),
		slices.Concat(common, numbered("-output=out", len(targets)), []string{"-unbundle"})
}

func (l *lab) unbundled(payloads []string) {
	l.Helper()
	for i, want := range payloads {
		l.holds(fmt.Sprint("out", i), want)
		l.write(fmt.Sprint("out", i), "stale")
	}
}

func TestBundlesHaveLLVMsBytes(t *testing.T) {
	l := newLab(t)
	for range 3 {
		for _, fileType := range []string{"i", "ii", "cui", "hipi", "d", "ll", "s", "bc", "o", "gch", "ast"} {
			payloads, bundle, unbundle := l.randomJob(fileType)
			bundle = append(bundle, "-bundle-align="+pick(l, "1", "3", "0x10", "4096"), "-output=-")
			want := l.llvm(bundle...)
			l.equal(fmt.Sprint(bundle), l.ours(Bundler, bundle...), want)
			l.stdin = want
			l.ours(Bundler, append(unbundle, "-input=-")...)
			l.unbundled(payloads)
		}
	}
}

func TestCompressedBundlesCrossRead(t *testing.T) {
	l := newLab(t)
	for i, fileType := range []string{"bc", "o", "s", "ll"} {
		version := []string{"2", "3"}[i%2]
		t.Setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
		l.variables["COMPRESSED_BUNDLE_FORMAT_VERSION"] = version
		payloads, bundle, unbundle := l.randomJob(fileType)
		l.bothWays(func(write, read func(...string) string) {
			write(append(bundle, "-compress", fmt.Sprint("-compression-level=", 1+4*i), "-output=z")...)
			l.equal("header", l.read("z")[:5], "CCOB"+string(version[0]-'0'))
			read(append(unbundle, "-input=z")...)
			l.unbundled(payloads)
		})
	}
}

func TestLLVMReadsEveryCompression(t *testing.T) {
	l := newLab(t)
	l.write("in", strings.Repeat("code", 50_000))
	for _, method := range []string{"zstd", "zlib"} {
		for revision := 1; revision <= 3; revision++ {
			l.bundle(BundleCmd{Entries: []string{"gfx90a=in"}, Output: "z", Compress: true, Method: method, Revision: revision})
			l.llvm("-type=bc", "-unbundle", "-targets="+hipID+"gfx90a", "-input=z", "-output=out")
			l.holds("out", l.read("in"))
		}
	}
}

func TestFatObjectsCrossRead(t *testing.T) {
	l := newLab(t)
	l.write("device", "device code")
	l.write("zero", "\x00")
	for _, triple := range []string{
		"x86_64-unknown-linux-gnu", "i386-unknown-linux-gnu", "powerpc-unknown-linux-gnu", "powerpc64-unknown-linux-gnu", "x86_64-pc-windows-msvc",
	} {
		l.compile("host.o", "f", "--target="+triple, "-g", "-ffunction-sections")
		dump := func(file string) string {
			_, contents, _ := strings.Cut(l.run("llvm-objdump-22", "-drt", file), "file format")
			return contents
		}
		targets := "-targets=" + hipID + "gfx90a,host-" + triple
		l.bothWays(func(write, read func(...string) string) {
			write("-type=o", targets, "-input=device", "-input=host.o", "-output=fat.o")
			read("-type=o", targets, "-input=fat.o", "-output=device.out", "-output=host.out", "-unbundle")
			l.holds("device.out", "device code")
			l.equal(triple+": host", dump("host.out"), dump("host.o"))
		})
		l.equal(triple+": bundle sections in the host", l.ours(Bundler, "-type=o", "-list", "-input=host.out"), "")

		// A device's one zero byte is no placeholder, and a new entry replaces the old.
		l.ours(Bundler, "-type=o", targets, "-input=zero", "-input=fat.o", "-output=fat.o")
		l.equal(triple+": replaced", l.ours(Bundler, "-type=o", "-targets="+hipID+"gfx90a", "-input=fat.o", "-output=-", "-unbundle"), "\x00")
		l.equal(triple+": IDs", l.ours(Bundler, "-type=o", "-list", "-input=fat.o"), hipID+"gfx90a\nhost-"+triple+"-\n")
	}
}

func TestArchivesHaveLLVMsBytes(t *testing.T) {
	l := newLab(t)
	l.compile("host.o", "h")
	l.compile("a.bc", "a", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm")
	l.compile("b.o", "b")
	l.write("text", "odd")
	const cpu, nvidia = "openmp-x86_64-pc-linux-gnu", "openmp-nvptx64-nvidia-cuda--sm_70"
	l.llvm("-type=o", "-targets="+hostID+","+hipID+"gfx90a,"+cpu, "-inputs=host.o,a.bc,b.o", "-output=first.o")
	l.ours(Bundler, "-type=o", "-targets="+hostID+","+hipID+"gfx90a:xnack+,"+nvidia, "-inputs=host.o,a.bc,text", "-output=a.long.member.name.o")
	l.llvm("-type=bc", "-targets=openmp-amdgcn-amd-amdhsa--gfx90a,"+hostID, "-inputs=a.bc,text", "-output=z.bundle", "-compress")
	members := []string{"first.o", "host.o", "a.long.member.name.o", "text", "z.bundle"}
	l.run("llvm-ar-22", append([]string{"rcs", "lib.a"}, members...)...)
	l.run("llvm-ar-22", append([]string{"rcsT", "thin.a"}, members...)...)
	for _, archive := range []string{"lib.a", "thin.a"} {
		for _, target := range []string{hipID + "gfx90a", hipID + "gfx90a:xnack+", hipID + "gfx906", cpu, nvidia} {
			args := []string{"-unbundle", "-type=a", "-input=" + archive, "-targets=" + target, "-allow-missing-bundles", "-hip-openmp-compatible"}
			l.llvm(append(args, "-output=want.a")...)
			l.equal(fmt.Sprint(args), l.ours(Bundler, append(args, "-output=-")...), l.read("want.a"))
		}
	}
	l.ours(Bundler, "-unbundle", "-type=a", "-input=lib.a", "-targets="+hostID, "-output=host.a")
	if index := l.run("llvm-nm-22", "--print-armap", "host.a"); !strings.Contains(index, "h_data in first-"+hostID+"-first.o") {
		t.Errorf("the host archive's index:\n%s", index)
	}
	l.refuses("no compatible code object", Bundler, "-unbundle", "-type=a", "-input=lib.a", "-targets="+hipID+"gfx906", "-output=x.a")
}

func (l *lab) randomImage(index int) string {
	file := fmt.Sprint("image", index, pick(l, ".o", ".bc", ".cubin", ".fatbin", ".s", ".ptx", ".spv", ""))
	l.write(file, pick(l, "", "", "BC\xc0\xde")+l.noise())
	pairs := []string{"file=" + file, "triple=" + pick(l, "amdgcn-amd-amdhsa", "x86_64-pc-linux-gnu", "")}
	for range l.random.IntN(7) {
		pairs = append(pairs, pick(l, "arch=gfx90a", "arch=", "kind=hip", "kind=openmp", "kind=sycl", "kind=cuda", "feature=+ptx88", "feature=-xnack",
			"x", "ab=ch", "key=a=b", "optimization=arch", "a-key-of-twenty-bytes=hsa", "", "file="+file))
	}
	l.random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	return "--image=" + strings.Join(pairs, ",")
}

func TestOffloadBinariesHaveLLVMsBytes(t *testing.T) {
	l := newLab(t)
	for range 40 {
		args := []string{"-o", "-"}
		for i := range l.random.IntN(4) {
			args = append(args, l.randomImage(i))
		}
		l.equal(fmt.Sprint(args), l.ours(Packager, args...), l.run("llvm-offload-binary-22", args...))
	}
}

func TestPackagerExtractsAsLLVMDoes(t *testing.T) {
	l := newLab(t)
	l.compile("a.o", "a")
	l.write("b.ptx", "ptx")
	l.ours(Packager, "-o", "raw.bin", "--image=file=a.o,triple=cpu,kind=openmp", "--image=file=b.ptx,triple=gpu,arch=sm_80,kind=cuda",
		"--image=file=a.o,triple=gpu,arch=sm_90,kind=hip")
	embed := []string{"-Xclang", "-fembed-offload-object=raw.bin"}
	l.compile("elf.o", "f", embed...)
	l.compile("coff.obj", "f", append(embed, "--target=x86_64-pc-windows-msvc")...)
	l.compile("lto.o", "f", append(embed, "-flto")...)
	l.run("llvm-ar-22", "rcs", "lib.a", "elf.o", "a.o", "lto.o")
	home, _ := os.Getwd()
	for _, input := range []string{"raw.bin", "elf.o", "coff.obj", "lto.o", "lib.a"} {
		args := []string{filepath.Join(home, input), "--image=triple=gpu", "--image=kind=openmp", "--image=file=one,arch=sm_80", "--image=arch=none"}
		files := func(extract func()) (all string) {
			t.Chdir(t.TempDir())
			extract()
			names, _ := filepath.Glob("*")
			for _, name := range names {
				all += name + ": " + l.read(name) + "\n"
			}
			return all
		}
		l.equal(input, files(func() { l.ours(Packager, args...) }), files(func() { l.run("llvm-offload-binary-22", args...) }))
	}
	args := []string{filepath.Join(home, "lib.a"), "--archive", "--image=file=out.a,triple=cpu"}
	l.run("llvm-offload-binary-22", args...)
	want := l.read("out.a")
	l.ours(Packager, args...)
	l.holds("out.a", want)
}
