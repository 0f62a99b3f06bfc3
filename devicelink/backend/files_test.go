package backend

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFilesRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, content := range map[string]string{
		"a/libx.a": "!<arch>\n", "b/libx.a": "!<arch>\n", "b/odd.name": "!<arch>\n", "b/libthin.a": "!<thin>\n",
		"x.bc": "BC\xc0\xde", "script.ld": "INPUT(x.bc)", "data.txt": "text",
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	const uncacheable = "?"
	for line, want := range map[string]string{
		"-shared -plugin-opt=O2 --lto-partitions=8 -o x.bc":  "",
		"--cuda-path=a -mllvm -amdgpu-early-inline-all=true": "",
		"-lx -La --library-path b":                           "a/libx.a b/libx.a",
		"-L b --library=:odd.name x.bc":                      "x.bc b/odd.name",
		"--dynamic-list=data.txt":                            "data.txt",
		"-plugin-opt=-pgo-test=data.txt":                     "data.txt",
		"-Lb -lthin":                                         uncacheable,
		"script.ld":                                          uncacheable,
		"-Tscript.ld":                                        uncacheable,
		"@data.txt":                                          uncacheable,
		"-Map out.map":                                       uncacheable,
		"-mllvm -lto-pass-remarks-output=x":                  uncacheable,
		"--print-symbol-order=x":                             uncacheable,
		"--print-gc-sections=x":                              uncacheable,
		"--print-gc-sections":                                "",
		"--save-temps":                                       uncacheable,
		"--time-trace":                                       uncacheable,
		"--lto-obj-path=x":                                   uncacheable,
		"-plugin-opt=opt-remarks-filename=x":                 uncacheable,
		"--plugin-opt=-info-output-file=x":                   uncacheable,
		"-mllvm=-ir-dump-directory=x":                        uncacheable,
	} {
		reads, ok := filesRead(strings.Fields("ld.lld " + line))
		if ok == (want == uncacheable) || ok && !slices.Equal(reads, strings.Fields(want)) {
			t.Errorf("%s: got %q, %t; want %q", line, reads, ok, want)
		}
	}
}
