package main

import (
	"fmt"
	"strconv"
	"strings"

	"fatlink/internal/testenv"
)

func init() {
	register("legacy/100-objects", hundredFatObjects)
}

// hundredFatObjects is a link for which clang 14 starts a bundler for each object.
func hundredFatObjects(b *bench) {
	const kernels = 99 // and main.o
	llvm, err := testenv.FindLLVM(14)
	b.check(err)
	clang := command{llvm.CC}.with(llvm.OffloadFlags()...)
	objects := library{members: kernels, used: kernels}.byHand()

	b.workload("clang-14-objects", func() {
		b.write("member.c", memberSource)
		b.run(clang.with("-c", "member.c")...)
		template := b.read("member.o")
		var calls strings.Builder
		for n := range kernels {
			b.write(memberFile(n), strings.ReplaceAll(template, serial, memberID(n)))
			fmt.Fprintf(&calls, "  int work_%[1]s(int);\n  sum += work_%[1]s(1);\n", memberID(n))
		}
		b.write("main.c", "#include <stdio.h>\nint main(void) {\n  int sum = 0;\n"+calls.String()+"  printf(\"%d\\n\", sum);\n}\n")
		b.run(clang.with("-c", "main.c")...)
	})

	linkWith := func(name, output string, launcher ...string) contestant {
		program := b.command(command{b.path(output)})
		program.Env = append(program.Environ(), "LD_LIBRARY_PATH="+llvm.Runtime)
		verify := func() error {
			out, err := testenv.Output(program)
			if got, want := strings.TrimSpace(out), strconv.Itoa(2*kernels); err == nil && got != want {
				return fmt.Errorf("%s printed %q, want %q", output, got, want)
			}
			return err
		}
		line := command(launcher).with(clang...).with(objects...).with("-o", output)
		return contestant{name: name, command: line, output: output, verify: verify}
	}
	const nameClang14 = "clang 14"
	b.compare("100 fat objects of clang 14, GNU ld; the whole clang command",
		[]contestant{linkWith(nameFatlink, "fatlink.out", b.fatlink), linkWith(nameClang14, "clang.out")},
		fasterThan(nameClang14, 10))
}
