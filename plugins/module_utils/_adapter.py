"""Running a job as an ordinary Ansible module. Nothing below this file imports Ansible."""

from __future__ import annotations

import json
import os

from ansible.module_utils.basic import AnsibleModule
from urllib3._version import __version__ as urllib3_version

from ._call import Call, Job, perform


def run_as_module(job: Job) -> None:
    """The action plugin has validated the options. They arrive as one no_log string, so none of them is logged."""
    module = AnsibleModule({"request": {"type": "str", "required": True, "no_log": True}}, supports_check_mode=True)
    if tuple(map(int, urllib3_version.split(".")[:2])) < (2, 2):  # it would import, and fail halfway
        module.fail_json(msg="The module needs urllib3 2.2 or newer: pip install --upgrade urllib3")
    request = json.loads(module.params["request"])
    os.environ.update(request["environment"])
    if request["directory"] and os.access(request["directory"], os.X_OK):
        os.chdir(request["directory"])
    result = perform(job, Call(request["params"], module.check_mode, request["diff"], os.environ, lambda _: None))
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
