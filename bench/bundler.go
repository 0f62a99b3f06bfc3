package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"fatlink/bundler"
)

func init() {
	register("bundler/fat-object", benchFatObject)
	register("bundler/rocrand", bundleJobs{library: "rocrand", plain: 3, expand: 1.5, compress: 2}.run)
	register("bundler/rocsparse", bundleJobs{library: "rocsparse", plain: 2, expand: 1.1, compress: 1.3}.run)
	registerHuge("bundler/5GiB", benchHugeBundle)
}

// bundlers gives both tools the same job. An @ in an argument stands for the
// tool's own prefix, so that each has outputs of its own.
func (b *bench) bundlers(output, sameAs string, args ...string) []contestant {
	contest := func(name, prefix, tool string) contestant {
		c := contestant{name: name, command: command{tool}}
		for _, arg := range args {
			c.command = append(c.command, strings.ReplaceAll(arg, "@", prefix))
		}
		c.output = strings.ReplaceAll(output, "@", prefix)
		if sameAs != "" {
			c.verify = func() error {
				if b.read(c.output) != b.read(sameAs) {
					return fmt.Errorf("%s differs from %s", c.output, sameAs)
				}
				return nil
			}
		}
		return c
	}
	return []contestant{
		contest(nameFatlink, "fatlink", filepath.Join(b.hook, "clang-offload-bundler")),
		contest(nameLLVM, "llvm", b.tool("clang-offload-bundler-22")),
	}
}

func benchFatObject(b *bench) {
	b.workload("bundler-fat-object", func() {
		b.write("k.c", "int twice(int x) { return 2 * x; }\n")
		b.run(b.tool("clang-22"), "-c", "k.c", "-o", "host.o")
		b.run(b.tool("clang-22"), "-c", "k.c", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm", "-o", "device.bc")
	})
	b.compare("bundle a small fat object", b.bundlers("@.o", "", "-type=o", "-input=device.bc", "-input=host.o", "-output=@.o",
		"-targets=hip-amdgcn-amd-amdhsa--gfx90a,host-x86_64-pc-linux-gnu"), fasterThan(nameLLVM, 8))
}

// bundleJobs times the bundler on the code objects of a ROCm library's largest
// bundle. The numbers are the speeds to reach, as multiples of LLVM's.
type bundleJobs struct {
	library                 string
	plain, expand, compress float64
}

func (j bundleJobs) run(b *bench) {
	b.workload("bundler-"+j.library, func() { j.generate(b) })
	ids := strings.Fields(b.read("ids"))
	bundle, last := bundleArgs(ids), fmt.Sprintf("part%d", len(ids)-1)
	unbundle := command{"-type=o", "-unbundle", "-targets=" + strings.Join(ids, ",")}
	for i := range ids {
		unbundle = append(unbundle, fmt.Sprintf("-output=@.part%d", i))
	}
	copying := contestant{name: nameFloor, command: command{b.tool("cp"), "plain", "copy"}}
	hashing := contestant{name: nameFloor, command: command{b.tool("md5sum"), "plain"}}
	flatMemory := ownMemoryUnder(25e6)

	b.compare("bundle; the floor is cp", append(b.bundlers("@.plain", "plain", bundle.with("-output=@.plain")...), copying),
		fasterThan(nameLLVM, j.plain), flatMemory)
	b.compare("unbundle; the floor is cp", append(b.bundlers("@."+last, last, unbundle.with("-input=plain")...), copying),
		fasterThan(nameLLVM, j.plain), flatMemory)
	b.compare("list a compressed bundle", b.bundlers("", "", "-type=o", "-list", "-input=compressed"),
		fasterThan(nameLLVM, 8))
	b.compare("unbundle a compressed bundle; the floor is md5sum", append(b.bundlers("@."+last, last, unbundle.with("-input=compressed")...), hashing),
		fasterThan(nameLLVM, j.expand))
	b.compare("compress; the floor is md5sum", append(b.bundlers("@.compressed", "", bundle.with("-compress", "-output=@.compressed")...), hashing),
		fasterThan(nameLLVM, j.compress), sizeWithin(nameLLVM, 1.05))
}

func bundleArgs(ids []string) command {
	args := command{"-type=o", "-bundle-align=4096", "-targets=" + strings.Join(ids, ",")}
	for i := range ids {
		args = append(args, fmt.Sprintf("-input=part%d", i))
	}
	return args
}

// generate takes the largest bundle apart, and lets LLVM join it again.
func (j bundleJobs) generate(b *bench) {
	library, err := bundler.Open(b.tool(j.library))
	if !b.check(err) {
		return
	}
	defer library.Close()
	containers, err := bundler.Containers(library, bundler.AnyComment)
	var largest bundler.Container
	for _, c := range containers {
		if c.Data.Size() > largest.Data.Size() {
			largest = c
		}
	}
	var ids []string
	for i := 0; i < len(largest.IDs) && b.check(err); i++ {
		ids = append(ids, bundler.StoredID(largest.IDs[i], 22))
		err = savePayload(largest, i, b.path(fmt.Sprintf("part%d", i)))
	}
	b.check(err)
	b.write("ids", strings.Join(ids, "\n"))
	llvm := command{b.tool("clang-offload-bundler-22")}.with(bundleArgs(ids)...)
	b.run(llvm.with("-output=plain")...)
	b.run(llvm.with("-output=compressed", "-compress")...)
}

func savePayload(c bundler.Container, entry int, path string) error {
	payloads, err := c.Payloads(entry)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = payloads[0].WriteTo(file)
	return err
}

// benchHugeBundle passes every 32-bit limit. LLVM needs several times the size
// in memory, so it takes no part.
func benchHugeBundle(b *bench) {
	b.workload("bundler-5GiB", func() {
		b.write("part0", "first")
		b.check(os.Truncate(b.path("part0"), 5<<30))
		b.write("part1", "past 4 GiB")
	})
	ids := []string{"hip-amdgcn-amd-amdhsa--gfx906", "hip-amdgcn-amd-amdhsa--gfx90a"}
	roundTrip := func(flags ...string) []contestant {
		c := b.bundlers("out1", "part1", bundleArgs(ids).with(flags...).with("-output=bundle")...)[0]
		c.then = []command{{c.command[0], "-type=o", "-unbundle", "-targets=" + strings.Join(ids, ","), "-input=bundle", "-outputs=/dev/null,out1"}}
		return []contestant{c}
	}
	b.compare("bundle and unbundle", roundTrip(), ownMemoryUnder(25e6))
	b.compare("the same, compressed", roundTrip("-compress"))
	b.check(os.Remove(b.path("bundle")))
}
