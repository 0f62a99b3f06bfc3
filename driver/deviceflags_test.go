package driver

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fatlink/devicelink/backend"
)

func TestDeviceFlag(t *testing.T) {
	type (
		options = backend.Options
		args    = []backend.Arg
	)
	const amd, nvidia = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
	for line, want := range map[string]options{
		"--opt-level=O3": {CompilerArgs: args{{Value: "-O3"}}},
		"--device-debug": {CompilerArgs: args{{Value: "-g"}}},
		"--device-compiler=" + amd + "=-flto=thin": {CompilerArgs: args{{Triple: amd, Value: "-flto=thin"}}},
		"--device-compiler=--cuda-path=/a=b":       {CompilerArgs: args{{Value: "--cuda-path=/a=b"}}},
		"-device-linker=--opt=value":               {LinkerArgs: args{{Value: "--opt=value"}}},
		"--device-linker=max-page-size=4096":       {LinkerArgs: args{{Value: "max-page-size=4096"}}},
		"--device-linker=arm/libx=1.a":             {LinkerArgs: args{{Value: "arm/libx=1.a"}}},
		"--device-linker=nvptx64=-lx":              {LinkerArgs: args{{Triple: "nvptx64", Value: "-lx"}}},
		"--device-linker=ve-unknown-linux=-lx":     {LinkerArgs: args{{Triple: "ve-unknown-linux", Value: "-lx"}}},
		"--bitcode-library=hip-" + amd + "-gfx9=x": {LinkerArgs: args{{Triple: amd, Arch: "gfx9", Value: "x"}}},
		"--builtin-bitcode=" + nvidia + "=x.bc":    {BuiltinBitcode: args{{Triple: nvidia, Value: "x.bc"}}},
		"--ptxas-arg=-v":                           {CompilerArgs: args{{Triple: nvidia, Value: "-Xcuda-ptxas"}, {Triple: nvidia, Value: "-v"}}},
		"-mllvm -unroll-count=2":                   {LLVMArgs: []string{"-unroll-count=2"}},
		"--offload-opt=-pass-remarks=inline":       {LLVMArgs: []string{"-pass-remarks=inline"}},
		"--pass-remarks-missed=inline":             {LLVMArgs: []string{"-pass-remarks-missed=inline"}},
		"--cuda-path=/opt/cuda":                    {CUDAPath: "/opt/cuda"},
		"-compress":                                {Compress: true},
		"--compression-level=9":                    {CompressionLevel: 9},
		"--embed-bitcode":                          {EmbedBitcode: true},
		"--no-canonical-prefixes":                  {},
	} {
		var got options
		words := strings.Fields(line)
		consumed, err := deviceFlag(&got, append(words, "next.o"))
		if diff := cmp.Diff(want, got); err != nil || consumed != len(words) || diff != "" {
			t.Errorf("%s: took %d words, error %v\n%s", line, consumed, err, diff)
		}
	}
}

func TestDeviceFlagLeavesTheHostLinkersWords(t *testing.T) {
	for _, word := range []string{"compress", "--compress-debug-sections=zlib", "-m", "-", "--", "", "---compress", "--cuda-path"} {
		if consumed, err := deviceFlag(&backend.Options{}, []string{word, "next.o"}); consumed != 0 || err != nil {
			t.Errorf("%q: took %d words, error %v", word, consumed, err)
		}
	}
}

func TestDeviceFlagRefusesBadValues(t *testing.T) {
	for _, word := range []string{"-mllvm", "--opt-level=O9", "--compression-level=high", "--bitcode-library=x.bc"} {
		if _, err := deviceFlag(&backend.Options{}, []string{word}); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%q: error %v", word, err)
		}
	}
}

func FuzzDeviceFlag(f *testing.F) {
	f.Add("--device-linker=amdgcn-amd-amdhsa=-s")
	f.Add("--bitcode-library=hip-amdgcn-amd-amdhsa-gfx90a:xnack+=x.bc")
	f.Fuzz(func(t *testing.T, word string) {
		if consumed, _ := deviceFlag(&backend.Options{}, []string{word}); consumed > 1 {
			t.Errorf("took %d words of one", consumed)
		}
	})
}

func TestUsersLLVMOptionsReachAHostLLDToo(t *testing.T) {
	for linker, want := range map[string]string{"/bin/ld.lld": "a.o -mllvm -users", "/bin/ld": "a.o"} {
		req, err := parseWrapperArgs(strings.Fields("-mllvm -clangs --wrapper-verbose --linker-path=" + linker + " a.o -mllvm -users -verbose"))
		if err != nil {
			t.Fatal(err)
		}
		if host, device := strings.Join(req.args, " "), strings.Join(req.device.LLVMArgs, " "); host != want || device != "-clangs -users" {
			t.Errorf("%s gets %q, want %q; the devices get %q", linker, host, want, device)
		}
	}
}
