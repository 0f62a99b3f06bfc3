package containers

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/internal/testenv"
)

// bundle runs fatlink bundle with the defaults that kong would supply.
func (l *lab) bundle(c BundleCmd) {
	l.Helper()
	c.Format, c.Kind = cmp.Or(c.Format, "auto"), cmp.Or(c.Kind, "auto")
	l.ours(func(ctx context.Context, env *cli.Env, _ []string) error { return c.Run(ctx, env) })
}

// store writes a bundle with IDs that no tool would accept. Each payload is its ID.
func (l *lab) store(name string, ids ...string) {
	var entries []bundler.Entry
	for _, id := range ids {
		entries = append(entries, bundler.Entry{ID: id, Data: bundler.FromBytes("", []byte(id))})
	}
	var stored strings.Builder
	if err := bundler.WriteBundle(&stored, entries, bundler.WriteOptions{}); err != nil {
		l.Fatal(err)
	}
	l.write(name, stored.String())
}

func TestTheMostSpecificEntryWins(t *testing.T) {
	l := newLab(t)
	const old, v4 = "hip-amdgcn-amd-amdhsa-", "hipv4-amdgcn-amd-amdhsa--"
	l.store("b", "host-x86_64-unknown-linux", old+"gfx90a", v4+"gfx90a:xnack+", hipID+"gfx90a:xnack+:sramecc+", hipID+"gfx1030",
		hipID+"gfx9999", hipID+"gfx9-generic", "openmp-amdgcn-amd-amdhsa--gfx942")
	for request, want := range map[string]string{
		"host-x86_64-unknown-linux--":    "host-x86_64-unknown-linux",
		hipID + "gfx90a":                 old + "gfx90a",
		hipID + "gfx90a:xnack-":          old + "gfx90a",
		old + "gfx90a:sramecc-:xnack+":   v4 + "gfx90a:xnack+",
		hipID + "gfx90a:sramecc+:xnack+": hipID + "gfx90a:xnack+:sramecc+",
		hipID + "gfx9999":                hipID + "gfx9999",
		old + "gfx906":                   "",
		hipID + "gfx1030:xnack+":         "",
		hipID + "gfx11-generic":          "",
		hipID + "gfx942":                 "",
		hipID:                            "",
	} {
		l.equal(request, l.ours(Bundler, "-unbundle", "-type=bc", "-input=b", "-output=-", "-allow-missing-bundles", "-targets="+request), want)
	}
	l.run("llvm-ar-22", "rc", "lib.a", "b")
	l.refuses("conflicting TargetIDs [gfx90a, gfx90a:xnack+] found in b of lib.a", Bundler,
		"-unbundle", "-type=a", "-input=lib.a", "-output=x.a", "-check-input-archive", "-targets="+hipID+"gfx90a")
}

