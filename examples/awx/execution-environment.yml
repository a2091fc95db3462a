---
# ansible-builder build --tag registry.example.com/platform/fleet-ee:1
version: 3

images:
  base_image:
    name: registry.example.com/base/el9:latest # replace: an image with dnf, such as CentOS Stream 9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  # The collection names its own Python and system packages, such as git, ssh and gpg.
  galaxy: collections/requirements.yml
  python:
    - cel-expr-python>=0.1.4 # only for CEL expressions

# Put the release binaries that your works need in bin/, beside this file, and take the others out of the last line:
# helm and kustomize for those options, sops for encrypted files, oras for `oci` locations, cosign for `cosign_keys`.
# If you need none, remove additional_build_files and append_final.
additional_build_files:
  - src: bin/*
    dest: bin

additional_build_steps:
  prepend_galaxy:
    - RUN $PKGMGR install -y git-core
  append_final:
    - COPY --chmod=755 _build/bin/ /usr/local/bin/
    - RUN git version && helm version && kustomize version && sops --help >/dev/null && oras version && cosign version
