# The .deb and .rpm packages. release/build sets the variables.
name: spindle
arch: ${ARCH}
version: ${VERSION}
section: net
priority: optional
maintainer: The Spindle Authors
license: MIT
description: |-
  Tagged messages over shared memory, RDMA and TCP
  The spindle command starts parallel jobs, measures connections, and shows
  what programs that use the Spindle library are waiting for.

rpm:
  # The default is the name of the machine that builds.
  buildhost: localhost

# Plugins load their libraries when a node opens, and step aside where those are missing.
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})"]
    suggests: [libibverbs1, ibverbs-providers, libucx0, libfabric1]
  rpm:
    depends: ["glibc >= ${GLIBC}"]
    suggests: [libibverbs, ucx, libfabric]

contents:
  - src: ${FILES}/spindle
    dst: /usr/bin/spindle
    expand: true
  - src: ${MANUAL}
    dst: /usr/share/man/man1/spindle.1.gz
    expand: true
  - src: ${FILES}/completions/spindle.bash
    dst: /usr/share/bash-completion/completions/spindle
    expand: true
  - src: ${FILES}/completions/spindle.fish
    dst: /usr/share/fish/vendor_completions.d/spindle.fish
    expand: true
  - src: ${FILES}/completions/spindle.zsh
    dst: /usr/share/zsh/vendor-completions/_spindle
    expand: true
    packager: deb
  - src: ${FILES}/completions/spindle.zsh
    dst: /usr/share/zsh/site-functions/_spindle
    expand: true
    packager: rpm
  - src: ${FILES}/LICENSE
    dst: /usr/share/doc/spindle/copyright
    expand: true
    packager: deb
  - src: ${FILES}/THIRD_PARTY_LICENSES
    dst: /usr/share/doc/spindle/THIRD_PARTY_LICENSES
    expand: true
    packager: deb
  - dst: /usr/share/licenses/spindle
    type: dir
    packager: rpm
  - src: ${FILES}/LICENSE
    dst: /usr/share/licenses/spindle/LICENSE
    expand: true
    packager: rpm
    type: license
  - src: ${FILES}/THIRD_PARTY_LICENSES
    dst: /usr/share/licenses/spindle/THIRD_PARTY_LICENSES
    expand: true
    packager: rpm
    type: license