func TestWrongCommandLines(t *testing.T) {
	l := newLab(t)
	l.write("a", "a")
	l.store("b", hostID)
	const one, two = " -targets=" + hostID, " -targets=" + hostID + "," + hipID + "gfx90a"
	for line, want := range map[string]string{
		"-input=a -output=x" + one:                                                              "-type must be specified",
		"-type=q -input=a -output=x" + one:                                                      "invalid file type",
		"-type=o -input=a" + one:                                                                "no output file",
		"-type=o -input=a -output=x":                                                            "-targets must be",
		"-type=o -input=a -output=x" + two:                                                      "number of input files",
		"-type=o -input=a -outputs=x,y" + one:                                                   "only one output",
		"-type=a -input=a -output=x" + one:                                                      "only supported for unbundling",
		"-type=o -input=a -inputs=a -output=x" + two:                                            "cannot be used together",
		"-type=o -input=a -output=x -bundle-align=0" + one:                                      "at least 1",
		"-type=o -input=a -output=x -compress=maybe" + one:                                      "not a valid value",
		"-type=o -input=a -output=x -check-input-archive":                                       "only be used for unbundling archives",
		"-type=o -input=a -list -unbundle":                                                      "-list cannot",
		"-type=o -input=a -unb":                                                                 "unknown option",
		"-type=o -input=a -output=" + one:                                                       "is empty",
		"-type=o -input":                                                                        "needs a value",
		"-type=o -input=none -output=x" + one:                                                   "none: cannot open",
		"-type=a -input=a -output=x -unbundle" + one:                                            "is not an archive",
		"-type=o -input=b -outputs=x,y -unbundle" + two:                                         "Can't find bundles for " + hipID + "gfx90a",
		"-type=o -inputs=a,a -output=x" + one + one + "-":                                       "duplicate targets",
		"-type=o -input=a -output=x -targets=cuda-nvptx64-a-b":                                  "unknown offloading kind",
		"-type=o -input=a -output=x -targets=hip-z80-a-b":                                       "unknown target triple",
		"-type=o -input=a -output=x -targets=openmp-x86_64-pc-linux-gnu":                        "exactly one host",
		"-type=o -inputs=a,a -output=x -targets=" + hipID + "gfx90a," + hipID + "gfx90a:xnack+": "conflicting targets",
	} {
		l.refuses(want, Bundler, strings.Fields(line)...)
	}
	l.refuses("'file' is a required", Packager, "-o", "x", "--image=triple=t")
	l.refuses("none.o: cannot open", Packager, "-o", "x", "--image=file=none.o")
	l.refuses("cannot be done together", Packager, "-o", "x", "a")
	l.refuses("for --archive", Packager, "a", "--archive", "--image=triple=t")
	if left, _ := filepath.Glob("*"); len(left) != 2 {
		t.Errorf("failures left %q", left)
	}
}

func TestSpellingsAndVariables(t *testing.T) {
	l := newLab(t)
	l.write("-a, é", "text")
	l.write("args", "\ufeff--type bc\r\n-targets\r\n"+hipID+"gfx90a\r\n'-input=-a, é' --output - -### --verbose=false --print-options\r\n")
	plain := l.ours(Bundler, "@args")
	l.variables["OFFLOAD_BUNDLER_COMPRESS"] = "1"
	l.equal("by the variable", l.ours(Bundler, "@args")[:5], "CCOB\x03")
	l.equal("the option wins", l.ours(Bundler, "@args", "-compress=0"), plain)
	for _, fileType := range []string{"i", "ii", "cui", "hipi", "d"} {
		l.equal(fileType+" stays text", l.ours(Bundler, "@args", "-type="+fileType)[:1], "\n")
	}
	l.variables["OFFLOAD_BUNDLER_IGNORE_ENV_VAR"] = "1"
	l.equal("variables ignored", l.ours(Bundler, "@args"), plain)
}

func TestAFailureLeavesOutputsAsTheyWere(t *testing.T) {
	l := newLab(t)
	l.write("in", strings.Repeat("code", 100_000))
	l.bundle(BundleCmd{Entries: []string{"gfx90a=in", "gfx906=in"}, Output: "z", Compress: true})
	good := l.read("z")
	l.write("out", "precious")
	for want, damaged := range map[string]string{
		"damaged at offset 0x18: the contents have the hash": good[:24] + "12345678" + good[32:],
		"runs past the end": good[:len(good)-1],
	} {
		l.write("z", damaged)
		l.refuses(want, Bundler, "-unbundle", "-type=o", "-input=z", "-outputs=out,new", "-targets="+hipID+"gfx90a,"+hipID+"gfx906")
		l.refuses(want, Bundler, "-unbundle", "-type=oo", "-input=z", "-output=out", "-targets="+hipID+"gfx90a")
		l.holds("out", "precious")
	}
	left, _ := filepath.Glob("*")
	if temporary, _ := os.ReadDir(l.variables["TMPDIR"]); len(left) != 3 || len(temporary) > 0 {
		t.Errorf("left behind: %q and %v", left, temporary)
	}
}

