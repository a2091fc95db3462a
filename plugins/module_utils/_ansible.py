"""Run a job as an ordinary Ansible module. No other file of the engine imports Ansible."""

from __future__ import annotations

import os
import select
import signal
import sys
from contextlib import nullcontext

from ansible.module_utils.basic import AnsibleModule
from urllib3._version import __version__ as urllib3_version

from ._call import Call, Job, Query, RemoteRequest, perform
from ._codec import decode, encode
from ._options import Spec, declared
from ._watchdog import stopping_when


def run_as_module(spec: Spec, job: Job) -> None:
    """Run the job, or answer the action plugin's query. Whatever may hold a secret arrives in `request`."""
    module = AnsibleModule(argument_spec=declared(spec), supports_check_mode=True)
    if tuple(map(int, urllib3_version.split(".")[:2])) < (2, 2):  # it would import, and fail halfway
        module.fail_json(msg="The module needs urllib3 2.2 or newer: pip install --upgrade urllib3")
    if not module.params["request"]:
        module.fail_json(msg="The module runs only through its action plugin. Call it as a task.")
    request: RemoteRequest = decode(RemoteRequest, module.params.pop("request"))
    os.environ.update(request.environment)
    if request.directory and os.access(request.directory, os.X_OK):
        os.chdir(request.directory)
    params = module.params | request.private_options
    check = module.check_mode or request.prepared.is_dry_run
    call = Call(params, check, request.diff, os.environ, lambda _: None, request.prepared)

    def answer(call: Call, *_: object) -> None:
        call.report.values["answer"] = encode(decode(Query.by_name[request.query_kind], request.query).run(call))

    # A terminal that hangs up would kill the job with its Lease held. The watchdog sees it too.
    signal.signal(signal.SIGHUP, lambda *_: None)
    with nullcontext() if request.is_async else stopping_when(_has_no_reader):
        result = perform(answer if request.query else job, call)
    if request.is_async:
        for warning in result.pop("warnings", ()):
            module.warn(warning)
    elif "warnings" in result:  # the action plugin needs them as text, for the fleet's report
        result["job_warnings"] = result.pop("warnings")
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def _has_no_reader() -> bool:
    """Tell whether the pipe, socket or terminal that the result would go to was closed at its other end."""
    output = select.poll()
    output.register(sys.stdout, select.POLLHUP)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in output.poll(0))
