package ldline

import (
	"slices"
	"strings"
	"testing"

	"fatlink/hostlink/linker"
	"fatlink/internal/facts"
	"fatlink/internal/testenv"
)

// describe gives each item as name=value.
func describe(line *Line) string {
	var items []string
	for _, item := range line.Items {
		items = append(items, strings.TrimSuffix(item.Name+"="+item.Value, "="))
	}
	return strings.Join(items, " ")
}

func TestParse(t *testing.T) {
	store := facts.Store{Dir: t.TempDir()}
	for _, test := range []struct{ linker, line, want string }{
		{"ld.bfd", "-lm -l m --library=m --library m -l:a.a -L=/d", "library=m library=m library=m library=m library=:a.a library-path==/d"},
		{"ld.bfd", "-export-dynamic -eh-frame-hdr -emain -ufoo -unique a.o", "export-dynamic eh-frame-hdr entry=main undefined=foo unique =a.o"},
		{"ld.bfd", "--whole-arch --export-dynamic a.a --undef x", "whole-archive export-dynamic =a.a undefined=x"},
		{"ld.bfd", "-Map a.o --exclude-libs b.a --build-id c.o", "Map=a.o exclude-libs=b.a build-id =c.o"},
		{"ld.bfd", "--sysroot s --sysroot=t -G 8 -G a.o", "ignored-sysroot=s sysroot=t G=8 G =a.o"},
		{"ld.bfd", "-( a.a -) -dn -r -- b.o", "start-group =a.a end-group Bstatic relocatable --"},
		{"ld.bfd", "-melf_x86_64 -Ttext 0 -Ts.ld -znow -oapp -o", "m=elf_x86_64 Ttext=0 script=s.ld z=now output=app output"},
		{"ld.gold", "--icf all --threads a.o", "icf=all threads =a.o"},
		{"ld.lld-22", "--icf a.o --threads 2 --sysroot s -mllvm -x", "icf =a.o threads=2 sysroot=s mllvm=-x"},
		{"ld.lld-22", "--whole-arch -library-path d -soname a.o", "whole-arch library-path=d soname=a.o"},
		{"mold", "--unique a.o --package-metadata b.o c.o", "unique=a.o package-metadata=b.o =c.o"},
	} {
		ld, err := linker.Identify(t.Context(), testenv.Tool(t, test.linker), store)
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(Parse(t.Context(), ld, strings.Fields(test.line))); got != test.want {
			t.Errorf("%s %s\n got %s\nwant %s", test.linker, test.line, got, test.want)
		}
	}
}

func FuzzEveryArgumentIsKept(f *testing.F) {
	f.Add("-o app -lm --start-group a.a - -- -z")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		var again []string
		for _, item := range Parse(t.Context(), linker.None(), args).Items {
			again = append(again, item.Args...)
		}
		if !slices.Equal(again, args) {
			t.Errorf("%q became %q", args, again)
		}
	})
}
