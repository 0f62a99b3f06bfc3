package ldscript

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `/* a library */ # of two parts
OUTPUT_FORMAT("elf64-x86-64", "elf64-x86-64", "elf64-x86-64")
GROUP ( /lib/libc.so.6 , "my lib.a" AS_NEEDED ( -lm ) =/é.a )
SEARCH_DIR("=/opt"); EXTERN(a, b c) ENTRY(begin)
INCLUDE more.ld
alias = ALIGN(8) + real - SIZEOF(.text) + (DEFINED(x) ? 0x10 : other);
PROVIDE(unused = 1);
SECTIONS { .text : { */*.o(.text) KEEP(*("}")) PROVIDE(old = new); top = .; } /* } */ } INSERT AFTER .data;
INPUT(last.o)`

func TestParse(t *testing.T) {
	want := []Command{
		{Verb: OutputFormat, Name: "elf64-x86-64"},
		{Verb: Group, Files: []File{{Name: "/lib/libc.so.6"}, {Name: "my lib.a"}, {Name: "-lm", AsNeeded: true}, {Name: "=/é.a"}}},
		{Verb: SearchDir, Name: "=/opt"},
		{Verb: Symbols, Needs: []string{"a", "b", "c"}},
		{Verb: Entry, Name: "begin"},
		{Verb: Include, Name: "more.ld"},
		{Verb: Symbols, Defines: []string{"alias"}, Needs: []string{"real", "other"}},
		{Verb: Alias, Name: "old", Needs: []string{"new"}, Provided: true},
		{Verb: Input, Files: []File{{Name: "last.o"}}},
	}
	for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n"), "\ufeff" + sample} {
		got, err := Parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v, difference:\n%s", err, diff)
		}
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	for _, text := range []string{"\nGROUP(a.a", "\nSECTIONS {", "\nnot a script", "\nx = y", "\n\x7fELF"} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("Parse(%q) = %v", text, err)
		}
	}
}

func TestParseAssignment(t *testing.T) {
	want := Command{Verb: Symbols, Defines: []string{"t"}, Needs: []string{"s"}}
	if diff := cmp.Diff(want, ParseAssignment("t=s+4")); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		ParseAssignment(text)
		if commands, _ := Parse(text); len(commands) > len(text) {
			t.Errorf("%d commands from %d bytes", len(commands), len(text))
		}
	})
}