func TestAnOrdinaryFileIsItsOwnHost(t *testing.T) {
	l := newLab(t)
	l.compile("plain.o", "f")
	want := l.read("plain.o")
	l.ours(Bundler, "-unbundle", "-type=o", "-input=plain.o", "-outputs=plain.o,device", "-allow-missing-bundles", "-targets="+hostID+","+hipID+"gfx90a")
	l.holds("plain.o", want)
	l.holds("device", "")

	// With no host there is no object to extend, so ELF code objects make a binary bundle.
	l.equal("HIP alone", l.ours(Bundler, "-type=o", "-input=plain.o", "-output=-", "-targets="+hipID+"gfx90a")[:24], bundler.Magic)
}

func TestALongStandardInputCanBeAHost(t *testing.T) {
	l := newLab(t)
	l.write("big.c", "char big[3 << 20] = {1};")
	l.run("clang-22", "-c", "big.c")
	args := []string{"-type=o", "-targets=" + hipID + "gfx90a," + hostID, "-output=-", "-input=big.c"}
	l.stdin = l.read("big.o")
	l.equal("from a pipe", l.ours(Bundler, append(args, "-input=-")...), l.ours(Bundler, append(args, "-input=big.o")...))
}

// pieces unbundles with a list type, and gives the contents of the listed files.
func (l *lab) pieces(fileType, input, target string) (contents []string) {
	l.Helper()
	for name := range strings.Lines(l.ours(Bundler, "-unbundle", "-type="+fileType, "-input="+input, "-targets="+target, "-output=-")) {
		contents = append(contents, l.read(strings.TrimSuffix(name, "\n")))
	}
	return contents
}

