#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pin the remote sources of the whole inventory in a lock file."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_lock
short_description: Pin the remote sources of the whole inventory in a lock file
version_added: 0.3.0
author: The hubspoke.k8s maintainers
description:
  - Resolves every range, branch, tag, downloaded chart and URL in C(hubspoke_works), and writes the commits and digests
    to the file that C(hubspoke_lock) names. It reaches repositories as C(hubspoke_repositories) says.
  - It reads those variables for every host of the play, whatever C(--limit) is, so run it once. Hosts may have
    different lock files.
  - It runs on the controller and needs no hub or spoke. If a source cannot be read, it writes nothing.
attributes:
  check_mode:
    description: Writes nothing, and also lists the versions that are newer than a range or tag allows.
    support: full
  diff_mode:
    description: Returns the difference in each lock file.
    support: full
options:
  only:
    description: The names of the only works whose pins to update. All if unset.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Move the shop to the newest version in its range
  hubspoke.k8s.fleet_lock:
    only: [shop]
  run_once: true
"""

RETURN = r"""
sources:
  description: Each source that was resolved, or that is no longer used.
  returned: success
  type: list
  elements: dict
  contains:
    path: {description: The lock file., type: str}
    source: {description: What the works ask for., type: str, sample: "https://git.example.com/shop.git (^1.2)"}
    works: {description: The works that use it., type: list, elements: str}
    outcome: {description: What happened to its pin., type: str, choices: [added, updated, unchanged, removed]}
    before: {description: What the file had. Empty if it had nothing., type: str, sample: v1.2.0 (4f2a9c1d07be)}
    after: {description: What it stands for now. Empty if it was removed., type: str, sample: v1.3.1 (b81e07a3c5d2)}
    beyond:
      description: In check mode, the newest version if that is newer than the range or tag allows.
      type: str
      sample: v2.0.0
"""

# The action plugin does all the work. Without imports or annotations, Ansible's checks take this file as documentation.
ARGUMENT_SPEC = {"only": {"type": "list", "elements": "str"}}
