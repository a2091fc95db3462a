# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The batch sizes of a staged rollout."""

from __future__ import annotations

DOCUMENTATION = r"""
name: batches
short_description: The batch sizes of a staged rollout
version_added: 0.2.0
author: The hubspoke.k8s maintainers
description:
  - Turns C(hubspoke_serial) into a list for a play's C(serial), also when it arrives as text from C(-e) or a survey.
  - The list is empty if all hosts go at once, as with V(0), V([0]), V([]), V(false), V(null) and empty text.
options:
  _input:
    description: A number, a percentage, a list of them, or the text of any of those.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Deploy batch by batch
  hosts: edge
  gather_facts: false
  serial: "{{ hubspoke_serial | default(0) | hubspoke.k8s.batches }}"
  roles:
    - hubspoke.k8s.deploy
"""

RETURN = r"""
_value:
  description: The sizes, as numbers and percentages.
  type: list
  elements: raw
"""

from collections.abc import Callable

from ..plugin_utils._input.serial import batch_sizes


class FilterModule:
    def filters(self) -> dict[str, Callable[[object], list[int | str]]]:
        return {"batches": batch_sizes}
