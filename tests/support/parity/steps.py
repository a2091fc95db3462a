"""Take one chart through its life on both sides."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from support.parity.comparing import Difference, compare, disturbances, hider, hook_order
from support.parity.contenders import Failure
from support.parity.observing import Observer, Outcome
from support.parity.servers import finishing_pods

_SHOWN_ERROR = 600


@dataclass(frozen=True)
class Step:
    """This holds both sides' outcomes of one step of a chart's life, and their differences."""

    name: str  # install, unchanged, upgrade or removal
    differences: list[Difference]
    helm: Outcome
    ours: Outcome

    @property
    def faults(self):
        return [one.text for one in self.differences if not one.intended]


class _Side:
    def __init__(self, label, contender, named):
        self._label, self._contender = label, contender
        self._observer = Observer(contender.cluster, named)
        self.outcome, self.changed, self.error = Outcome(), False, ""

    def take(self, action, version):
        with self._observer.step() as self.outcome:
            try:
                self.changed = getattr(self._contender, action)(version)
            except Failure as failure:
                self.error = f"{self._label} failed: {failure}"


def run_steps(versions, helm, ours, control, hub, named=""):
    """Yield each `Step`, up to the first in which a side fails. `control` is Helm again, and may use the hub."""
    sides = [_Side("Helm", helm, named), _Side("we", ours, named), _Side("Helm's control", control, named)]
    theirs, mine, again = sides
    plan = [
        step
        for number, version in enumerate(versions)
        for step in (("upgrade" if number else "install", "deliver", version), ("unchanged", "repeat", version))
    ]
    upgraded_crds = set()
    with finishing_pods(helm.cluster, ours.cluster, control.cluster), ThreadPoolExecutor(1) as pool:
        for name, action, version in (*plan, ("removal", "remove", versions[-1])):
            with hub.recording() as on_hub:
                running = pool.submit(mine.take, action, version)
                # One after the other, so that a value made from the time differs too.
                theirs.take(action, version)
                again.take(action, version)
                running.result()
            outcomes = [side.outcome for side in sides]
            if errors := [side.error for side in sides if side.error]:
                texts = [" ".join(hider(*outcomes)(error).split())[:_SHOWN_ERROR] for error in errors]
                yield Step(name, [*map(Difference, texts), *hook_order(*outcomes[:2])], theirs.outcome, mine.outcome)
                return
            if name == "unchanged":
                found = [Difference("we report a change")] if mine.changed else []
                found += disturbances(mine.outcome, *on_hub.writes)
            else:
                upgraded_crds |= helm.crds(version) if name == "upgrade" else set()
                found = compare(*outcomes, upgraded_crds=upgraded_crds, removal=name == "removal")
            if name == "install" and not any(key.kind != "Namespace" for key in theirs.outcome.objects):
                found.append(Difference("Helm installed nothing, so nothing was compared"))
            yield Step(name, found, theirs.outcome, mine.outcome)
