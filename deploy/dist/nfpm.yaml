# This file describes the .deb and the .rpm. FILES is the folder that the archive is made from too.
name: perch
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The Perch maintainers
homepage: https://github.com/perch/perch
license: MIT
description: |-
  Webhook processor with durable, multi-step handlers
  Perch verifies each webhook, stores it before it responds, and runs your
  handlers for it with retries. A duplicate starts no new work.
recommends: [ca-certificates]

# No file of the data folder, /var/lib/perch, belongs to the package, so nothing ever removes one.
contents:
  - {src: "${FILES}/perch", dst: /usr/bin/perch, expand: true, file_info: {mode: 0755}}
  - {src: "${FILES}/perch.service", dst: /usr/lib/systemd/system/perch.service, expand: true, file_info: &readable {mode: 0644}}
  - {src: "${FILES}/starter/perch.yaml", dst: /etc/perch/perch.yaml, expand: true, type: config|noreplace, file_info: *readable}
  - {src: "${FILES}/starter/cases.yaml", dst: /etc/perch/cases.yaml, expand: true, type: config|noreplace, file_info: *readable}
  - {src: "${FILES}/starter/perch.schema.json", dst: /etc/perch/perch.schema.json, expand: true, type: config, file_info: *readable}
  - {src: env, dst: /etc/perch/env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: "${FILES}/completions/perch.bash", dst: /usr/share/bash-completion/completions/perch, expand: true, file_info: *readable}
  - {src: "${FILES}/completions/perch.fish", dst: /usr/share/fish/vendor_completions.d/perch.fish, expand: true, file_info: *readable}
  - {src: "${FILES}/completions/_perch", dst: /usr/share/zsh/vendor-completions/_perch, expand: true, packager: deb, file_info: *readable}
  - {src: "${FILES}/completions/_perch", dst: /usr/share/zsh/site-functions/_perch, expand: true, packager: rpm, file_info: *readable}
  - {src: "${FILES}/man/*.1", dst: /usr/share/man/man1/, expand: true, file_info: *readable}
  - {src: "${FILES}/*.md", dst: /usr/share/doc/perch/, expand: true, file_info: *readable}
  - {src: "${FILES}/docs", dst: /usr/share/doc/perch/docs, expand: true, file_info: *readable}
  - {src: "${FILES}/examples", dst: /usr/share/doc/perch/examples, expand: true, file_info: *readable}
  - {src: "${FILES}/deploy", dst: /usr/share/doc/perch/deploy, expand: true, file_info: *readable}
  - {src: "${FILES}/test", dst: /usr/share/doc/perch/test, expand: true, file_info: *readable}
  - {src: "${FILES}/LICENSE", dst: /usr/share/doc/perch/copyright, expand: true, packager: deb, file_info: *readable}
  - {src: "${FILES}/LICENSE", dst: /usr/share/licenses/perch/LICENSE, expand: true, file_info: *readable}
  - {src: "${FILES}/THIRD_PARTY_LICENSES", dst: /usr/share/licenses/perch/THIRD_PARTY_LICENSES, expand: true, file_info: *readable}

scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh

overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [/usr/sbin/useradd]}
