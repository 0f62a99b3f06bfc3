package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"fatlink/driver/cli"
	"fatlink/internal/bytesize"
	"fatlink/internal/toolchain"
	"fatlink/plans"
)

func linkers(ctx context.Context) []finding {
	var findings []finding
	for _, name := range []string{"ld", "ld.gold", "ld.lld", "ld.mold"} {
		path, ok := toolchain.Find(name)
		if !ok {
			continue
		}
		if version := answer(ctx, path, "--version"); version != "" {
			findings = append(findings, finding{fine, name, version, ""})
		} else {
			findings = append(findings, finding{fault, name, path + " does not run", "reinstall it"})
		}
	}
	if len(findings) == 0 {
		return []finding{{fault, "ld", "no linker on PATH", "install binutils or lld"}}
	}
	return findings
}

func gpuParts(env *cli.Env) []finding {
	rocm := cmp.Or(env.Getenv("ROCM_PATH"), "/opt/rocm")
	cuda := cmp.Or(env.Getenv("CUDA_PATH"), "/usr/local/cuda")
	nvlink, ok := toolchain.Find("nvlink")
	if !ok {
		nvlink = cuda + "/bin/nvlink"
	}
	return []finding{
		locate("HIP runtime", "for AMD GPUs, install ROCm and set ROCM_PATH",
			rocm+"/lib/libamdhip64.so*", "/usr/lib*/libamdhip64.so*", "/usr/lib/*/libamdhip64.so*"),
		locate("CUDA runtime", "for NVIDIA GPUs, install the CUDA toolkit and set CUDA_PATH",
			cuda+"/lib*/libcudart.so*", "/usr/lib/*/libcudart.so*"),
		locate("nvlink", "for NVIDIA GPUs, put the toolkit's bin folder on PATH, or link with --cuda-path", nvlink),
	}
}

func locate(subject, fix string, patterns ...string) finding {
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
			return finding{fine, subject, matches[0], ""}
		}
	}
	return finding{note, subject, "not found", fix}
}

func cacheState(env *cli.Env, cache *plans.Cache) []finding {
	const fix = "set FATLINK_CACHE to a folder that you can write"
	if cache == nil {
		return []finding{{note, "cache", "there is no home folder, so every link starts afresh", fix}}
	}
	if !writable(env.Facts.Dir) {
		return []finding{{fault, "cache", filepath.Dir(env.Facts.Dir) + " cannot be written, so every link starts afresh", fix}}
	}
	if env.CacheDir == "" {
		return []finding{{note, "cache", "off", "unset FATLINK_CACHE to reuse device links"}}
	}
	stats := cache.Stats()
	text := fmt.Sprintf("%s: %s of %s, %d hits, %d misses",
		stats.Dir, bytesize.Format(stats.Bytes), bytesize.Format(stats.MaxBytes), stats.Hits, stats.Misses)
	return []finding{{fine, "cache", text, ""}}
}

func settings(ctx context.Context, env *cli.Env) []finding {
	var findings []finding
	check := func(subject, value string, ok bool, problem, fix string) {
		if ok {
			findings = append(findings, finding{fine, subject, value, ""})
		} else {
			findings = append(findings, finding{fault, subject, value + " " + problem, fix})
		}
	}
	temp := cmp.Or(env.TempParent, os.TempDir())
	check("temporary files", temp, exists(temp) && writable(temp), "cannot be written", "set FATLINK_TMPDIR to a folder that you can write")
	if env.Clang != "" {
		_, err := toolchain.Open(ctx, env.Clang, env.Facts)
		check("FATLINK_CLANG", env.Clang, err == nil, "is not a clang that runs", "correct it, or unset it")
	}
	if env.Linker != "" {
		_, ok := toolchain.Find(env.Linker)
		check("FATLINK_LD", env.Linker, ok, "is not found", "correct it, or unset it")
	}
	if len(env.Dispatch) > 0 {
		_, ok := toolchain.Find(env.Dispatch[0])
		check("FATLINK_DISPATCH", env.Dispatch[0], ok, "is not found", "put it on PATH, or unset the variable")
	}
	return findings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func writable(folder string) bool {
	if os.MkdirAll(folder, 0o700) != nil {
		return false
	}
	trial, err := os.MkdirTemp(folder, "fatlink-")
	return err == nil && os.Remove(trial) == nil
}
