package driver

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"fatlink/bundler"
	"fatlink/devicelink/backend"
	"fatlink/internal/diag"
)

// deviceFlag applies the option at args[0] if it is one of clang-linker-wrapper's
// for device links or packaging. It returns how many words the option takes, or
// 0 for any other word. None of these options goes on to the host linker.
func deviceFlag(opts *backend.Options, args []string) (consumed int, err error) {
	option, ok := strings.CutPrefix(args[0], "-")
	if !ok {
		return 0, nil
	}
	name, value, joined := strings.Cut(strings.TrimPrefix(option, "-"), "=")
	switch {
	case joined:
		known, err := deviceValue(opts, name, value)
		if err != nil {
			return 0, diag.Errorf(args[0], "%w", err)
		}
		ok = known
	case name == "mllvm":
		if len(args) < 2 {
			return 0, diag.Errorf(args[0], "needs a value").WithFix("put LLVM's option after it")
		}
		opts.LLVMArgs = append(opts.LLVMArgs, args[1])
		return 2, nil
	default:
		ok = deviceSwitch(opts, name)
	}
	if !ok {
		return 0, nil
	}
	return 1, nil
}

func deviceSwitch(opts *backend.Options, name string) (known bool) {
	switch name {
	case "device-debug":
		opts.CompilerArgs = append(opts.CompilerArgs, backend.Arg{Value: "-g"})
	case "embed-bitcode":
		opts.EmbedBitcode = true
	case "no-lto":
		opts.NoLTO = true
	case "clang-backend":
		opts.ClangBackend = true
	case "compress":
		opts.Compress = true
	case "whole-program": // each link works it out for itself
	case "no-canonical-prefixes": // tells LLVM's wrapper where its tools are; we ask clang
	default:
		return false
	}
	return true
}

func deviceValue(opts *backend.Options, name, value string) (known bool, err error) {
	switch name {
	case "device-compiler", "compiler-arg":
		opts.CompilerArgs = append(opts.CompilerArgs, addressedArg(value))
	case "device-linker", "linker-arg":
		opts.LinkerArgs = append(opts.LinkerArgs, addressedArg(value))
	case "builtin-bitcode":
		opts.BuiltinBitcode = append(opts.BuiltinBitcode, addressedArg(value))
	case "bitcode-library":
		id, path, ok := strings.Cut(value, "=")
		target := bundler.ParseID(id).Target
		if !ok || target.Triple == "" {
			return true, errors.New("the form is KIND-TRIPLE-ARCH=PATH")
		}
		opts.LinkerArgs = append(opts.LinkerArgs, backend.Arg{Triple: target.Triple, Arch: target.Arch, Value: path})
	case "opt-level":
		if !slices.Contains([]string{"O0", "O1", "O2", "O3"}, value) {
			return true, errors.New("the level is one of O0, O1, O2 and O3")
		}
		opts.CompilerArgs = append(opts.CompilerArgs, backend.Arg{Value: "-" + value})
	case "ptxas-arg":
		const nvptx = "nvptx64-nvidia-cuda"
		opts.CompilerArgs = append(opts.CompilerArgs, backend.Arg{Triple: nvptx, Value: "-Xcuda-ptxas"}, backend.Arg{Triple: nvptx, Value: value})
	case "mllvm", "offload-opt":
		opts.LLVMArgs = append(opts.LLVMArgs, value)
	case "pass-remarks", "pass-remarks-missed", "pass-remarks-analysis":
		opts.LLVMArgs = append(opts.LLVMArgs, "-"+name+"="+value)
	case "cuda-path":
		opts.CUDAPath = value
	case "compression-level":
		if opts.CompressionLevel, err = strconv.Atoi(value); err != nil {
			return true, errors.New("the level is not a number")
		}
	default:
		return false, nil
	}
	return true, nil
}

// addressedArg reads [TRIPLE=]ARGUMENT. An argument may hold "=" itself, as in
// --defsym x=1 or -z max-page-size=4096, so a triple is known by its machine.
func addressedArg(text string) backend.Arg {
	triple, value, ok := strings.Cut(text, "=")
	machine, _, _ := strings.Cut(triple, "-")
	families := []string{"amdgcn", "amdgpu", "nvptx", "spir", "x86", "i386", "i686", "aarch64", "arm", "ppc", "powerpc", "riscv", "s390x", "systemz", "loongarch"}
	isMachine := slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(machine, family) })
	isTriple := isMachine || machine != "" && strings.Contains(triple, "-unknown-")
	if !ok || !isTriple || strings.Contains(triple, "/") {
		return backend.Arg{Value: text}
	}
	return backend.Arg{Triple: triple, Value: value}
}
