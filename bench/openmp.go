package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/internal/testenv"
)

// serial stands for a member's number in the names of a template object. It has
// the width of memberID, so that numbering a copy moves nothing in it.
const serial = "NNNNNN"

// memberSource is a member whose function work_N(x) computes 2x on the device.
const memberSource = `#include <omp.h>
int work_` + serial + `(int x) {
  int cells[64], on_host = 1;
#pragma omp target map(from : cells, on_host)
  {
    on_host = omp_is_initial_device();
#pragma omp parallel for num_threads(1)
    for (int i = 0; i < 64; i++) cells[i] = x * i;
  }
  return on_host ? -1 : cells[2];
}
`

func memberID(n int) string { return fmt.Sprintf("%0*d", len(serial), n) }

func memberFile(n int) string { return "m" + memberID(n) + ".o" }

// openmp is clang 22 with the flags for the CPU device.
func (b *bench) openmp(args ...string) command {
	llvm, err := testenv.FindLLVM(22)
	b.check(err)
	return command{llvm.CC}.with(llvm.OffloadFlags()...).with(args...)
}

// compileOpenMP makes name.o from source.
func (b *bench) compileOpenMP(name, source string, flags ...string) {
	b.write(name+".c", source)
	b.run(b.openmp(flags...).with("-c", name+".c")...)
}

// library describes a program that uses some members of its archives.
type library struct {
	archives, members, used int
	source                  string // of each member; memberSource unless set
	flags                   []string
}

// usedMembers are spread evenly over the archives.
func (l library) usedMembers() []int {
	numbers := make([]int, l.used)
	for i := range numbers {
		numbers[i] = i * l.members / l.used
	}
	return numbers
}

// inputs are the files that a user would name.
func (l library) inputs() []string {
	inputs := []string{"main.o"}
	for i := range l.archives {
		inputs = append(inputs, fmt.Sprintf("lib%d.a", i))
	}
	return inputs
}

// byHand names the used members one by one.
func (l library) byHand() []string {
	inputs := []string{"main.o"}
	for _, n := range l.usedMembers() {
		inputs = append(inputs, memberFile(n))
	}
	return inputs
}

// answer is what the program prints.
func (l library) answer() string { return strconv.Itoa(2 * l.used) }

// generate makes the files of inputs and byHand. One member is compiled, and the
// rest are numbered copies of it.
func (l library) generate(b *bench) {
	source := l.source
	if source == "" {
		source = memberSource
	}
	b.compileOpenMP("member", source, l.flags...)
	template := b.read("member.o")
	used := l.usedMembers()
	for i, archive := range l.inputs()[1:] {
		var files []string
		first := i * l.members / l.archives
		for n := first; n < (i+1)*l.members/l.archives; n++ {
			files = append(files, memberFile(n))
			b.write(memberFile(n), strings.ReplaceAll(template, serial, memberID(n)))
		}
		b.write("members.rsp", strings.Join(files, "\n"))
		b.run(b.tool("llvm-ar-22"), "rcs", archive, "@members.rsp")
		for j, file := range files {
			if !slices.Contains(used, first+j) {
				b.check(os.Remove(b.path(file)))
			}
		}
	}

	var calls strings.Builder
	for _, n := range used {
		fmt.Fprintf(&calls, "  int work_%[1]s(int);\n  sum += work_%[1]s(1);\n", memberID(n))
	}
	b.compileOpenMP("main", "#include <stdio.h>\nint main(void) {\n  int sum = 0;\n"+calls.String()+"  printf(\"%d\\n\", sum);\n}\n", l.flags...)
}

// link is a link of the current workload, which several contestants make.
type link struct {
	b      *bench
	flags  []string
	inputs []string
	answer string // what the program prints
}

// libraryLink generates a library and returns the link of its program, with lld.
func libraryLink(b *bench, name string, lib library) link {
	b.workload(name, func() { lib.generate(b) })
	return link{b, append([]string{useLLD}, lib.flags...), lib.inputs(), lib.answer()}
}

func (l link) clang(output string, flags ...string) command {
	return l.b.openmp(l.flags...).with(flags...).with(l.inputs...).with("-o", output)
}

// whole is the contestant that runs the whole clang command.
func (l link) whole(name, output string, flags ...string) contestant {
	return contestant{name: name, command: l.clang(output, flags...), output: output, verify: l.b.prints(output, l.answer)}
}

// wrapper is the contestant that runs only clang's call of clang-linker-wrapper.
func (l link) wrapper(name, output string, flags ...string) contestant {
	c := l.whole(name, output, flags...)
	// There is no clang above this wrapper for it to find.
	c.env = []string{"FATLINK_CLANG=" + c.command[0]}
	c.command = l.b.lastJob(c.command)
	return c
}

func (l link) fatlink() contestant { return l.wrapper(nameFatlink, "fatlink.out", "-B", l.b.hook) }

func (l link) llvm() contestant { return l.wrapper(nameLLVM, "llvm.out") }

// floor is the two linkers alone. LLVM links the objects in byHand once, and
// leaves the device objects and the registration object that they are given.
func (l link) floor(byHand []string) contestant {
	b := l.b
	c := l.wrapper(nameFloor, "floor.out")
	l.inputs = byHand
	// LLVM passes --save-temps on to the device's linker, and only lld accepts it.
	saving := slices.Insert(b.lastJob(l.clang("saved")), 1, "--save-temps", "--wrapper-verbose", "--device-compiler="+useLLD)
	if b.err != nil {
		return c
	}
	log, err := b.command(saving).CombinedOutput()
	registration, _ := filepath.Glob(b.path("saved*wrapper*.o"))
	if err != nil || len(registration) != 1 {
		b.check(errors.Join(fmt.Errorf("LLVM left no registration object:\n%s", log), err))
		return c
	}

	deviceClang, _, _ := strings.Cut(string(log), "\n")
	deviceLink := b.lastJob(strings.Fields(strings.NewReplacer(`"`, "", useLLD, "", "-Wl,--save-temps", "").Replace(deviceClang)))

	const option = "--linker-path="
	at := slices.IndexFunc(c.command, func(arg string) bool { return strings.HasPrefix(arg, option) })
	hostLink := command{strings.TrimPrefix(c.command[at], option), registration[0]}.with(c.command[at+1:]...)

	c.command, c.then = deviceLink, []command{hostLink}
	return c
}
