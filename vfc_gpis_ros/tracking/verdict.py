"""Whether an aligned pose is to be trusted."""

from vfc_gpis_ros.tracking.alignment import MIN_LIKENESS, Alignment

UNSEEN = "too little of it is in view"
MIN_SUPPORT, MIN_SUPPORT_ANEW = 0.15, 0.4
MAX_CONFLICT, MAX_CONFLICT_RISE = 0.4, 0.12
MAX_MISFIT, MAX_MISFIT_RATIO = 5.0, 2.0
MIN_LIKENESS_ANEW = 0.7
MAX_OVERRUN_ANEW = 0.25
MIN_HOLD = 0.0015
_FORGETTING = 0.98
_LEAST_MISFIT = 0.5


class Verdicts:
    """Cameras differ in how well a right pose fits, so each is also judged by those before it."""

    def __init__(self) -> None:
        self._misfit, self._conflict = 0.0, 0.0

    def doubt(self, found: Alignment | None, anew: bool) -> str:
        """Why the pose is not to be trusted, or nothing. One found anew has to prove more."""
        if found is None or found.support < (MIN_SUPPORT_ANEW if anew else MIN_SUPPORT):
            return UNSEEN
        most_misfit = min(MAX_MISFIT_RATIO * self._misfit or MAX_MISFIT, MAX_MISFIT)
        most_conflict = min(MAX_CONFLICT_RISE + self._conflict, MAX_CONFLICT)
        if found.misfit > most_misfit or found.conflict > most_conflict:
            return "the depth does not fit its shape"
        if found.likeness < (MIN_LIKENESS_ANEW if anew else MIN_LIKENESS):
            return "the picture does not fit its texture"
        if anew and found.overrun > MAX_OVERRUN_ANEW:
            return "the depth does not fit its outline"
        if not found.hold > MIN_HOLD:
            return "neither shape nor texture in view fixes its pose"
        return ""

    def accept(self, found: Alignment) -> None:
        self._misfit = max(found.misfit, _FORGETTING * self._misfit, _LEAST_MISFIT)
        self._conflict = found.conflict
