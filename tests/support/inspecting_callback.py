"""A callback plugin that lists whatever of the collection's has got into Ansible, Jinja or the interpreter."""

import gc
import json
import signal
import sys
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType

from ansible.plugins.callback import CallbackBase

_HOSTS = ("ansible", "jinja2", "signal", "multiprocessing", "importlib", "builtins", "threading", "subprocess")


def _is_ours(value):
    # By type, because the lazy modules of `six` import themselves when asked for anything.
    is_wrapper = issubclass(type(value), (MethodType, classmethod, staticmethod))
    function = value.__func__ if is_wrapper else value.func if type(value) is partial else value
    is_code = issubclass(type(function), (FunctionType, type))
    places = function.__module__ if is_code else "", type(function).__module__
    return any(isinstance(place, str) and "hubspoke" in place for place in places)


def _members():
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _HOSTS:
            for key, value in list(vars(module).items()):
                yield f"{name}.{key}", value
                if issubclass(type(value), type):
                    yield from ((f"{name}.{key}.{member}", one) for member, one in vars(value).items())
    yield from (("sys.meta_path", one) for one in sys.meta_path)
    yield from (("sys.path_hooks", one) for one in sys.path_hooks)
    yield from ((f"signal {number}", signal.getsignal(number)) for number in signal.valid_signals())


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE = 2.0, "aggregate"

    def __init__(self):
        super().__init__()
        self._collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()

    def v2_playbook_on_stats(self, stats):
        members = list(_members())
        ours = [name for name, value in members if _is_ours(value)]
        ours += ["gc"] * (self._collector != (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()))
        Path(__file__).with_name("inspection.json").write_text(json.dumps({"ours": ours, "inspected": len(members)}))
