# The package of either program. The script `build` prepares the folder.
name: ${PROGRAM}
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
description: ${SUMMARY}
section: database
maintainer: The pgpillar project
homepage: https://github.com/pgpillar/pgpillar

contents:
  - {src: root/bin/*, dst: /usr/bin/}
  - {src: root/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: root/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: root/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: root/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: root/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: root/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: "root/share/doc/${PROGRAM}", dst: "/usr/share/doc/${PROGRAM}", type: tree, expand: true}
  - {dst: /etc/pgpillar, type: dir}
  - {src: root/etc/pgpillar/*, dst: /etc/pgpillar/, type: config|noreplace}

scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove

overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [shadow-utils]
rpm:
  buildhost: localhost
