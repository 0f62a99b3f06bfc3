# packaging/build runs nfpm in a folder that holds the unpacked tarball as "tree".
name: fatlink
arch: ${GOARCH}
platform: linux
version: ${VERSION}
section: devel
priority: optional
maintainer: fatlink
description: |-
  link step for clang's OpenMP, HIP and CUDA offloading
  fatlink replaces clang-linker-wrapper, clang-offload-bundler and
  llvm-offload-binary. Put "fatlink" before a link command, or give clang
  the option -B /usr/lib/fatlink/hook.
suggests:
  - clang
  - lld
contents:
  - src: tree/bin/fatlink
    dst: /usr/bin/fatlink
  - src: tree/lib/fatlink
    dst: /usr/lib/fatlink
    type: tree
  - src: tree/share/doc/fatlink
    dst: /usr/share/doc/fatlink
    type: tree
  - src: tree/share/bash-completion/completions/fatlink
    dst: /usr/share/bash-completion/completions/fatlink
  - src: tree/share/zsh/vendor-completions/_fatlink
    dst: /usr/share/zsh/vendor-completions/_fatlink
  - src: tree/share/fish/vendor_completions.d/fatlink.fish
    dst: /usr/share/fish/vendor_completions.d/fatlink.fish
