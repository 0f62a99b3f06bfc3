package driver

import (
	"slices"
	"strings"
	"testing"

	"fatlink/internal/respfile"
)

func TestCompilerLine(t *testing.T) {
	for _, test := range []struct {
		line           string
		links          bool
		output, linker string
	}{
		{"a.o", true, "", ""},
		{"-c a.c -o a.o", false, "a.o", ""},
		{"a.o -Xlinker -E -o -c", true, "-c", ""},
		{"-ofirst --output=second -- -c", true, "second", ""},
		{"-fuse-ld=gold -fuse-ld=lld-19 a.o", true, "", "ld.lld-19"},
		{"--ld-path=/opt/mold -fuse-ld=lld a.o", true, "", "/opt/mold"},
		{"--ld-path=hook/ld.fatlink -fuse-ld=/opt/ld a.o", true, "", "/opt/ld"},
	} {
		line, err := parseCompilerLine(strings.Fields(test.line))
		if err != nil || line.links() != test.links || line.output() != test.output || line.linker() != test.linker {
			t.Errorf("%s: links %v, output %q, linker %q, %v", test.line, line.links(), line.output(), line.linker(), err)
		}
	}
}

func TestToolOf(t *testing.T) {
	for name, want := range map[string]string{
		"fatlink": "", "fatlink-1.0": "", "world": "",
		"x86_64-pc-linux-gnu-clang-linker-wrapper": wrapperName,
		"clang-offload-bundler-22":                 bundlerName,
		"llvm-offload-binary.exe":                  packagerName,
		"ld":                                       standInName,
		"ld.lld-19":                                standInName,
		"aarch64-linux-gnu-ld.gold":                standInName,
	} {
		if got := toolOf(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzCompilerLine(f *testing.F) {
	f.Add("-B hook -o app -Xlinker -c --target=aarch64 -- -x")
	f.Fuzz(func(t *testing.T, text string) {
		args := respfile.Split(strings.ReplaceAll(text, "@", ""))
		line, err := parseCompilerLine(args)
		var words []string
		for _, item := range line.items {
			words = append(words, item.words()...)
		}
		if err != nil || !slices.Equal(words, args) {
			t.Errorf("%q became %q, %v", args, words, err)
		}
	})
}