func TestPartialLinksAreSplit(t *testing.T) {
	l := newLab(t)
	const target = hipID + "gfx90a"
	l.compile("bitcode", "d", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm")
	l.compile("elf", "d")
	l.write("opaque", "\x00opaque")
	for _, name := range []string{"bitcode", "elf", "opaque"} {
		for _, tool := range []string{"ours", "llvm"} {
			l.compile("host.o", tool+name)
			args := []string{"-type=o", "-targets=" + target + "," + hostID, "-inputs=" + name + ",host.o", "-output=" + tool + "-" + name}
			if tool == "ours" {
				l.ours(Bundler, args...)
			} else {
				l.llvm(args...)
			}
		}
	}
	for _, linker := range []string{"ld.bfd", "ld.lld-22", "ld.gold"} {
		for _, members := range [][]string{
			{"ours-opaque", "ours-elf", "ours-bitcode"}, {"llvm-bitcode", "ours-bitcode", "llvm-elf", "ours-elf"}, {"llvm-elf", "llvm-bitcode"},
		} {
			var want []string
			for _, member := range members {
				want = append(want, l.read(member[len("ours-"):]))
			}
			l.run(linker, append([]string{"-r", "-o", "all.o"}, members...)...)
			l.equal(linker, strings.Join(l.pieces("oo", "all.o", target), "|"), strings.Join(want, "|"))
			l.refuses("-type=oo", Bundler, "-unbundle", "-type=o", "-input=all.o", "-targets="+target, "-output=x")
		}
	}
	l.equal("host of oo", l.ours(Bundler, "-unbundle", "-type=oo", "-input=all.o", "-targets="+hostID, "-output=-"), l.read("all.o"))

	l.run("llvm-ar-22", "rc", "lib.a", "ours-opaque", "host.o", "all.o")
	l.equal("aoo", strings.Join(l.pieces("aoo", "lib.a", target), "|"), l.read("opaque")+"|"+l.read("elf")+"|"+l.read("bitcode"))
	l.equal("list", l.ours(Bundler, "-list", "-type=a", "-input=lib.a"), target+"\n"+hostID+"-\n")

	l.run("ld.bfd", "-r", "-o", "all.o", "ours-elf", "llvm-opaque")
	l.refuses("its sizes add up to", Bundler, "-unbundle", "-type=oo", "-input=all.o", "-targets="+target, "-output=x")

	l.run("ld.bfd", "--unresolved-symbols=ignore-all", "-o", "final", "ours-elf")
	if strings.Contains(l.run("llvm-readelf-22", "-SW", "final"), "OFFLOAD_BUNDLE") {
		t.Error("a final link kept bundle or size sections")
	}
}

func TestBundlesEndToEnd(t *testing.T) {
	l := newLab(t)
	var all, want string
	for i, c := range []BundleCmd{{}, {Compress: true, Revision: 1}, {Compress: true, Revision: 1, Method: "zlib"}, {Compress: true}, {}} {
		payload := strings.Repeat("CCOB"+bundler.Magic, i+1)
		l.write("in", payload)
		c.Entries, c.Output = []string{"gfx90a=in"}, "one"
		l.bundle(c)
		all, want = all+l.read("one")+strings.Repeat("\x00", i%2*4000), want+payload+"|"
	}
	l.write("all", all)
	l.equal("IDs", l.ours(Bundler, "-list", "-type=o", "-input=all"), strings.Repeat(hipID+"gfx90a\n", 5))
	l.equal("payloads", strings.Join(l.pieces("oo", "all", hipID+"gfx90a"), "|")+"|", want)
}

func TestNamesFromInsideAFileStayInTheFolder(t *testing.T) {
	l := newLab(t)
	l.write("k.o", "code")
	l.ours(Packager, "-o", "p.bin", "--image=file=k.o,triple=/../../x,arch=a\n\\b")
	l.ours(Packager, "p.bin")
	l.holds("p-_.._.._x-a__b.0.o", "code")
}

func TestPayloadsThatOnlyStartLikeObjectsAreArchived(t *testing.T) {
	l := newLab(t)
	for _, payload := range []string{"\x7fELFcode", "BC\xc0\xdecode"} {
		l.write("in", payload)
		l.archive("lib.a", l.ours(Bundler, "-type=bc", "-input=in", "-output=-", "-targets="+hipID+"gfx90a"), 2)
		args := []string{"-unbundle", "-type=a", "-input=lib.a", "-targets=" + hipID + "gfx90a"}
		l.llvm(append(args, "-output=want.a")...)
		l.holds("want.a", l.ours(Bundler, append(args, "-output=-")...))
	}
}

func TestANewEntryReplacesOneOfHIPsOtherKind(t *testing.T) {
	l := newLab(t)
	l.compile("fat.o", "f")
	for _, kind := range []string{"hip", "hipv4"} {
		l.write("in", kind)
		l.ours(Bundler, "-type=o", "-inputs=fat.o,in", "-output=fat.o", "-targets="+hostID+","+kind+"-amdgcn-amd-amdhsa--gfx90a")
	}
	l.equal("payload", l.ours(Bundler, "-unbundle", "-type=o", "-input=fat.o", "-output=-", "-targets="+hipID+"gfx90a"), "hipv4")
}

func TestWhatIsWrittenForClang19IsWhatItsBundlerWrites(t *testing.T) {
	l := newLab(t)
	l.write("in", "code")
	forClang19 := func(ctx context.Context, env *cli.Env, args []string) error {
		env.Clang = testenv.Tool(t, "clang-19")
		return Bundler(ctx, env, args)
	}
	for _, id := range []string{"hip-spirv64----generic", "hip-spirv64-amd-amdhsa-unknown-amdgcnspirv", "hip-amdgcn--amdhsa-gfx90a", "hip-amdgcn-amd-amdhsa-unknown-gfx90a"} {
		args := []string{"-type=o", "-inputs=in,in", "-output=-", "-targets=host-x86_64-unknown-linux," + id}
		l.equal(id, l.ours(forClang19, args...), l.run("clang-offload-bundler-19", args...))
	}
	l.variables["COMPRESSED_BUNDLE_FORMAT_VERSION"] = "3"
	l.equal("header", l.ours(forClang19, "-type=o", "-compress", "-input=in", "-output=-", "-targets="+hipID+"gfx90a")[:5], "CCOB\x02")
}
